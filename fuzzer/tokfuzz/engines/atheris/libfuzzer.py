"""All code that depends on atheris' private interface or on libFuzzer's log. Only the child process imports it."""

import os
import re
from collections.abc import Callable, Iterable

import atheris

from tokfuzz.engines.atheris.inputs import MAX_INPUT

_STDERR = 2
_MAX_LOG_BYTES = 1 << 20
_STATUS_LINE = re.compile(rb"#\d+\t\w+ +cov: (\d+)")

_FLAGS = (
    f"-max_len={MAX_INPUT}",
    # Turn libFuzzer's timeout off, since the child waits between units of work and the worker detects hangs. The
    # number is huge because atheris takes 0 to mean zero seconds.
    "-timeout=100000000",
    "-report_slow_units=2000000000",
    "-rss_limit_mb=4096",
    f"-exact_artifact_path={os.devnull}",
    "-print_funcs=0",
    "-detect_leaks=0",
    *(f"-handle_{name}=0" for name in ("abrt", "bus", "fpe", "ill", "segv")),
)


class Counters:
    """Counters that libFuzzer treats as edges of code, so that behaviours can guide it. Make them before `fuzz`."""

    def __init__(self, count: int) -> None:
        # Until fuzzing starts, atheris answers with the number reserved so far, not with an index.
        self._first = atheris._reserve_counter() - 1
        for _ in range(count - 1):
            atheris._reserve_counter()

    def hit(self, numbers: Iterable[int]) -> None:
        trace, first = (
            atheris._trace_branch,
            self._first,
        )  # atheris replaces this function when fuzzing starts.
        for number in numbers:
            trace(first + number)


class Log:
    """Reads libFuzzer's edge count from standard error, its only source. That must be a file in append mode."""

    def __init__(self) -> None:
        self._offset = 0
        self._edges = 0

    def edges(self) -> int:
        """How many edges the finished inputs have covered. Also empties the log when it has grown large."""
        if news := os.pread(_STDERR, 1, self._offset):
            size = os.fstat(_STDERR).st_size
            start = max(self._offset, size - _MAX_LOG_BYTES)
            news, self._offset = os.pread(_STDERR, size - start, start), size
            self._edges = max([self._edges, *map(int, _STATUS_LINE.findall(news))])
            if size > _MAX_LOG_BYTES:
                os.ftruncate(_STDERR, 0)
                self._offset = 0
        return self._edges


def mutate_bytes(data: bytes, max_size: int) -> bytes:
    mutated: bytes = atheris.Mutate(data, max_size)  # atheris replaces this function when fuzzing starts.
    return mutated


def fuzz(
    run: Callable[[bytes], None],
    propose: Callable[[bytes, bytes | None], bytes],
    *,
    seed: int,
    value_profile: bool = False,
) -> None:
    """Fuzz forever. `propose` makes the next input from one input of libFuzzer's corpus, or from two."""
    # The seed must not be zero, which tells libFuzzer to seed itself from the clock.
    flags = [*_FLAGS, f"-seed={seed % (2**31 - 1) + 1}", f"-use_value_profile={int(value_profile)}"]
    atheris.Setup(
        ["tokfuzz", *flags],
        run,
        custom_mutator=lambda data, max_size, _seed: propose(data, None)[:max_size],
        custom_crossover=lambda data, other, max_size, _seed: propose(data, other)[:max_size],
    )
    atheris.Fuzz()
