"""The worker's side of the atheris engine: a supervised child for each family, run one unit at a time."""

import importlib.util
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from random import Random
from typing import TYPE_CHECKING, Any

from tokfuzz.engines.atheris.dictionary import extract
from tokfuzz.engines.atheris.inputs import Codec
from tokfuzz.engines.atheris.process import Child, ChildDied
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.text import printable

if TYPE_CHECKING:  # The child imports this package too, and should not wait for Hypothesis.
    from tokfuzz.engines.engine import Context, Probe, Subject

BEHAVIOUR = "behaviour"
COVERAGE = "coverage"

UNIT_SECONDS = 0.15
_LOCAL_SECONDS = 0.1
"""Of a coverage unit, for the subjects. Comparing the cases takes the rest."""
_FEED_SECONDS = 0.02
_FEED_INPUTS = 256
_FEED_BYTES = 64_000
"""Fits in a socket's buffer, so that a child that stands still cannot block the worker."""
_BATCH = 512
_FAILED_STARTS = 3
_LONGEST_PAUSE = 8.0


def available() -> bool:
    return importlib.util.find_spec("atheris") is not None


class _Supervisor:
    """Keeps one child running, and feeds it the corpus."""

    def __init__(self, context: "Context", setup: dict[str, Any], subjects: Sequence["Subject"]) -> None:
        self._corpus = context.corpus
        self._setup = setup | {"subjects": [asdict(subject) for subject in subjects]}
        self._seeds = Random(context.seed)
        self._codec = Codec(*setup["codec"])
        self._next_fed = 0
        self._lethal: set[int] = set()
        """Indexes of corpus cases that a child died on."""
        self._failed_starts = 0
        self.child: Child | None = None

    def start(self) -> Child:
        if self.child is None:
            self.child = Child(self._setup | {"seed": self._seeds.getrandbits(31)})
            self._next_fed = 0
        return self.child

    def close(self) -> None:
        if self.child is not None:
            self.child.close()
            self.child = None

    def _bury(self, child: Child) -> bool:
        """Returns whether another start is worth trying."""
        self._failed_starts = 0 if child.ready else self._failed_starts + 1
        self.close()
        return self._failed_starts < _FAILED_STARTS

    def _feed(self) -> list[tuple[int, bytes]]:
        fed: list[tuple[int, bytes]] = []
        deadline, size = time.monotonic() + _FEED_SECONDS, 0
        for index in range(self._next_fed, min(len(self._corpus), self._next_fed + _FEED_INPUTS)):
            self._next_fed = index + 1
            if index not in self._lethal:
                fed.append((index, self._codec.encode(self._corpus[index])))
                size += len(fed[-1][1])
            if size > _FEED_BYTES or time.monotonic() > deadline:
                break
        return fed


class _Behaviours(_Supervisor):
    """Every input makes a round trip to the probe, whose behaviours stand in for edges."""

    _unread = 0
    """Inputs fed to the child that it has not sent back yet."""

    def run(self, probe: "Probe") -> None:
        child, clock = self.start(), time.monotonic
        deadline, hungry = clock() + UNIT_SECONDS, True
        try:
            child.check_memory()
            while (data := child.receive(max(0.0, deadline - clock()))) is not None:
                began = clock()
                behaviours = list(probe.observe(self._codec.decode(data)))
                seconds = clock() - began
                # With a slow backend, a unit is a few cases: the corpus must leave room for mutations.
                self._unread -= 1
                fed = self._feed() if hungry and self._unread <= 0 else []
                if fed:
                    self._unread, hungry = 2 * len(fed), False
                child.send((behaviours, seconds, fed))
                if clock() > deadline or probe.expired():
                    return
        except ChildDied as death:
            if not self._bury(child):
                raise TokfuzzError(f"atheris does not start: {printable(str(death))}") from None
            self.start()


class _Coverage(_Supervisor):
    """The child runs inputs on the subjects, and the probe gets them afterwards, in batches."""

    def __init__(self, context: "Context", setup: dict[str, Any]) -> None:
        self._native = any(subject.native_path for subject in context.subjects)
        super().__init__(context, setup | {"value_profile": not self._native}, context.subjects)
        self._edges = 0
        self._waiting = False
        """The child has reported, and waits to be given time."""
        self._unread = 0
        self._caught_up = False
        """The child has been fed the whole corpus once, so what is new to it is news."""
        self._last_origin = -1
        self._pause = 0.0
        self._restart_at = 0.0
        self._started_at = time.monotonic()

    def run(self, probe: "Probe") -> bool:
        """Returns False if there is no child to work with for now."""
        if self.child is None:
            if time.monotonic() < self._restart_at:
                return False
            self._started_at = time.monotonic()
        child = self.start()
        try:
            if not child.ready and not self._hear(child, 0.0, probe):
                return False
            if self._waiting:
                child.check_memory()
                child.journal.clear()
                self._caught_up |= not self._unread and len(self._corpus) - self._next_fed < _FEED_INPUTS
                child.send((_LOCAL_SECONDS, [] if self._unread else self._feed()))
                self._waiting = False
            self._hear(child, 2 * _LOCAL_SECONDS, probe)
            self._compare(child, probe)
        except ChildDied as death:
            child.kill()
            self._compare(child, probe)
            self._recover(child, death)
        return True

    def _hear(self, child: Child, seconds: float, probe: "Probe") -> bool:
        if (message := child.receive(seconds)) is None:
            return False
        edges, novel, self._unread = message
        self._waiting = True
        self._edges = max(self._edges, edges)
        probe.count_edges(self._edges)
        for data in novel if self._caught_up else ():
            probe.keep(self._codec.decode(data))
        return True

    def _compare(self, child: Child, probe: "Probe") -> None:
        records = child.journal.take()
        if records:
            child.moved()
            self._last_origin = records[-1][0]
        for start in range(0, len(records), _BATCH):
            cases: list[Case] = [self._codec.decode(data) for _, data in records[start : start + _BATCH]]
            probe.compare(cases)

    def _recover(self, child: Child, death: ChildDied) -> None:
        self._lethal.add(self._last_origin)
        self._waiting = self._caught_up = False
        # A subject that dies at every turn would spend the campaign on loading.
        now = time.monotonic()
        soon = now - self._started_at < 2 * _LONGEST_PAUSE
        self._restart_at = now + (self._pause if soon else 0.0)
        self._pause = min(2 * self._pause + 0.1, _LONGEST_PAUSE) if soon else 0.0
        if not self._bury(child):
            if self._native:
                raise TokfuzzError(f"the instrumented build does not load: {printable(str(death))}") from None
            self._restart_at = float("inf")


class AtherisEngine:
    def __init__(self, context: "Context") -> None:
        from tokfuzz.engines.engine import BEHAVIOURS

        setup = {
            "behaviours": BEHAVIOURS,
            "codec": (sorted(context.operations), context.vocabulary.size, context.max_size),
            "dictionary": extract(context.vocabulary, context.seed),
        }
        self._behaviours = _Behaviours(context, setup, ())
        self._coverage = _Coverage(context, setup) if context.subjects else None
        self._behaviours.start()
        if self._coverage:
            self._coverage.start()

    def families(self) -> Mapping[str, float]:
        return {BEHAVIOUR: 1.0, COVERAGE: 3.0} if self._coverage else {BEHAVIOUR: 1.0}

    def run(self, family: str, index: int, probe: "Probe") -> None:
        """A search carries on where it stopped, whatever `index`. Behaviours fill in while subjects load."""
        if not (family == COVERAGE and self._coverage and self._coverage.run(probe)):
            self._behaviours.run(probe)

    def close(self) -> None:
        self._behaviours.close()
        if self._coverage:
            self._coverage.close()
