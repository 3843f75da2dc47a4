"""Turns an adapter's methods into handlers, and what they return or raise into outcomes."""

import importlib
import inspect
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

Handler = Callable[[Any, dict[str, Any]], Any]

_END_OF_TEXT = array("I", [0xFFFFFFFF]).tobytes()
_THREADS = 4
_MAX_MESSAGE = 500


def load_adapter(name: str, tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    return importlib.import_module(f"tokfuzz.backends.{name}").load(tokenizer, options)


def _pack(ids: Any) -> bytes:
    try:
        return array("I", ids).tobytes()
    except (TypeError, OverflowError):
        raise TypeError(f"expected a list of ids, got {ids!r:.60}") from None


def _pack_each(results: Any) -> bytes:
    return b"".join([_pack(ids) + _END_OF_TEXT for ids in results])


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, got {value!r:.60}")
    return str(value)


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _obeys_flag(encode: Any) -> bool:
    """Whether an `encode` that takes any keyword does something with `add_special_tokens`."""
    try:
        return list(encode("a", add_special_tokens=True)) != list(encode("a"))
    except TypeError:
        return False


def _counted(pieces: Iterable[str], most: int, on_piece: Callable[[int], None]) -> Iterator[str]:
    """Reports a stream's progress. One that gives more pieces than it has ids is making none."""
    for number, piece in enumerate(pieces, 1):
        if number <= most:
            on_piece(number)
        yield piece


def handlers_for(adapter: Any, on_piece: Callable[[int], None] = lambda _: None) -> dict[str, Handler]:
    """A handler for each operation that the adapter has, and for those derived from `encode`.

    `on_piece` is told how many pieces of text a stream has given so far.
    """
    encode = getattr(adapter, "encode", None)
    if encode is None:
        raise TypeError(f"load() returned {type(adapter).__name__}, which has no encode method")
    parameters = _parameters(encode)
    names_flag = "add_special_tokens" in parameters
    takes_flag = names_flag or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    obeys_flag = cache(lambda: names_flag or (takes_flag and _obeys_flag(encode)))
    result: Callable[[Any], Any] = int if getattr(adapter, "counts_only", False) else _pack

    def encode_one(text: str, options: dict[str, Any]) -> Any:
        if not options:
            return result(encode(text))
        if not obeys_flag():
            raise NotImplementedError("add_special_tokens")
        return result(encode(text, add_special_tokens=True))

    def encode_threads(texts: list[str], _: dict[str, Any]) -> bytes:
        with ThreadPoolExecutor(_THREADS) as pool:
            return _pack_each(pool.map(encode, texts))

    def cpu_time(text: str, _: dict[str, Any]) -> int:
        clock: Callable[[], int] = getattr(adapter, "cpu_time_ns", time.process_time_ns)
        start = clock()
        encode(text)
        return clock() - start

    def chat(messages: list[Any], options: dict[str, Any]) -> Any:
        defaults: dict[str, Any] = {
            "tools": None,
            "add_generation_prompt": True,
            "continue_final_message": False,
            "chat_template_kwargs": {},
        }
        return result(adapter.chat(messages, **defaults | options))

    def skips(options: dict[str, Any]) -> bool:
        return bool(options.get("skip_special_tokens"))

    def decode_stream(ids: list[int], options: dict[str, Any]) -> str:
        on_piece(0)
        return "".join(_counted(adapter.decode_stream(ids, skips(options)), len(ids), on_piece))

    optional: dict[str, Handler] = {
        "encode_ordinary": lambda text, _: _pack(adapter.encode_ordinary(text)),
        "encode_offsets": lambda text, _: _pack([i for span in adapter.encode_offsets(text) for i in span]),
        "encode_segments": lambda segments, _: _pack(adapter.encode_segments(segments)),
        "encode_batch": lambda texts, _: _pack_each(adapter.encode_batch(texts)),
        "decode": lambda ids, options: _text(adapter.decode(ids, skips(options))),
        "decode_stream": decode_stream,
        "chat": chat,
    }
    handlers = {op: handler for op, handler in optional.items() if getattr(adapter, op, None)}
    handlers |= {
        "encode": encode_one,
        "encode_each": lambda texts, _: _pack_each(map(encode, texts)),
        "cpu_time": cpu_time,
    }
    if takes_flag:
        handlers["add_special_tokens"] = encode_one
    if getattr(adapter, "thread_safe", True):
        handlers["encode_threads"] = encode_threads
    return handlers


def load_handlers(name: str, tokenizer: dict[str, Any], options: dict[str, Any]) -> dict[str, Handler]:
    return handlers_for(load_adapter(name, tokenizer, options))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MAX_MESSAGE]


def failure(error: BaseException, adapter: Any) -> tuple[str, str]:
    if isinstance(error, NotImplementedError):
        return ("unsupported", getattr(adapter, "reason_for", str)(error)[:_MAX_MESSAGE])
    # Only a server can be away. A broken pipe in any other backend is that backend's answer.
    if isinstance(error, ConnectionError) and getattr(adapter, "is_server", False):
        return ("unavailable", str(error)[:_MAX_MESSAGE])
    if isinstance(error, ChildProcessError):
        return ("crash", str(error)[:_MAX_MESSAGE])
    # A Rust panic arrives as PanicException, which is not an Exception.
    out_of_memory = isinstance(error, MemoryError) and not str(error)
    return ("error" if isinstance(error, Exception) and not out_of_memory else "crash", describe(error))
