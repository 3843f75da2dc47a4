"""The engine that enumerates cases."""
