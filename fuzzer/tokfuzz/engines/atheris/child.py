"""The child process that runs atheris. It reads its setup from standard input, and pauses until the worker
replies.

Without coverage targets, it sends each input to the worker, which replies with the input's behaviours. With
targets, it runs inputs itself for the time that the worker grants, and then sends its edge count and the inputs
that raised the count. Either reply may also bring inputs from the campaign's corpus.
"""

import gc
import os
import pickle
import socket
import sys
import time
from collections import deque
from collections.abc import Iterator
from random import Random

from tokfuzz import processes
from tokfuzz.engines.atheris import journal, libfuzzer
from tokfuzz.engines.atheris.dictionary import Dictionary
from tokfuzz.engines.atheris.mutator import Mutator
from tokfuzz.engines.atheris.process import Setup
from tokfuzz.engines.atheris.sizes import Sizes
from tokfuzz.engines.atheris.targets import Constant, LoadedTargets
from tokfuzz.engines.engine import BEHAVIOURS
from tokfuzz.model.case import call_size

# The budget of bytes that each size class gains with each input (see `Sizes`). It is smaller when the child runs
# inputs itself: short inputs are cheaper then, and long ones are slower on instrumented code.
_BYTES_PER_ROUND_TRIP = 64
_BYTES_PER_LOCAL_RUN = 8
# Compiled code is fast on long inputs even with coverage, and its parallel paths begin at tens of kilobytes.
_BYTES_PER_NATIVE_RUN = 48
# libFuzzer asks for a crossover every second time, which is too often.
_CROSSOVER_SHARE = 0.15
# Most inputs in libFuzzer's corpus only changed how often an edge is hit. The frontier holds the latest inputs that
# reached a new edge, and they are mutated more often.
_FRONTIER_SHARE = 0.35
_INSERTION_SHARE = 0.2
_FRONTIER_INPUTS = 16


class _Search:
    """Proposes inputs: those fed from the corpus first, then mutations."""

    def __init__(self, setup: Setup, seed: int, constants: list[Constant], bytes_per_input: int) -> None:
        self._random = random = Random(seed)
        self._codec = setup.codec
        self.sizes = Sizes(setup.codec.max_size, bytes_per_input, random)
        self.fed: deque[tuple[int, bytes]] = deque()
        self.origin = journal.NOT_FED
        self._frontier: deque[bytes] = deque(maxlen=_FRONTIER_INPUTS)
        self._insertions: deque[Iterator[bytes]] = deque(maxlen=_FRONTIER_INPUTS)
        dictionary = Dictionary(setup.vocabulary, constants, random)
        self._mutator = Mutator(
            setup.codec, dictionary, self.sizes, random, libfuzzer.mutate_bytes, traced=bool(setup.targets)
        )

    def pursue(self, data: bytes) -> None:
        """Add an input that reached a new edge to the frontier, where the newest inputs are mutated most."""
        self._frontier.appendleft(data)
        self.sizes.reward(self._codec.read(data))
        self._insertions.appendleft(self._mutator.insertions(data))

    def propose(self, data: bytes, other: bytes | None) -> bytes:
        if self.fed:
            self.origin, data = self.fed.popleft()
            return self._mutator.admit(data)
        self.origin = journal.NOT_FED
        if self._insertions and self._random.random() < _INSERTION_SHARE:
            if inserted := next(self._insertions[0], None):
                return inserted
            self._insertions.popleft()
        if self._frontier and self._random.random() < _FRONTIER_SHARE:
            data = self._frontier[int(len(self._frontier) * self._random.random() ** 4)]
        if other is not None and self._random.random() < _CROSSOVER_SHARE:
            return self._mutator.cross(data, other)
        return self._mutator.mutate(data)


def _follow_behaviours(channel: socket.socket, setup: Setup, seed: int) -> None:
    search = _Search(setup, seed, [], _BYTES_PER_ROUND_TRIP)
    counters, log = libfuzzer.Counters(BEHAVIOURS), libfuzzer.Log()

    def run(data: bytes) -> None:
        processes.send(channel, data)
        behaviours, seconds, fed = processes.receive(channel)
        counters.hit(behaviours)
        search.sizes.took(seconds)
        search.fed += fed
        log.edges()

    gc.freeze()
    libfuzzer.fuzz(run, search.propose, seed=seed)


def _follow_coverage(channel: socket.socket, journal_file: int, setup: Setup, seed: int) -> None:
    targets = LoadedTargets(setup.targets)
    search = _Search(
        setup, seed, targets.constants, _BYTES_PER_NATIVE_RUN if setup.native else _BYTES_PER_LOCAL_RUN
    )
    log, clock = libfuzzer.Log(), time.monotonic
    edges, deadline, previous = 0, 0.0, b""
    novel: list[bytes] = []

    def run(data: bytes) -> None:
        nonlocal edges, deadline, previous
        if (covered := log.edges()) > edges:
            edges = covered
            if previous:
                novel.append(previous)
                search.pursue(previous)
        if clock() > deadline:
            processes.send(channel, (edges, novel, len(search.fed)))
            novel.clear()
            seconds, fed = processes.receive(channel)
            search.fed += fed
            deadline = clock() + seconds
        journal.append(journal_file, search.origin, data)
        previous = data if search.origin == journal.NOT_FED else b""
        began = clock()
        case = setup.codec.decode(data)
        # Bytes that are no UTF-8 grow when they become text, and these calls do not pass a host's size limit.
        targets.run(tuple(call for call in case if call_size(call) <= setup.codec.max_size))
        search.sizes.took(clock() - began)

    gc.freeze()
    libfuzzer.fuzz(run, search.propose, seed=seed, value_profile=not setup.native)


def main(channel_file: int, lifeline: int, journal_file: int) -> None:
    channel = processes.connect_to_parent(channel_file, lifeline)
    setup, seed = pickle.load(sys.stdin.buffer)
    if setup.native:
        del os.environ["LD_PRELOAD"]  # A program that a backend starts could not load these libraries.
    if setup.targets:
        _follow_coverage(channel, journal_file, setup, seed)
    else:
        _follow_behaviours(channel, setup, seed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
