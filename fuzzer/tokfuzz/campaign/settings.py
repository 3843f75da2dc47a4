"""Everything that a user can say about one campaign."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.report import FAIL_ON

ENGINES = ("hypothesis", "atheris", "sweep")
_SECONDS_PER_SUFFIX = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TERM = r"(\d{1,9}(?:\.\d+)?)\s*(ms|[smhd])"
_LEAST_SIZE = 32
"""The trivial inputs with which each backend is tried must fit."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The fields are the options of `tokfuzz run`. Times are in seconds."""

    tokenizer: str | None = None
    backends: Sequence[str] = ()
    reference: str | None = None
    time: float = 60.0
    workers: int | None = None
    seed: int | None = None
    engines: Sequence[str] = ()
    families: Sequence[str] = ()
    """If not empty, only these input families are searched."""
    mutate_tokenizer: bool = False
    dir: Path = Path()
    pins: Path | None = None
    pattern: str | None = None
    strict: bool = False
    trust_remote_code: bool = False
    native_coverage: bool = False
    stop_on_finding: bool = False
    stop_when_idle: float | None = None
    scheduler: str | None = None
    fail_on: str = "any"
    """`any` or `ordinary`; see `Report.verdict`."""
    max_size: int | None = None
    """The most bytes of text, or ids, in one call."""

    def __post_init__(self) -> None:
        # Callers of the API may give a path as a string, and a tokenizer as a path.
        for name, kind in (("dir", Path), ("pins", Path), ("tokenizer", str)):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, kind(getattr(self, name)))
        for engine in self.engines:
            if engine not in ENGINES:
                raise TokfuzzError(f"unknown engine {engine!r}; the engines are {', '.join(ENGINES)}")
        if self.workers is not None and not 1 <= self.workers <= 4096:
            raise TokfuzzError(f"workers must be between 1 and 4096, not {self.workers}")
        if not self.time > 0:
            raise TokfuzzError("the time must be more than zero")
        if self.fail_on not in FAIL_ON:
            raise TokfuzzError(f"--fail-on takes {' or '.join(FAIL_ON)}, not {self.fail_on!r:.40}")
        if self.max_size is not None and self.max_size < _LEAST_SIZE:
            raise TokfuzzError(f"--max-size must be at least {_LEAST_SIZE} bytes, not {self.max_size}")


def parse_duration(text: str) -> float:
    """The seconds in a duration such as `90s`, `10m`, `1h30m` or `2d`. A bare number means seconds."""
    text = text.strip().lower()
    spelled = text + "s" if text[-1:].isdigit() else text
    if not re.fullmatch(rf"(?:{_TERM}\s*)+", spelled):
        raise TokfuzzError(f"{text!r} is not a duration; write it like 90s, 10m or 8h")
    terms = re.findall(_TERM, spelled)
    if len(terms) > 1 and spelled != text:
        raise TokfuzzError(f"the duration {text!r} is ambiguous; give its last number a unit, as in 1h30m")
    return float(sum(float(number) * _SECONDS_PER_SUFFIX[suffix] for number, suffix in terms))
