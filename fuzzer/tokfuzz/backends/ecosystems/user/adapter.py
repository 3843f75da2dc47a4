"""Wraps the object that a user's `load` returns, and fills in what the host expects of a built-in adapter."""

import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any


class UserAdapter:
    """A user's object gets threaded calls only if it asks, and its `decode` may lack `skip_special_tokens`."""

    counts_only = is_server = False

    def __init__(self, load: Callable[[str], Any], tokenizer: dict[str, Any], version: str) -> None:
        self._inner = load(tokenizer["origin"] or tokenizer["folder"])
        if not callable(getattr(self._inner, "encode", None)):
            raise TypeError(f"load() returned {type(self._inner).__name__}, which has no encode method")
        self.version = version
        self.thread_safe = getattr(self._inner, "thread_safe", False)
        for name in ("decode", "decode_stream"):
            if method := getattr(self._inner, name, None):
                setattr(self, name, _with_skip_flag(method))

    @staticmethod
    def reason_for(error: NotImplementedError) -> str:
        """The error's message if it is a string literal. A computed message might quote a private prompt."""
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        if (message := str(error)) and message in frame.f_code.co_consts:
            return message
        return f"the input that {Path(frame.f_code.co_filename).name} declines in line {line}"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


def _with_skip_flag(decode: Callable[..., Any]) -> Callable[[list[int], bool], Any]:
    try:
        parameters = inspect.signature(decode).parameters
    except (TypeError, ValueError):
        return decode
    takes_any_keyword = [p.kind for p in parameters.values()][1:] == [inspect.Parameter.VAR_KEYWORD]
    if "skip_special_tokens" in parameters or takes_any_keyword:
        return lambda ids, skip: decode(ids, skip_special_tokens=skip)
    if len(parameters) != 1 or next(iter(parameters.values())).kind is inspect.Parameter.VAR_POSITIONAL:
        return decode

    def without_flag(ids: list[int], skip: bool) -> Any:
        if skip:
            raise NotImplementedError("skip_special_tokens")
        return decode(ids)

    return without_flag
