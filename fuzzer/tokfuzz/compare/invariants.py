"""Checks that need no second backend. They run only on references, since candidates must equal those anyway.

A lone backend is its own reference. These checks are then all that can show wrong ids, so it gets more of them.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from tokfuzz.compare.batch import MAX_DEATHS, Compared, Mismatch
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge, round_trips
from tokfuzz.compare.marker_text import decodes_one_added_token
from tokfuzz.compare.spans import OPERATIONS_WITH_SPANS, span_fault
from tokfuzz.compare.verdict import baseline, reference_failure, verdicts_of
from tokfuzz.model.case import Call, Case
from tokfuzz.model.equivalents import equivalent_calls
from tokfuzz.model.finding import Check
from tokfuzz.model.outcome import Failure
from tokfuzz.model.payloads import IDS
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import Verdict

_EVERY = 8
_SAMPLE = 48
_MAX_BYTES = 1 << 16
"""A spot check takes one batch in `_EVERY`, and of that the first `_SAMPLE` results that are shorter than this."""
_SPAN_SAMPLE, _MAX_SPAN_TEXT = 16, 2048
_MOST_MARKERS = 4096
_COLD_SHARE = 0.1
"""The share of the time that goes into fresh instances. Some libraries load much on their first call."""


class Invariants:
    """Checks outcomes that a reference has already given: all of them if every candidate is alone, or else a sample."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._batches = 0
        self._next_cold = 0.0
        self._markers_checked: set[object] = set()
        self.counts: Counter[tuple[str, str]] = Counter()
        """How many calls were checked, for each backend and check."""

    def broken(self, shares: Sequence[Compared]) -> Iterator[Mismatch]:
        self._batches += 1
        tested = [compared for compared in shares if self._bench.is_under_test(compared.reference)]
        yield from self._misread_markers(tested)
        checks_all = self._bench.all_alone
        for compared in shares:
            yield from self._streams_unlike_decode(compared)
        if self._batches % _EVERY and not checks_all:
            return
        for compared in shares:
            if compared.reference.backend.slow_calls:
                continue
            if self._bench.is_under_test(compared.reference) or not compared.calls[-1].operation.auxiliary:
                yield from self._broken_in(compared, None if checks_all else _SAMPLE)
                yield from self._wrong_spans(compared)

    def _streams_unlike_decode(self, compared: Compared) -> Iterator[Mismatch]:
        """A candidate's stream is compared with the reference's `decode`, so nothing else runs the reference's."""
        bench, host = self._bench, compared.reference
        if not bench.lineup.tests_references or not compared.calls[-1].holds(IDS):
            return
        if "decode_stream" not in host.operations or host.backend.spec in bench.candidates:
            return
        pairs = [
            (call._replace(op="decode_stream"), text)
            for call, text in zip(compared.calls, compared.expected, strict=False)
            if isinstance(text, str) and len(call.payload) <= _SAMPLE
        ]
        streamed = host.run([call for call, _ in pairs], max_deaths=MAX_DEATHS)
        self.counts[host.backend.spec, "itself"] += len(streamed)
        unequal = [
            (*pair, actual) for pair, actual in zip(pairs, streamed, strict=False) if actual != pair[1]
        ]
        for (call, *_), verdict in zip(unequal, verdicts_of(bench, host, host, unequal), strict=True):
            if verdict.diverged:
                yield Mismatch(host.backend.spec, "itself", (call,), verdict)

    def _wrong_spans(self, compared: Compared) -> Iterator[Mismatch]:
        """Checks the offsets and word ids that are compared with nothing else."""
        bench, reference = self._bench, compared.reference
        plain = (call.text for call in compared.calls if call.operation.plain_encode)
        texts = [text for text in islice(plain, _SPAN_SAMPLE) if len(text) < _MAX_SPAN_TEXT]
        for op in OPERATIONS_WITH_SPANS if texts else ():
            hosts = {spec: host for spec, host in bench.candidates.items() if not bench.oracle(spec, op)}
            if bench.is_under_test(reference):
                hosts[bench.lone_candidate(reference) or reference.backend.spec] = reference
            for spec, host in hosts.items():
                if op not in host.operations or host.backend.slow_calls:
                    continue
                calls = [Call(name, text) for text in texts for name in ("encode", op)]
                outcomes = host.run(calls, max_deaths=1)
                for call, ids, spans in zip(calls[1::2], outcomes[::2], outcomes[1::2], strict=False):
                    if not isinstance(ids, bytes):
                        continue  # The comparison of `encode` reports that.
                    if isinstance(spans, bytes):
                        self.counts[spec, "spans"] += 1
                        if kind := span_fault(call, spans, unpack(ids), bench.tokens):
                            yield Mismatch(spec, "spans", (call,), Verdict("diverged", kind, None, spans))
                    elif kind := reference_failure(call, spans, bench.tokens):
                        yield Mismatch(spec, "survives", (call,), Verdict("diverged", kind, None, spans))

    def _misread_markers(self, shares: Sequence[Compared]) -> Iterator[Mismatch]:
        """A marker must decode to its own text. The file's markers are checked once, and added ones as they come."""
        bench = self._bench
        for compared in shares:
            host = compared.reference
            spec, calls = bench.lone_candidate(host) or host.backend.spec, []
            if compared.calls[-1].operation.changed_by:
                calls = [call for call in compared.calls if decodes_one_added_token(call, bench.tokens)]
            elif host not in self._markers_checked and not host.backend.slow_calls:
                self._markers_checked.add(host)
                if "decode" in host.operations and spec not in bench.lineup.own_files:
                    named = (marker for marker in bench.tokenizer.markers if not marker.reserved)
                    calls = [Call("encode", marker.text) for marker in islice(named, _MOST_MARKERS)]
            verdicts = Judge(bench, spec, "roundtrip").verdicts([(call,) for call in calls]) if calls else []
            for call, verdict in zip(calls, verdicts, strict=True):
                if verdict.diverged:
                    yield Mismatch(spec, "roundtrip", (call,), verdict)

    def _broken_in(self, compared: Compared, sample: int | None) -> Iterator[Mismatch]:
        bench, host = self._bench, compared.reference
        lone = bench.lone_candidate(host)
        spec = lone or host.backend.spec
        is_cheap = host.forks and not compared.calls[-1].operation.changed_by
        if lone and is_cheap and time.monotonic() >= self._next_cold:
            yield from self._warm_answers(spec, compared)
        answered = [
            (call, ids)
            for call, ids in zip(compared.calls[:sample], compared.expected, strict=False)
            if isinstance(ids, bytes) and (sample is None or len(ids) < _MAX_BYTES)
        ]
        suspects: dict[Check, list[Call]] = {"control": self._with_control_ids(spec, answered)}
        if bench.tokenizer.lossless and "decode" in host.operations and spec not in bench.lineup.own_files:
            suspects["roundtrip"] = self._not_decoded_back(spec, compared, answered)
        if lone:
            suspects["equivalent"] = self._unlike_plainer_calls(spec, compared, answered)
        for check, calls in suspects.items():
            judge, deaths = Judge(bench, spec, check), 0
            for call in calls:
                if (verdict := judge.verdict((call,))).diverged:
                    yield Mismatch(spec, check, (call,), verdict)
                    deaths += verdict.kind in ("crash", "timeout")
                if deaths >= MAX_DEATHS:
                    break
        yield from self._stale_answers(spec, compared, sample)

    def _with_control_ids(self, spec: str, answered: Sequence[tuple[Call, bytes]]) -> list[Call]:
        plain = [(call, ids) for call, ids in answered if call.operation.markers_as_text]
        self.counts[spec, "control"] += len(plain)
        return [call for call, ids in plain if not self._bench.tokens.control_ids.isdisjoint(unpack(ids))]

    def _not_decoded_back(
        self, spec: str, compared: Compared, answered: Sequence[tuple[Call, bytes]]
    ) -> list[Call]:
        encoded = [(call, ids) for call, ids in answered if round_trips(call)]
        decodes = [Call("decode", unpack(ids)) for _, ids in encoded]
        texts = compared.reference.run(decodes, max_deaths=MAX_DEATHS)
        self.counts[spec, "roundtrip"] += sum(isinstance(text, str) for text in texts)
        return [call for (call, _), text in zip(encoded, texts, strict=False) if text != call.text]

    def _unlike_plainer_calls(
        self, spec: str, compared: Compared, answered: Sequence[tuple[Call, bytes]]
    ) -> list[Call]:
        built = [(call, ids, parts) for call, ids in answered if (parts := equivalent_calls(call))]
        plainer = [part for _, _, parts in built for part in parts]
        outcomes = iter(compared.reference.run(plainer, max_deaths=MAX_DEATHS))
        suspects = []
        for call, ids, parts in built:
            pieces = [piece for piece in islice(outcomes, len(parts)) if isinstance(piece, bytes)]
            if len(pieces) == len(parts):
                self.counts[spec, "equivalent"] += 1
                suspects += [call] * (b"".join(pieces) != ids)
        return suspects

    def _stale_answers(self, spec: str, compared: Compared, sample: int | None) -> Iterator[Mismatch]:
        """Finds answers that depend on the earlier calls of their case.

        Every call that is not the first of its case runs again, after different calls, and must give the same ids.
        """
        later: list[tuple[Case, bytes]] = []
        start = 0
        for case in compared.cases[:sample] if len(compared.calls) > len(compared.cases) else ():
            answers = compared.expected[start : start + len(case)]
            later += [(case[: i + 1], ids) for i, ids in enumerate(answers) if i and isinstance(ids, bytes)]
            start += len(case)
        later.sort(key=lambda pair: len(pair[0]))
        repeated = compared.reference.run([baseline(case[-1]) for case, _ in later], max_deaths=MAX_DEATHS)
        self.counts[spec, "cold"] += len(repeated)
        for (case, first), again in zip(later, repeated, strict=False):
            if first != again and isinstance(again, bytes):
                yield Mismatch(spec, "cold", case, Verdict("diverged", "ids", again, first))

    def _warm_answers(self, spec: str, compared: Compared) -> Iterator[Mismatch]:
        """Finds answers that depend on all that the instance has served, by asking a fresh one in reverse order."""
        host, began = compared.reference, time.monotonic()
        served = host.journal.batches()
        answered = [i for i, outcome in enumerate(compared.expected) if not isinstance(outcome, Failure)]
        indexes = answered[::-1][:_SAMPLE]
        calls = [baseline(compared.calls[i]) for i in indexes]
        fresh = host.run_cold(calls, max_deaths=1) if calls else []
        self.counts[spec, "cold"] += len(fresh)
        differing = [n for n, outcome in enumerate(fresh) if outcome != compared.expected[indexes[n]]]
        for n in differing[:MAX_DEATHS]:
            # Either instance may be the one that earlier calls have misled, so the call is also made alone.
            call, (alone,) = calls[n], host.run_cold([calls[n]])
            warm = (compared.expected[indexes[n]], (*served, compared.calls[: indexes[n]]))
            for actual, earlier in (warm, (fresh[n], (calls[:n],))):
                if actual != alone and not isinstance(actual, Failure) and not isinstance(alone, Failure):
                    verdict = Verdict("diverged", call.operation.result_type.divergence_kind, alone, actual)
                    yield Mismatch(spec, "cold", (call,), verdict, earlier)
        self._next_cold = began + (time.monotonic() - began) / _COLD_SHARE
