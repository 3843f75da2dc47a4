"""Wraps the object that a user's `load` returns, and fills in what the host expects of a built-in adapter."""

import inspect
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from tokfuzz.model.operations import COMMON_NAMES, PROMPT_IDS


class UserAdapter:
    """A user's object gets threaded calls only if it asks, and its `decode` may lack `skip_special_tokens`."""

    counts_only = is_server = False

    def __init__(self, load: Callable[[str], Any], tokenizer: dict[str, Any], version: str) -> None:
        self._inner = load(tokenizer["origin"] or tokenizer["folder"])
        if not callable(getattr(self._inner, "encode", None)):
            raise TypeError(f"load() returned {type(self._inner).__name__}, which has no encode method")
        self.version = version
        self.thread_safe = getattr(self._inner, "thread_safe", False)
        # An adapter may be a library's object, or pass unknown names on to one, so its author must define these.
        for name in COMMON_NAMES:
            setattr(self, name, _own_method(self._inner, name, load))
        wrappers = dict.fromkeys(("decode", "decode_stream", "decode_batch"), _with_skip_flag)
        for name, wrap in {**wrappers, "token_to_id": _listing_id, "id_to_token": _for_each_id}.items():
            if method := getattr(self, name, None):
                setattr(self, name, wrap(method))
        # The user's `copy_by` and `with_tokens` give an object like the one that has them.
        self.tokenizer, self.encode_with = self._inner, _encode_with
        self.decode_with = _decode_with if getattr(self._inner, "decode", None) else None
        self.copy_by = _copy_by if getattr(self._inner, "copy_by", None) else None

    @staticmethod
    def reason_for(error: NotImplementedError) -> str:
        """The error's message if it is a string literal. A computed message might quote a private prompt."""
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        if (message := str(error)) and message in frame.f_code.co_consts:
            return message
        return f"the input that {Path(frame.f_code.co_filename).name} declines in line {line}"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


def _own_method(inner: object, name: str, load: Callable[[str], Any]) -> Any:
    """The method, unless the object inherits it from an installed library or only passes the name on."""
    method = getattr(inner, name) if callable(inspect.getattr_static(inner, name, None)) else None
    if method is None or name in getattr(inner, "__dict__", ()):
        return method
    function = inspect.unwrap(getattr(method, "__func__", method))
    if not inspect.isfunction(function):
        return None  # It is compiled, and so a library's.
    is_installed = "-packages" in function.__code__.co_filename
    same_package = function.__module__.partition(".")[0] == load.__module__.partition(".")[0]
    return method if same_package or not is_installed else None


def _copy_by(source: Any, way: str) -> Any:
    return source.copy_by(way)


def _encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
    if add_special_tokens and "add_special_tokens" not in inspect.signature(source.encode).parameters:
        raise NotImplementedError("add_special_tokens")
    return source.encode(text, add_special_tokens=True) if add_special_tokens else source.encode(text)


def _decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
    return _with_skip_flag(source.decode)(ids, skip_special_tokens)


def _listing_id(token_to_id: Callable[..., Any]) -> Callable[..., Any]:
    return lambda token: [] if (found := token_to_id(token)) is None else [found]


def _for_each_id(id_to_token: Callable[..., Any]) -> Callable[..., Any]:
    return lambda ids: [id_to_token(token) or "" for token in ids]


def _with_skip_flag(decode: Callable[..., Any]) -> Callable[..., Any]:
    """`wraps` keeps the signature, from which the host learns whether the method takes a prompt."""
    try:
        parameters = {k: p for k, p in inspect.signature(decode).parameters.items() if k != PROMPT_IDS}
    except (TypeError, ValueError):
        return decode
    takes_any_keyword = [p.kind for p in parameters.values()][1:] == [inspect.Parameter.VAR_KEYWORD]
    if "skip_special_tokens" in parameters or takes_any_keyword:
        return wraps(decode)(lambda ids, skip, **prompt: decode(ids, skip_special_tokens=skip, **prompt))
    if len(parameters) != 1 or next(iter(parameters.values())).kind is inspect.Parameter.VAR_POSITIONAL:
        return decode

    @wraps(decode)
    def without_flag(ids: list[int], skip: bool, **prompt: list[int]) -> Any:
        if skip:
            raise NotImplementedError("skip_special_tokens")
        return decode(ids, **prompt)

    return without_flag
