"""A user's own Python adapter: a file, or an installed package."""
