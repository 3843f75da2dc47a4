"""Servers that tokfuzz installs, starts and restarts itself."""
