"""The ways in which a backend is installed, started and written into a repro. `base` has the interface."""
