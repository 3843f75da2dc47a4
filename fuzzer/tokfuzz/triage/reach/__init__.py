"""Finds out who is hit by a finding: whether everyday input sets it off, or only exotic input does."""
