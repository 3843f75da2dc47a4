"""The command line. A command parses its options, calls a workflow or the store, and prints the result."""
