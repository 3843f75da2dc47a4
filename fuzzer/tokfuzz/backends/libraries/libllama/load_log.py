"""Silences llama.cpp's log, and takes from it the reason why a file does not load."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ERROR_LEVEL = 4
_errors: list[str] = []


@ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: Any) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())
        del _errors[8:]


@contextmanager
def refuse_with_logged_reason(llama: Any) -> Iterator[None]:
    _errors.clear()
    llama.llama_log_set(_keep_errors, None)
    try:
        yield
    except RuntimeError as error:
        # The first error is the cause. It starts with the name of the function that met it.
        reason = _errors[0].partition(": ")[2].removeprefix("error loading model: ") if _errors else ""
        hint = "; a newer release may know it" if "unknown" in reason else ""
        raise NotImplementedError(f"{error}: {reason[:300] or 'it gives no reason'}{hint}") from None
