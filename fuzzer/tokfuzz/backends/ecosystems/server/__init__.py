"""Servers, which are called over HTTP. Somebody else runs them, except for those of `owned/`."""
