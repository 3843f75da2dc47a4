"""Checks that need no second backend. They run only on references, since candidates must equal those anyway."""

from collections.abc import Iterator

from tokfuzz.compare.batch import Compared, Mismatch
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge, round_trips
from tokfuzz.compare.verdict import baseline
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Check
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import Verdict

_SAMPLE = 48
_MAX_BYTES = 1 << 16


def broken_invariants(bench: Bench, compared: Compared) -> Iterator[Mismatch]:
    """Spot checks on outcomes that the reference has already given."""
    host, spec = compared.reference, compared.reference.backend.spec
    if host.backend.slow_calls:
        return
    pairs = [
        (call, ids)
        for call, ids in zip(compared.calls[:_SAMPLE], compared.expected, strict=False)
        if isinstance(ids, bytes) and len(ids) < _MAX_BYTES
    ]
    suspects: list[tuple[Check, Call]] = [
        ("control", call)
        for call, ids in pairs
        if call.operation.markers_as_text and not bench.tokens.control_ids.isdisjoint(unpack(ids))
    ]
    if bench.tokenizer.lossless and "decode" in host.operations and spec not in bench.lineup.own_files:
        pairs = [(call, ids) for call, ids in pairs if round_trips(call)]
        texts = host.run([Call("decode", unpack(ids)) for _, ids in pairs])
        suspects += [("roundtrip", c) for (c, _), text in zip(pairs, texts, strict=True) if text != c.text]
    for check, call in suspects:
        verdict = Judge(bench, spec, check).verdict((call,))
        if verdict.diverged:
            yield Mismatch(spec, check, (call,), verdict)

    yield from _stale_answers(compared)


def _stale_answers(compared: Compared) -> Iterator[Mismatch]:
    """Finds answers that depend on earlier calls.

    Every call that is not the first of its case runs again, after different calls, and must give the same ids.
    """
    later, start = [], 0
    for case in compared.cases[:_SAMPLE]:
        answers = compared.expected[start : start + len(case)]
        later += [(case[: i + 1], first) for i, first in enumerate(answers) if i and isinstance(first, bytes)]
        start += len(case)
    later.sort(key=lambda pair: len(pair[0]))
    host = compared.reference
    for (case, first), again in zip(later, host.run([baseline(case[-1]) for case, _ in later]), strict=True):
        if first != again and isinstance(again, bytes):
            yield Mismatch(host.backend.spec, "cold", case, Verdict("diverged", "ids", again, first))
