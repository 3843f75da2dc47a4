"""Serves the operations that run on a copy of the tokenizer, or on one that was given new tokens.

The adapter's own tokenizer is never changed, so one case cannot spoil the instance for the next. `loader.py`
describes the functions that an adapter needs.
"""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from tokfuzz.model.added_tokens import added_tokens_in, with_all_flags
from tokfuzz.model.operations import COPIED_BY, HOST_OPERATIONS, Operation
from tokfuzz.model.results import TOKEN_IDS

_KEPT = 2
"""A copy may take seconds and hundreds of megabytes. A call and its baseline need two."""


def life_cycle_handlers(adapter: Any) -> dict[str, Callable[[Any, dict[str, Any]], Any]]:
    changed = _Changed(adapter)

    def handle(operation: Operation, text: str, options: dict[str, Any]) -> Any:
        way = options.get(COPIED_BY, "") if operation.baseline else ""
        tokenizer = changed.get(added_tokens_in(options), way)
        result = adapter.encode_with(tokenizer, text, options.get("add_special_tokens", False))
        if operation.result_type is not TOKEN_IDS:
            result = adapter.decode_with(tokenizer, list(result), options.get("skip_special_tokens", False))
        return operation.result_type.pack(result)

    return {
        operation.name: partial(handle, operation)
        for operation in HOST_OPERATIONS.values()
        if operation.changed_by
        and getattr(adapter, operation.changed_by, None)
        and (operation.result_type is TOKEN_IDS or getattr(adapter, "decode_with", None))
    }


class _Changed:
    """The latest changed tokenizers. A failure to make one is kept too, since it may have taken as long."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._made = lru_cache(maxsize=_KEPT)(self._make)
        self._latest: tuple[Any, str] = ([], "[]")

    def get(self, tokens: list[Any], way: str) -> Any:
        if not (tokens or way):
            return self._adapter.tokenizer
        if tokens != self._latest[0]:
            self._latest = (tokens, json.dumps(list(map(with_all_flags, tokens))))
        if isinstance(made := self._made(self._latest[1], way), BaseException):
            raise made.with_traceback(None)
        return made

    def _make(self, tokens: str, way: str) -> Any:
        try:
            if way:
                return self._adapter.copy_by(self.get(json.loads(tokens), ""), way)
            if not getattr(self._adapter, "with_tokens", None):
                raise NotImplementedError("adding tokens")
            return self._adapter.with_tokens(json.loads(tokens))
        except BaseException as error:
            return error
