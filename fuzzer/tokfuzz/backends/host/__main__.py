"""Starts a host from its path, in an environment that may not have tokfuzz installed."""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    # tokfuzz is imported by its path. The folder that holds it must stay off `sys.path`, because that folder may
    # also hold another release of the library under test.
    spec = importlib.util.spec_from_file_location("tokfuzz", Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    sys.modules["tokfuzz"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["tokfuzz"])
    importlib.import_module("tokfuzz.backends.host.main").main(*map(int, sys.argv[1:]))
