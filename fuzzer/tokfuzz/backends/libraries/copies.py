"""What the adapters share for copies of a tokenizer."""

import copy
import pickle
from typing import Any


def python_copy(source: Any, way: str) -> Any:
    if way == "save":
        raise NotImplementedError("saving a tokenizer")
    return pickle.loads(pickle.dumps(source)) if way == "pickle" else copy.deepcopy(source)


def refuse_skipping(skip_special_tokens: bool) -> None:
    """For a library without that option. The adapter drops those ids itself, which says nothing about a copy."""
    if skip_special_tokens:
        raise NotImplementedError("skip_special_tokens on a copy")
