"""Programs that speak JSON lines."""
