"""Decides what the workers search next, and remembers how far earlier campaigns have come."""
