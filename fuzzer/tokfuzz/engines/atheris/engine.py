"""The worker's side of the atheris engine. Each family has a child process, which runs only during a unit of work."""

import importlib.util
import time
from collections.abc import Mapping
from random import Random

from tokfuzz.engines.atheris.dictionary import sample_of
from tokfuzz.engines.atheris.inputs import Codec
from tokfuzz.engines.atheris.process import Child, ChildDied, Setup
from tokfuzz.engines.engine import Context, Probe
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable

BEHAVIOUR = "behaviour"
COVERAGE = "coverage"

UNIT_SECONDS = 0.15
_CHILD_SECONDS = 0.1
"""How long the child fuzzes in one unit of coverage work. The rest of the unit goes to comparing its cases."""
_FEED_SECONDS = 0.02
_FEED_INPUTS = 256
_FEED_BYTES = 64_000
"""This much fits in a socket's buffer, so that sending it to a hung child cannot block the worker."""
_BATCH = 512
_MAX_FAILED_STARTS = 3
_LONGEST_PAUSE = 8.0


def available() -> bool:
    return importlib.util.find_spec("atheris") is not None


class _Supervisor:
    """Keeps one child running, and feeds it the corpus."""

    def __init__(self, context: Context, setup: Setup) -> None:
        self._corpus, self._setup, self._codec = context.corpus, setup, setup.codec
        self._seeds = Random(context.seed)
        self._unread = 0
        """How many inputs the child must still run before it is fed more of the corpus."""
        self._next_fed = 0
        self._lethal: set[int] = set()
        """The indexes of the corpus cases on which a child died. They are not fed to the next child."""
        self._failed_starts = 0
        self.child: Child | None = None

    def start(self) -> Child:
        if self.child is None:
            self.child = Child(self._setup, self._seeds.getrandbits(31))
            self._next_fed = 0
        return self.child

    def close(self) -> None:
        if self.child is not None:
            self.child.close()
            self.child = None

    def _discard(self, child: Child) -> bool:
        """Close a child that has died. Returns whether starting another is worth trying."""
        self._failed_starts = 0 if child.ready else self._failed_starts + 1
        self.close()
        return self._failed_starts < _MAX_FAILED_STARTS

    def _feed(self) -> list[tuple[int, bytes]]:
        """Takes the next corpus cases that the child has not been sent, skipping any that killed a child.

        Each comes as its index in the corpus and its bytes for libFuzzer.
        """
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


class _BehaviourSearch(_Supervisor):
    """The child sends each input here to be compared, and gets back its behaviours in place of code coverage."""

    def run(self, probe: Probe) -> None:
        child, clock = self.start(), time.monotonic
        deadline, may_feed = clock() + UNIT_SECONDS, True
        try:
            child.check_memory()
            while (data := child.receive(max(0.0, deadline - clock()))) is not None:
                began = clock()
                behaviours = list(probe.observe(self._codec.decode(data)))
                seconds = clock() - began
                # A slow backend runs only a few cases in a unit. So that the corpus does not use them all, the
                # child must run twice as many inputs as it was fed before it is fed again.
                self._unread -= 1
                fed = self._feed() if may_feed and self._unread <= 0 else []
                if fed:
                    self._unread, may_feed = 2 * len(fed), False
                child.send((behaviours, seconds, fed))
                if clock() > deadline or probe.expired():
                    return
        except ChildDied as death:
            if not self._discard(child):
                raise TokfuzzError(f"atheris does not start: {printable(str(death))}") from None
            self.start()


class _CoverageSearch(_Supervisor):
    """The child runs inputs on the coverage targets. The probe compares the same inputs afterwards, in batches."""

    def __init__(self, context: Context, setup: Setup) -> None:
        super().__init__(context, setup)
        self._edges = 0
        self._waiting = False
        """Whether the child has sent its report, and waits to be told to go on."""
        self._caught_up = False
        """Whether the child has run the whole corpus. Only then is an edge that is new to it new to the campaign."""
        self._last_origin = -1
        self._pause = 0.0
        self._restart_at = 0.0
        self._started_at = time.monotonic()

    def run(self, probe: Probe) -> bool:
        """Returns False if there is no child to work with for now."""
        if self.child is None:
            if time.monotonic() < self._restart_at:
                return False
            self._started_at = time.monotonic()
        child = self.start()
        try:
            if not child.ready and not self._read_report(child, 0.0, probe):
                return False
            if self._waiting:
                child.check_memory()
                child.journal.clear()
                self._caught_up |= not self._unread and len(self._corpus) - self._next_fed < _FEED_INPUTS
                child.send((_CHILD_SECONDS, [] if self._unread else self._feed()))
                self._waiting = False
            self._read_report(child, 2 * _CHILD_SECONDS, probe)
            self._compare(child, probe)
        except ChildDied as death:
            child.kill()
            self._compare(child, probe)
            self._recover(child, death)
        return True

    def _read_report(self, child: Child, seconds: float, probe: Probe) -> bool:
        if (message := child.receive(seconds)) is None:
            return False
        edges, novel, self._unread = message
        self._waiting = True
        self._edges = max(self._edges, edges)
        probe.count_edges(self._edges)
        for data in novel if self._caught_up else ():
            probe.keep(self._codec.decode(data))
        return True

    def _compare(self, child: Child, probe: Probe) -> None:
        records = child.journal.take()
        if records:
            child.note_progress()
            self._last_origin = records[-1][0]
        for start in range(0, len(records), _BATCH):
            probe.compare([self._codec.decode(data) for _, data in records[start : start + _BATCH]])

    def _recover(self, child: Child, death: ChildDied) -> None:
        self._lethal.add(self._last_origin)
        self._waiting = self._caught_up = False
        # Pause longer after each early death, or a target that keeps crashing would spend the campaign on loading.
        now = time.monotonic()
        died_early = now - self._started_at < 2 * _LONGEST_PAUSE
        self._restart_at = now + (self._pause if died_early else 0.0)
        self._pause = min(2 * self._pause + 0.1, _LONGEST_PAUSE) if died_early else 0.0
        if not self._discard(child):
            if self._setup.native:
                raise TokfuzzError(f"the instrumented build does not load: {printable(str(death))}") from None
            self._restart_at = float("inf")


class AtherisEngine:
    def __init__(self, context: Context) -> None:
        codec = Codec(context.operations, context.vocabulary.size, context.max_size)
        setup = Setup(codec, sample_of(context.vocabulary, context.seed), context.coverage_targets)
        self._behaviours = _BehaviourSearch(context, setup._replace(targets=()))
        self._coverage = _CoverageSearch(context, setup) if setup.targets else None
        self._behaviours.start()
        if self._coverage:
            self._coverage.start()

    def families(self) -> Mapping[str, float]:
        return {BEHAVIOUR: 1.0, COVERAGE: 3.0} if self._coverage else {BEHAVIOUR: 1.0}

    def run(self, family: str, index: int, probe: Probe) -> None:
        """Continue the family's search; `index` is ignored. While the targets load, the behaviour search runs."""
        if not (family == COVERAGE and self._coverage and self._coverage.run(probe)):
            self._behaviours.run(probe)

    def close(self) -> None:
        self._behaviours.close()
        if self._coverage:
            self._coverage.close()
