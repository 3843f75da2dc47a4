"""Loads a user's own Python file, which has a function `load(path)`."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from tokfuzz.backends.ecosystems.user.adapter import UserAdapter

# The module is not named after the file, because the file may have the name of the library that it imports.
_MODULE = "tokfuzz_user_backend"


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> UserAdapter:
    path = Path(options["path"])
    spec = importlib.util.spec_from_file_location(_MODULE, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    # The file may import modules from its own folder. That folder comes last, so it hides no installed library.
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    if not callable(getattr(module, "load", None)):
        raise NotImplementedError(f"{path.name} has no function load(path)")
    return UserAdapter(module.load, tokenizer, hashlib.sha256(path.read_bytes()).hexdigest()[:8])
