"""JavaScript packages."""
