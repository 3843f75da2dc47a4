"""Python libraries, installed from a package index, a checkout or a wheel."""
