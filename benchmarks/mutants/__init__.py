"""The mutation benchmark: faulty tokenizers that are made by machine. docs/benchmarks.md gives the method."""
