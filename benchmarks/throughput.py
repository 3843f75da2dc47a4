"""Cases per second of a campaign, as ratios to simpler ways of doing the same work, each from one run.

Loading is never counted. Cores are chosen by CPU affinity, as `taskset` does. Run it on an idle machine.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import hypothesis
from case_recorder import read_records, recording
from real_vocabularies import source_of

from tokfuzz.backends.host.dispatch import handlers_for, load_adapter
from tokfuzz.campaign.settings import Settings, parse_duration
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Event, Progressed
from tokfuzz.model.case import Call, Case
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import Report
from tokfuzz.tokenizer.describe import describe
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.run import run_campaign
from tokfuzz_strategies.mixes import short_texts

RANKS = ("tiktoken", "riptoken")
JSON = ("tokenizers", "fastokens")
_SWEEP_LIMIT_SECONDS = 600.0
_WARM_UP_CASES = 100
"""The plain test is not charged for the tables that its first draws build."""


class _Over(BaseException):
    """Not an Exception, which Hypothesis would shrink."""


@contextmanager
def _cores(count: int) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    if len(allowed) < count:
        raise TokfuzzError(f"this needs {count} cores")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _campaign(vocabulary: str, pair: Sequence[str], seconds: float, **options: Any) -> tuple[float, Report]:
    """Its cases per second, without what arrives after the budget, and its report."""
    rate = 0.0

    def listen(event: Event) -> None:
        nonlocal rate
        if isinstance(event, Progressed) and event.seconds <= seconds:
            rate = event.cases / event.seconds

    with tempfile.TemporaryDirectory(prefix="tokfuzz-throughput-") as folder:
        settings = Settings(
            tokenizer=source_of(vocabulary), reference=pair[0], backends=pair[1:], time=seconds, seed=1,
            dir=Path(folder), **options,
        )  # fmt: skip
        report = run_campaign(settings, listen)
    if report.stopped_by == "interrupt":
        raise KeyboardInterrupt
    return rate, report


def _adapters(vocabulary: str, pair: Sequence[str]) -> list[Any]:
    tokenizer = load_tokenizer(source_of(vocabulary)).for_host()
    return [load_adapter(f"libraries.{name}.adapter", tokenizer, {}) for name in pair]


def _answer(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        return type(error)


def _plain_rate(vocabulary: str, pair: Sequence[str], seconds: float) -> float:
    """A `@given` differential test in this process. It counts mismatches, since a failure would end it."""
    reference, backend = _adapters(vocabulary, pair)
    strategy = short_texts(describe(load_tokenizer(source_of(vocabulary))))
    agreed: list[bool] = []

    @hypothesis.seed(1)
    @hypothesis.settings(
        max_examples=10**9, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(strategy)
    def test(text: str) -> None:
        nonlocal began
        agreed.append(_answer(reference.encode, text) == _answer(backend.encode, text))
        if len(agreed) <= _WARM_UP_CASES:
            began = time.monotonic()
        elif time.monotonic() - began >= seconds:
            raise _Over

    began = 0.0
    with suppress(_Over):
        test()
    return (len(agreed) - _WARM_UP_CASES) / (time.monotonic() - began)


def _bare_loop(adapters: Sequence[Any]) -> Callable[[Sequence[Case]], int]:
    """A function that feeds cases to both libraries, and counts the mismatches."""
    first, second = (adapter.encode for adapter in adapters)
    handlers = [handlers_for(adapter) for adapter in adapters]

    def differs(call: Call) -> bool:
        operation, arguments = OPERATIONS[call.op], (call.payload, call.options)
        baseline = operation.baseline or call.op
        if not operation.against_itself:
            return bool(
                _answer(handlers[0][baseline], *arguments) != _answer(handlers[1][call.op], *arguments)
            )
        able = [own for own in handlers if call.op in own]
        return (
            sum(_answer(own[baseline], *arguments) != _answer(own[call.op], *arguments) for own in able) > 0
        )

    def loop(cases: Sequence[Case]) -> int:
        mismatches = 0
        for case in cases:
            for call in case:
                if call.op == "encode":
                    mismatches += _answer(first, call.payload) != _answer(second, call.payload)
                else:
                    mismatches += differs(call)
        return mismatches

    return loop


def _ratio(ours: float, theirs: float, target: float) -> str:
    ratio = f"{ours / theirs:.2f}" if theirs else "none"
    return f"{ours:,.0f} against {theirs:,.0f} cases/s: ratio {ratio} (target {target:g})"


def short(seconds: float) -> str:
    """Short texts on Kimi, one worker, against a plain @given test on the same strategy"""
    with _cores(1):
        rate, _ = _campaign("kimi", RANKS, seconds, families=["short"], engines=["hypothesis"], workers=1)
        return _ratio(rate, _plain_rate("kimi", RANKS, seconds), 20)


def bare(seconds: float) -> str:
    """A default campaign on Kimi on one core, against an in-process loop over the very same cases"""
    with _cores(1), tempfile.TemporaryDirectory(prefix="tokfuzz-throughput-") as folder:
        path = Path(folder) / "cases"
        with recording(path):
            _campaign("kimi", RANKS, seconds, workers=1)
        loop = _bare_loop(_adapters("kimi", RANKS))
        cases, compared, looping, began, ended = 0, 0, 0.0, 0.0, 0.0
        spent: defaultdict[str, float] = defaultdict(float)
        for record in read_records(path):
            began = began or record.began * record.is_search
            if not began or record.began - began > seconds:
                continue
            ended, start = record.ended, time.monotonic()
            loop(record.cases)
            looping += time.monotonic() - start
            cases, compared = cases + len(record.cases), compared + record.compared
            spent["comparing"] += record.comparing
            spent[record.name] += record.ended - record.began - record.comparing
    total = ended - began
    spent["between units"] = total - sum(spent.values())
    shares = ", ".join(
        f"{name} {part / total:.0%}" for name, part in sorted(spent.items(), key=lambda s: -s[1])
    )
    return (
        f"{_ratio(compared / total, cases / looping, 0.75)}\n"
        f"  the campaign compared {compared:,} of the {cases:,} cases in time; its time: {shares}"
    )


def mix(seconds: float) -> str:
    """The default mix on GPT-2, tokenizers and fastokens, one core, against a plain @given test on short texts"""
    with _cores(1):
        return _ratio(_campaign("gpt2", JSON, seconds)[0], _plain_rate("gpt2", JSON, seconds), 5)


def cores(seconds: float) -> str:
    """A default campaign on Kimi on two cores, against one"""
    rates = []
    for count in (2, 1):
        with _cores(count):
            rates.append(_campaign("kimi", RANKS, seconds)[0])
    with ProcessPoolExecutor(2) as pool:
        apart = sum(pool.map(_rate_on_core, sorted(os.sched_getaffinity(0))[:2], [seconds] * 2))
    return (
        f"{_ratio(rates[0], rates[1], 1.8)}\n"
        f"  what the machine allows: two separate campaigns, a core each, give {apart / rates[1]:.2f} times one"
    )


def _rate_on_core(core: int, seconds: float) -> float:
    os.sched_setaffinity(0, [core])
    return _campaign("kimi", RANKS, seconds)[0]


def sweep(_seconds: float) -> str:
    """The sweep of every Unicode scalar value on Kimi"""
    lines = []
    for families in (["unicode"], ["unicode", "unicode_contexts"]):
        began = time.monotonic()
        _, report = _campaign("kimi", RANKS, _SWEEP_LIMIT_SECONDS, engines=["sweep"], families=families)
        lines.append(
            f"{' and '.join(families)}: {report.seconds:.1f} s, {time.monotonic() - began:.1f} s with loading "
            f"(target 60); {report.stopped_by}: {'; '.join(report.covered) or 'no claim'}"
        )
    return "\n  ".join(lines)


MEASURES = {measure.__name__: measure for measure in (short, bare, mix, cores, sweep)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; by default all"
    )
    parser.add_argument("--time", type=parse_duration, default=8.0, help="for each arm; by default 8s")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - set(MEASURES):
        parser.error(f"unknown measure {min(unknown)!r}; choose from {', '.join(MEASURES)}")
    for name in arguments.measures or MEASURES:
        print(f"{name}: {MEASURES[name].__doc__}\n  {MEASURES[name](arguments.time)}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except TokfuzzError as error:
        sys.exit(str(error))
