"""Runs calls on a backend, and turns a crash, a hang or a runaway allocation into an outcome."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import Self

from tokfuzz import processes
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.call_clock import CallClock
from tokfuzz.backends.journal import Journal
from tokfuzz.backends.process import HostProcess, Instance
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call, Case, call_size
from tokfuzz.model.operations import HOST_OPERATIONS
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.tokenizer.files import Tokenizer

CALL_SECONDS = 2.0
"""The time allowed to a call with an empty input."""
SECONDS_PER_BYTE = 4e-6
"""The time added for each byte of input, unless the backend was measured to need more."""
MEMORY_LIMIT_MB = 2048
"""A call that takes an instance past this counts as a crash. TOKFUZZ_HOST_MEMORY_MB overrides it."""
LEAK_LIMIT = 128 << 20
"""An instance that has grown by this many bytes is replaced between batches."""
LAZY_LOAD_SECONDS = 10.0
"""The time allowed to an operation's first call on trivial input, in which a backend may load its tables."""
COPY_SECONDS = 20.0
"""The time added for a call that may have to copy the tokenizer first."""
_SLOW_START_SECONDS = 0.25
_BACKTRACE_SECONDS = 10.0
_ABORT_MESSAGE = re.compile(r"backtrace:|terminate called|assert.*failed|fatal error|^#\d+ +0x", re.I | re.M)
_POLL_SECONDS = 0.05
_LEAK_CHECK_SECONDS = 2.0
_DEATHS_IN_A_KEPT_BATCH = 3
# A server's adapter has its own timeouts and retries, so this limit only catches an adapter that is stuck.
_REMOTE_SECONDS = 600.0


def memory_limit_mb() -> int:
    limit = os.environ.get("TOKFUZZ_HOST_MEMORY_MB", "")
    return int(limit) if limit.isdecimal() else MEMORY_LIMIT_MB


class Host:
    """One backend with one tokenizer, in a process of its own. Loading begins at once; `ready` waits for it.

    Calls go to the warm instance, which keeps its caches between batches. A cold instance has had no call yet.
    """

    def __init__(self, backend: Backend, tokenizer: Tokenizer) -> None:
        self.backend = backend
        self.version = ""
        self.operations: frozenset[str] = frozenset()
        self.forks = False
        """Whether the host forks its instances. Otherwise each cold instance must load the backend again."""
        self.restart_seconds = 0.0
        """How long the backend took to load, if it must load again after every death."""
        self.seconds_per_byte = SECONDS_PER_BYTE
        self.busy_seconds = 0.0
        """The time spent on calls so far."""
        self.outstanding: Sequence[Call] | None = None
        """The batch that was sent and not yet received. The next `send` discards its answer."""
        self._tokenizer = tokenizer.for_host()
        self._memory_limit = memory_limit_mb() << 20
        self._process: HostProcess | None = HostProcess(backend, self._tokenizer)
        self._instance: Instance | None = None
        self._first_resident: int | None = None
        self._leak_checked = 0.0
        self._sent: tuple[Sequence[Call], float | None] = ((), None)
        self.displaced: tuple[Sequence[Call], list[Outcome]] | None = None
        """The latest batch that had to make way for another before it was received, with its outcomes."""
        self._kept_answer: list[Outcome] | None = None
        self._first_call_seconds: dict[str, float] = {}
        self._waited_in_vain = False
        """Set once a late call that looked like the start of a crash was given more time, and only hung."""

    def ready(self) -> Self:
        """Raises LoadError if the backend cannot load the tokenizer."""
        hello = self._started().hello()
        self.version, self.forks = hello["version"], hello["forks"]
        self.operations = frozenset(hello["operations"])
        self.restart_seconds = 0.0 if self.forks else hello["load_seconds"]
        return self

    @property
    def journal(self) -> Journal:
        """The calls that the warm instance has been sent."""
        return self._instance.journal if self._instance else Journal()

    def run(
        self, calls: Sequence[Call], *, timeout: float | None = None, max_deaths: int | None = None
    ) -> list[Outcome]:
        """One outcome for each call, from the warm instance."""
        self.send(calls)
        return self.receive(timeout=timeout, max_deaths=max_deaths)

    def run_cases(self, cases: Sequence[Case], *, timeout: float | None = None) -> list[Outcome]:
        """Like `run` on all their calls, but a server may get the cases in any order. See `send`."""
        self.send([call for case in cases for call in case], cases=cases)
        return self.receive(timeout=timeout)

    def run_aside(
        self, calls: Sequence[Call], *, timeout: float | None = None, max_deaths: int | None = None
    ) -> list[Outcome]:
        """Like `run`, but first waits for an outstanding batch, and keeps its answer for the next `receive`."""
        batch = self.outstanding
        if batch is None:
            return self.run(calls, timeout=timeout, max_deaths=max_deaths)
        answer = self.receive(max_deaths=_DEATHS_IN_A_KEPT_BATCH)
        outcomes = self.run(calls, timeout=timeout, max_deaths=max_deaths)
        self.outstanding, self._kept_answer = batch, answer
        return outcomes

    def restart(self) -> None:
        """Drop the warm instance and any outstanding batch, so that the next call goes to a cold instance."""
        self.outstanding = self._kept_answer = None
        self._discard()

    def run_cold(
        self, calls: Sequence[Call], *, timeout: float | None = None, max_deaths: int | None = None
    ) -> list[Outcome]:
        """Run on an instance that has never been called. If the host forks, the warm instance lives on."""
        self._displace()
        if not self.forks:
            self._discard()
            return self.run(calls, timeout=timeout, max_deaths=max_deaths)
        warm = (self._instance, self._first_resident)
        process, self._instance = self._process, None
        try:
            return self.run(calls, timeout=timeout, max_deaths=max_deaths)
        finally:
            self._discard()
            if self._process is process:
                self._instance, self._first_resident = warm

    def send(self, calls: Sequence[Call], budget: float | None = None, cases: Sequence[Case] = ()) -> None:
        """Start a batch. After `budget` seconds, the host skips the remaining calls and answers.

        If `cases` says how the calls are grouped, a server may be sent the cases of one call together. The calls of
        a longer case still go one after another, with nothing else from this host in between.
        """
        self._displace()
        self._sent, self.outstanding = (calls, budget), calls
        if calls and calls[-1].operation.changed_by:
            self._first_resident = None  # The copies that the instance keeps are no leak.
        self._replace_if_leaking()
        instance = self._warm()
        instance.journal.note(calls)
        self._started().trim_log(0)
        independent = _independent_spans(cases) if self._started().hello()["sends_ahead"] else {}
        with suppress(OSError):  # the instance is dead, and `receive` will report that
            processes.send(instance.channel, (list(map(tuple, calls)), budget, independent))

    def _displace(self) -> None:
        """Wait for any outstanding batch, so that the host is free for another."""
        if (batch := self.outstanding) is not None:
            self.displaced = (batch, self.receive(max_deaths=1))

    def receive(self, *, timeout: float | None = None, max_deaths: int | None = None) -> list[Outcome]:
        """The outcomes of the batch that was sent. When an instance dies, a new one takes the remaining calls.

        The list ends early if the budget ran out. With `max_deaths`, it also ends at that many crashes, or
        at the first call that is given up for being late.
        """
        if (kept := self._kept_answer) is not None:
            self.outstanding = self._kept_answer = None
            return kept
        calls, budget = self._sent
        outcomes: list[Outcome] = []
        deaths = idle_deaths = 0
        while True:
            self.outstanding, instance = None, self._warm()
            answer = self._await(calls, timeout)
            if isinstance(answer, list):
                outcomes += answer
                if not instance.has_ended:
                    return outcomes
                self._discard()
                calls, deaths = calls[len(answer) :], deaths + 1
                if not calls or deaths == max_deaths or budget:
                    return outcomes
                self.send(calls)
                continue
            index, failure = answer
            if index < 0:
                idle_deaths += 1
                if idle_deaths > 2:
                    raise LoadError(f"{self.backend.spec} keeps dying between calls: {failure.message}")
            elif not (
                failure.kind == "timeout"
                and _is_first_of_its_operation(instance, calls, index)
                and self._starts_slowly(calls[index].op)
            ):
                # The outcomes of the earlier calls were lost with the process, so those calls are repeated.
                # That instance is then dropped too, so that the calls after a death always start cold.
                if index:
                    outcomes += self.run(calls[:index], timeout=timeout)
                    self._discard()
                outcomes.append(failure)
                calls = calls[index + 1 :]
                deaths += 1
                if not calls or deaths == max_deaths or (max_deaths and failure.kind != "crash"):
                    return outcomes
            self.send(calls, budget)

    def is_slow_in_bulk(self, op: str) -> bool:
        """Whether each call of that operation costs a request of its own, even in `run_cases`."""
        return self.backend.slow_calls and op not in self._started().hello()["listed"]

    def answered(self) -> bool:
        if self._kept_answer is not None:
            return True
        return self._instance is not None and processes.readable(self._instance.channel, 0)

    def timeout_for(self, call: Call) -> float:
        if not self.backend.has_cpu_time:
            return _REMOTE_SECONDS
        return CALL_SECONDS + call_size(call) * self.seconds_per_byte

    def _await(self, calls: Sequence[Call], timeout: float | None) -> list[Outcome] | tuple[int, Failure]:
        """The batch's outcomes or, if the instance ended, the index of the call under way and its failure."""
        instance, began = self._warm(), time.monotonic()
        failure = self._watch(instance, calls, timeout)
        if failure is None:
            with suppress(EOFError):
                outcomes, failed, seconds, instance.has_ended = processes.receive(instance.channel)
                self.busy_seconds += seconds
                instance.operations_used.update([call.op for call in islice(calls, len(outcomes))])
                for index in failed:
                    outcomes[index] = Failure(*outcomes[index])
                return outcomes  # type: ignore[no-any-return]
        self.busy_seconds += time.monotonic() - began
        index = instance.current_call
        exit_description = self._discard()
        return index, failure or Failure("crash", exit_description)

    def _watch(self, instance: Instance, calls: Sequence[Call], timeout: float | None) -> Failure | None:
        """Waits until the instance answers or dies. Returns a failure if the call under way is given up first."""
        index, clock = -1, None
        while not processes.readable(instance.channel, _POLL_SECONDS):
            self._started().trim_log()
            cpu, resident = instance.usage(with_children=not self.forks)
            if resident > self._memory_limit:
                return Failure("crash", f"allocated more than {self._memory_limit >> 20} MB")
            if (current := instance.current_call) < 0:
                continue
            pieces = instance.pieces_streamed if calls[current].operation.streams else 0
            if current != index or clock is None:
                index, clock = current, CallClock(self._limit(instance, calls, current, timeout), cpu, pieces)
                continue
            failure = clock.failure(cpu, pieces, calls[index])
            if failure is None:
                continue
            if failure.kind == "timeout" and self._seems_to_be_dying(instance):
                if self._waits_for_the_end(instance, index):
                    continue
                self._waited_in_vain = True
            return failure
        return None

    def _limit(self, instance: Instance, calls: Sequence[Call], index: int, timeout: float | None) -> float:
        call = calls[index]
        limit = self.timeout_for(call) if timeout is None or not self.backend.has_cpu_time else timeout
        if _is_first_of_its_operation(instance, calls, index):
            limit += self._first_call_seconds.get(call.op, 0.0)
        return limit + COPY_SECONDS * bool(call.operation.changed_by)

    def _seems_to_be_dying(self, instance: Instance) -> bool:
        """Whether a late call may be aborting. Some libraries first start a debugger, which takes seconds."""
        said = processes.log_tail(self._started().log)
        if _ABORT_MESSAGE.search(said):
            return True
        busy = bool(said or instance.children() - instance.first_children)
        return busy and not self._waited_in_vain

    def _waits_for_the_end(self, instance: Instance, index: int) -> bool:
        """Whether the call ends, by an answer or by death, in the time that a backtrace may take."""
        deadline = time.monotonic() + _BACKTRACE_SECONDS
        while not processes.readable(instance.channel, _POLL_SECONDS) and instance.current_call == index:
            self._started().trim_log()
            _, resident = instance.usage(with_children=not self.forks)
            if time.monotonic() > deadline or resident > self._memory_limit:
                return False
        return True

    def _starts_slowly(self, op: str) -> bool:
        """Whether an operation's late first call deserves another try, because the backend loads on first use.

        Trivial input is timed on a cold instance, once for each operation. If that is slow, the operation's
        first call on each instance gets extra time from then on.
        """
        if op in self._first_call_seconds or not self.backend.has_cpu_time:
            return False
        self._first_call_seconds[op] = 0.0
        before, sent = self.busy_seconds, self._sent
        trivial = Call(op, HOST_OPERATIONS[op].payload_type.trivial)
        (outcome,) = self.run([trivial], timeout=LAZY_LOAD_SECONDS)
        seconds, self._sent = self.busy_seconds - before, sent
        self._discard()
        if seconds < _SLOW_START_SECONDS or (isinstance(outcome, Failure) and outcome.kind == "timeout"):
            return False
        self._first_call_seconds[op] = 2 * seconds
        return True

    def _started(self) -> HostProcess:
        if self._process is None:
            self._process = HostProcess(self.backend, self._tokenizer)
        return self._process

    def _warm(self) -> Instance:
        if self._instance is None:
            try:
                self._instance = self._started().open()
            except EOFError:
                self.close()
                try:
                    self._instance = self._started().open()
                except EOFError:
                    raise LoadError(f"{self.backend.spec} died right after loading") from None
            self._first_resident, self._leak_checked = None, time.monotonic()
        return self._instance

    def _replace_if_leaking(self) -> None:
        if self._instance is None or time.monotonic() - self._leak_checked < _LEAK_CHECK_SECONDS:
            return
        self._leak_checked = time.monotonic()
        _, resident = self._instance.usage(with_children=not self.forks)
        if self._first_resident is None:
            self._first_resident = resident
        elif resident > self._first_resident + LEAK_LIMIT:
            self._discard()

    def _discard(self) -> str:
        """Ends the current instance, if there is one, and describes its exit."""
        if self._process is None or self._instance is None:
            return ""
        description = processes.describe_exit(self._process.end(self._instance), self._process.log)
        self._instance = None
        if not self._process.hello()["forks"]:
            self.close()
        return description

    def close(self) -> None:
        if self._instance is not None:
            self._instance.channel.close()
        if self._process is not None:
            self._process.close()
        self._process = self._instance = self.outstanding = self._kept_answer = None

    def __enter__(self) -> Self:
        return self.ready()

    def __exit__(self, *_: object) -> None:
        self.close()


def _independent_spans(cases: Sequence[Case]) -> dict[int, int]:
    """For each row of several cases of one call: the index of its first call, and the index after its last."""
    spans, start = {}, 0
    for is_single, row in groupby(cases, lambda case: len(case) == 1):
        end = start + sum(map(len, row))
        if is_single and end - start > 1:
            spans[start] = end
        start = end
    return spans


def _is_first_of_its_operation(instance: Instance, calls: Sequence[Call], index: int) -> bool:
    op = calls[index].op
    return op not in instance.operations_used and all(call.op != op for call in islice(calls, index))
