"""Runs variations of a diverging case, and tells which of them show the same bug and not a known one."""

import math
import random
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from functools import cached_property

from tokfuzz.compare import growth
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Call, Case, case_size
from tokfuzz.model.finding import kind_family
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import DEADLY, Verdict
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.retest import Retester, flush_before
from tokfuzz.triage.symptom import effect, message_of

_HANG_SECONDS = 0.1
"""While shrinking, a call that takes this long counts as hanging. The final case must hang for the full limit."""
_PROBE_SECONDS = 0.25
_OVERTIME_SECONDS = 4.0
_FIRST_CHUNK, _LARGEST_CHUNK = 32, 1024
_CHUNK_BYTES = 1 << 17
_SLOW_SHARE = 0.25
"""A variation counts as slow too if it takes this share of the slow case's time."""

Probed = bool | None
"""True if a variation shows the bug, False if the backend agrees on it, and None if it says nothing: it met
another bug, got no answer, or was not tried in time."""


class Experiment:
    def __init__(
        self, judge: Judge, known: KnownFindings, seen: Observation, *, cold: bool = False, tries: int = 1
    ) -> None:
        self.judge = judge
        self.known = known
        self.verdict = seen.verdict
        self.cold = cold
        self.tries = tries
        """How often each variation is run. It is more than once for a divergence that shows only sometimes."""
        self.flushes = False
        """Whether an unrelated call is sent before each variation. That clears most caches without a fresh host."""
        self.deadline = math.inf
        self.tokens = judge.bench.tokens
        self._retest = Retester(judge, distrusts_state=known.has_history)
        self._avoided = None if seen.verdict.kind in (*DEADLY, "slow") else known.avoidance()
        self._message = message_of(seen.call, seen.verdict)
        self._effect: str | None = None
        self._last_fatal: Observation | None = None
        self._takes_requests = judge.host.is_slow_in_bulk(seen.call.op)
        is_slow = seen.verdict.kind == "slow"
        self._slow_seconds = growth.cpu_seconds(judge.host, seen.call) if is_slow else None

    @cached_property
    def plain_id(self) -> int:
        """The id of the letter "a". It is the harmless filler that takes the place of other ids."""
        return self.id_of("a")

    def id_of(self, letter: str) -> int:
        judge = self.judge
        (ids,) = (judge.bench.oracle(judge.spec, "encode") or judge.host).run([Call("encode", letter)])
        return unpack(ids)[-1] if isinstance(ids, bytes) and ids else 0

    @property
    def _ends_the_process(self) -> bool:
        is_caught = self._message.startswith("PanicException")  # The process survives a caught Rust panic.
        return self.verdict.kind in DEADLY and not is_caught

    @property
    def is_costly(self) -> bool:
        """Whether each variation that shows the bug costs a new process, a wait or a network request."""
        return self.cold or self._ends_the_process or self.verdict.kind == "slow" or self._takes_requests

    @property
    def restart_seconds(self) -> float:
        """What each variation that shows the bug costs in loading the backend again."""
        return self.judge.host.restart_seconds if self.cold or self._ends_the_process else 0.0

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self.deadline

    def overtime(self) -> AbstractContextManager[None]:
        """Gives some time of their own to the many probes that decide a trigger's limits."""
        return self._until(time.monotonic() + _OVERTIME_SECONDS + 2 * self.restart_seconds)

    def without_deadline(self) -> AbstractContextManager[None]:
        """For the few probes that decide a trigger's type. One that is not run would pass for one that agreed."""
        return self._until(math.inf)

    @contextmanager
    def _until(self, later: float) -> Iterator[None]:
        deadline = self.deadline
        self.deadline = max(deadline, later)
        try:
            yield
        finally:
            self.deadline = deadline

    def rules_out(self, results: Collection[Probed]) -> bool:
        """Whether a trigger must leave out what these variations hold: none showed the bug, and one agreed.

        If time ran out before they were tried, it must too. A trigger that is too wide hides other bugs.
        """
        return not any(results) and (False in results or self.expired)

    def is_alike(self, call: Call, verdict: Verdict) -> bool:
        if not verdict.diverged:
            return False
        check = self.judge.check
        if check == "survives":
            return kind_family(check, verdict.kind) == kind_family(check, self.verdict.kind)
        if verdict.kind != self.verdict.kind or message_of(call, verdict) != self._message:
            return False
        return self._effect is None or self._effect == effect(call, verdict, self.tokens)

    def hold_to_effect(self, call: Call, verdict: Verdict) -> None:
        """From now on, a variation shows this bug only if it has the same `symptom.effect` as this verdict."""
        self.verdict, self._effect = verdict, effect(call, verdict, self.tokens)

    def with_any_effect(self) -> "Experiment":
        """This experiment without `hold_to_effect`, for variations that change what the output holds."""
        other = copy(self)
        other._effect = None
        return other

    def observe(self, case: Case) -> Observation | None:
        """The case without its known triggers, if that still shows this bug."""
        if self._last_fatal and self._last_fatal.case == case and not self.cold:
            return self._last_fatal
        rest = self._observe(case)[0]
        if rest and rest.case == case and rest.verdict.kind == "crash" and self.restart_seconds:
            self._last_fatal = rest
        return rest

    def shows_only_this_bug(self, case: Case) -> bool:
        """Whether the case shows this bug and holds no known trigger, so that shrinking may go on from it."""
        rest = self.observe(case)
        return rest is not None and rest.case == case

    def is_refused(self, case: Case) -> bool:
        """Whether a side does not take the case, so that it shows no bug but does not agree either."""
        verdict = self.judge.verdict(case)
        return verdict.result in ("unsupported", "not_tested") or isinstance(verdict.expected, Failure)

    def shows_a_new_bug(self, case: Case, *, cold: bool = False) -> Probed:
        """Whether the backend differs on the case in any way that known bugs do not explain."""
        seen = Observation(case, self.judge.verdict(case, cold=True)) if cold else self._retest([case])[0]
        if seen.verdict.diverged:
            return self.known.attribute(self.judge.check, [seen], self._retest)[0].finding is None
        return False if seen.verdict.result == "agreed" else None

    def is_clear(self, case: Case) -> bool:
        """Whether the backend was seen to agree, apart from known bugs. A case that gets no answer is not clear."""
        result = self.probe(case)
        if result is None and not self.expired:
            return self.shows_a_new_bug(case, cold=self.cold) is False
        return result is False

    def diverges(self, case: Case) -> bool:
        """Whether the case shows this bug. Always False once the deadline has passed."""
        return self.probe(case) is True

    def probe(self, case: Case) -> Probed:
        if self.expired:
            return None
        if self._slow_seconds:
            seconds = growth.cpu_seconds(self.judge.host, case[-1])
            return None if seconds is None else seconds > self._slow_seconds * _SLOW_SHARE
        return _probed(*self._observe(case))

    def probe_all(self, cases: Sequence[Case]) -> list[Probed]:
        if self.is_costly or self.tries > 1 or max(map(case_size, cases), default=0) > _CHUNK_BYTES // 4:
            return [None if self._is_avoided(case) else self.probe(case) for case in cases]
        # The probes are shuffled and sent in growing chunks. Otherwise a group of similar probes that all hang
        # could use up the time before any other is tried.
        order = [i for i, case in enumerate(cases) if not self._is_avoided(case)]
        random.Random(0).shuffle(order)
        results: list[Probed] = [None] * len(cases)
        size, run = _FIRST_CHUNK, Retester(self.judge, distrusts_state=True)
        while order and not self.expired:
            chunk, order = order[:size], order[size:]
            with self._short_time_limit(max(case_size(cases[i]) for i in chunk), _PROBE_SECONDS):
                observations = run([cases[i] for i in chunk])
                rests = self._unexplained(observations)
            for i, seen, rest in zip(chunk, observations, rests, strict=True):
                results[i] = _probed(rest, seen.verdict)
            if not any(seen.verdict.kind in DEADLY for seen in observations):
                size = min(4 * size, _LARGEST_CHUNK)
        return results

    def _is_avoided(self, case: Case) -> bool:
        return self._avoided is not None and self._avoided(case)

    def _observe(self, case: Case) -> tuple[Observation | None, Verdict]:
        sent = (flush_before(case[-1]), *case) if self.flushes and not self.cold else case
        with self._short_time_limit(case_size(case), 1.0):
            for _ in range(self.tries):
                if self.known.has_history and not (self.cold or self.flushes):
                    verdict = self._retest([case])[0].verdict
                else:
                    verdict = self.judge.verdict(sent, cold=self.cold)
                if verdict.diverged and (rest := self._unexplained([Observation(case, verdict)])[0]):
                    return rest, verdict
        return None, verdict

    def _unexplained(self, observations: Sequence[Observation]) -> list[Observation | None]:
        """For each observation, what is left of it without known triggers, if that still shows this bug."""
        check = self.judge.check
        family = kind_family(check, self.verdict.kind)
        related = {
            i: seen
            for i, seen in enumerate(observations)
            if seen.verdict.diverged and kind_family(check, seen.verdict.kind) == family
        }
        attributions = self.known.attribute(check, list(related.values()), self._retest)
        rests: list[Observation | None] = [None] * len(observations)
        for i, (_, rest) in zip(related, attributions, strict=True):
            rests[i] = rest if rest and self.is_alike(rest.call, rest.verdict) else None
        return rests

    @contextmanager
    def _short_time_limit(self, size: int, seconds: float) -> Iterator[None]:
        """Shortens the time limit for calls, because waiting for a variation that is slow teaches nothing."""
        judge = self.judge
        by_size = size * judge.host.seconds_per_byte
        judge.timeout = _HANG_SECONDS + by_size if self.verdict.kind == "timeout" else seconds + by_size / 4
        judge.trusts_warm_oracle = True
        try:
            yield
        finally:
            judge.timeout, judge.trusts_warm_oracle = None, False


def _probed(rest: Observation | None, verdict: Verdict) -> Probed:
    return True if rest else False if verdict.result == "agreed" else None
