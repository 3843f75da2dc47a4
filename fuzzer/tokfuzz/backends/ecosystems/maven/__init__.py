"""Java libraries."""
