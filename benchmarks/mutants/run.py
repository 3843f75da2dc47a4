"""Starts the mutation benchmark. docs/benchmarks.md gives the method."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this folder first on the path, but the package is imported from its parent.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from mutants.cli import main

    sys.exit(main())
