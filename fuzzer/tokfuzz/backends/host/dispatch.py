"""Makes a handler for each operation that an adapter offers, and turns what the adapter raises into an outcome."""

import importlib
import inspect
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cache
from typing import Any

from tokfuzz.backends.host.life_cycle import life_cycle_handlers
from tokfuzz.model.operations import HOST_OPERATIONS, PROMPT_IDS, Operation
from tokfuzz.model.results import TOKEN_IDS, pack

Handler = Callable[[Any, dict[str, Any]], Any]
"""Takes a call's payload and options, and gives its packed result."""

_THREADS = 4
_MAX_MESSAGE = 500


def load_adapter(name: str, tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    return importlib.import_module(f"tokfuzz.backends.{name}").load(tokenizer, options)


def load_handlers(name: str, tokenizer: dict[str, Any], options: dict[str, Any]) -> dict[str, Handler]:
    return handlers_for(load_adapter(name, tokenizer, options))


def handlers_for(adapter: Any, on_piece: Callable[[int], None] = lambda _: None) -> dict[str, Handler]:
    """The handlers by operation. `on_piece` is told how many pieces of text a stream has given so far."""
    if getattr(adapter, "encode", None) is None:
        raise TypeError(f"load() returned {type(adapter).__name__}, which has no encode method")
    handlers = {
        operation.name: _handler(operation, method, adapter, on_piece)
        for operation in HOST_OPERATIONS.values()
        if (method := getattr(adapter, operation.for_each or operation.name, None))
        and not operation.changed_by
        and (not operation.threaded or getattr(adapter, "thread_safe", True))
    }
    for operation in HOST_OPERATIONS.values():
        # As with `add_special_tokens`, the host lists each optional parameter among its operations.
        for name in _optional_parameters(operation, getattr(adapter, operation.name, None)):
            handlers[operation.feature(name)] = handlers[operation.name]
    return handlers | _encode_handlers(adapter) | life_cycle_handlers(adapter)


def _parameters(method: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(method).parameters
    except (TypeError, ValueError):
        return {}


def _optional_parameters(operation: Operation, method: Any) -> dict[str, Any]:
    """Those that the method has, with their defaults."""
    wanted = operation.optional_parameters
    return {name: wanted[name] for name in _parameters(method) if name in wanted} if wanted else {}


def _after_prompt(decode: Callable[[list[int]], str], prompt: list[int], ids: list[int]) -> str:
    """The text that the ids add to the prompt's text. This defines what a stream must give after a prompt."""
    before, whole = decode(prompt), decode([*prompt, *ids])
    if before.endswith("\ufffd") or not whole.startswith(before):
        raise NotImplementedError("a prompt whose own text depends on the ids after it")
    return whole[len(before) :]


def _packer(adapter: Any, operation: Operation) -> Callable[[Any], Any]:
    if operation.result_type is TOKEN_IDS:
        return int if getattr(adapter, "counts_only", False) else pack
    return operation.result_type.pack


def _handler(operation: Operation, method: Any, adapter: Any, on_piece: Callable[[int], None]) -> Handler:
    """Handlers run millions of times, so all that depends only on the operation is decided here, once."""
    defaults, packed = dict(operation.defaults), _packer(adapter, operation)
    in_order, payload_type = tuple(defaults.values()), operation.payload_type
    optional = _optional_parameters(operation, method)
    lacking = operation.optional_parameters.keys() - optional
    can_cut_prompt = not operation.streams and not getattr(adapter, "is_server", False)

    def call(payload: Any, options: dict[str, Any]) -> Any:
        arguments = [payload]
        if payload_type.spread:
            fields = payload_type.write(payload)
            arguments = [
                fields.pop(name) for name in payload_type.schema if name not in payload_type.optional
            ]
            options = fields | options
        if not lacking.isdisjoint(options):
            return without_parameter(payload, options)
        # The defaults are copied because an adapter may change a list or dict that it is given.
        if not operation.positional_options:
            return method(
                *arguments, **{name: copy(v) for name, v in (defaults | optional).items()} | options
            )
        if not options and not optional:
            return method(payload, *in_order)
        named = {name: options.get(name, copy(default)) for name, default in optional.items()}
        return method(payload, *(options.get(name, default) for name, default in defaults.items()), **named)

    def without_parameter(ids: Any, options: dict[str, Any]) -> Any:
        if PROMPT_IDS not in options or not can_cut_prompt:
            raise NotImplementedError(min(lacking.intersection(options)))
        others = {name: value for name, value in options.items() if name != PROMPT_IDS}
        return _after_prompt(lambda some: packed(call(some, others)), options[PROMPT_IDS], ids)

    def on_threads(items: list[Any], _: dict[str, Any]) -> Any:
        with ThreadPoolExecutor(_THREADS) as pool:
            return packed(pool.map(method, items))

    def stream(ids: list[int], options: dict[str, Any]) -> Any:
        on_piece(0)
        return packed("".join(_counted(call(ids, options), len(ids), on_piece)))

    if operation.for_each and defaults:
        return lambda items, options: packed([call(item, options) for item in items])
    if operation.for_each:
        return on_threads if operation.threaded else lambda items, _: packed(map(method, items))
    if operation.streams:
        return stream
    if operation.options or payload_type.spread:
        return lambda payload, options: packed(call(payload, options))
    return lambda payload, _: packed(method(payload))


def _counted(pieces: Iterable[str], most: int, on_piece: Callable[[int], None]) -> Iterator[str]:
    """Reports a stream's progress. Pieces beyond the number of ids do not count, so an endless stream times out."""
    for number, piece in enumerate(pieces, 1):
        if number <= most:
            on_piece(number)
        yield piece


def _encode_handlers(adapter: Any) -> dict[str, Handler]:
    """`encode` has handlers of its own, because an adapter's `encode` may lack the option `add_special_tokens`.

    If it has that option, the host says so by listing the option among its operations.
    """
    encode, packed = adapter.encode, _packer(adapter, HOST_OPERATIONS["encode"])
    parameters = _parameters(encode)
    names_flag = "add_special_tokens" in parameters
    takes_flag = names_flag or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    obeys_flag = cache(lambda: names_flag or (takes_flag and _obeys_flag(encode)))

    def encode_one(text: str, options: dict[str, Any]) -> Any:
        if not options:
            return packed(encode(text))
        if not obeys_flag():
            raise NotImplementedError("add_special_tokens")
        return packed(encode(text, **options))

    def cpu_time(text: str, _: dict[str, Any]) -> int:
        clock: Callable[[], int] = getattr(adapter, "cpu_time_ns", time.process_time_ns)
        start = clock()
        encode(text)
        return clock() - start

    def other_threads_time(text: str, _: dict[str, Any]) -> int:
        start = _time_of_other_threads()
        encode(text)
        return _time_of_other_threads() - start

    handlers: dict[str, Handler] = {"encode": encode_one, "cpu_time": cpu_time}
    if not hasattr(adapter, "cpu_time_ns"):  # Otherwise the threads that matter are in another process.
        handlers["other_threads_time"] = other_threads_time
    if takes_flag:
        handlers["add_special_tokens"] = encode_one
    return handlers


def _time_of_other_threads() -> int:
    time.sleep(0.0005)  # A thread's time is added to its process's only once the thread pauses.
    return time.process_time_ns() - time.thread_time_ns()


def _obeys_flag(encode: Any) -> bool:
    """Whether an `encode` that accepts any keyword gives other ids when `add_special_tokens` is set."""
    try:
        return list(encode("a", add_special_tokens=True)) != list(encode("a"))
    except TypeError:
        return False


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MAX_MESSAGE]


def failure(error: BaseException, adapter: Any) -> tuple[str, str]:
    """The kind and message of a `Failure`, as a plain tuple that can be marshalled."""
    if isinstance(error, NotImplementedError):
        return ("unsupported", getattr(adapter, "reason_for", str)(error)[:_MAX_MESSAGE])
    # Only a server can be unavailable. In any other backend, a broken pipe is an error like any other.
    if isinstance(error, ConnectionError) and getattr(adapter, "is_server", False):
        return ("unavailable", str(error)[:_MAX_MESSAGE])
    if isinstance(error, TimeoutError) and getattr(adapter, "is_server", False):
        return ("timeout", str(error)[:_MAX_MESSAGE])
    if isinstance(error, ChildProcessError):
        return ("crash", str(error)[:_MAX_MESSAGE])
    # A Rust panic arrives as PanicException, which does not derive from Exception, and so counts as a crash.
    out_of_memory = isinstance(error, MemoryError) and not str(error)
    return ("error" if isinstance(error, Exception) and not out_of_memory else "crash", describe(error))
