"""Runs one campaign for each JSON line that it reads, until the first finding against the mutant.

This is a program of its own, which the Python of any installation of tokfuzz can run. A full trial uses only the
documented API. A cheap trial also listens to the coordinator, and so needs this checkout's tokfuzz.
"""

import json
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

import tokfuzz

# A cheap trial's budget is CPU time, so on a busy machine it may last this many times as long.
_MOST_SLOWDOWN = 30
_CPU_CHECK_SECONDS = 1.0


class _Over(BaseException):
    """Ends a campaign at once. Its `stop` event would first let the work under way finish."""


def is_planted(check: str, kind: str, expected: object, may_hang: bool = False) -> bool:
    """Slowness, and a failure that the reference shares, are the real library's and not the planted fault's."""
    is_slow = check == "growth" or (kind == "timeout" and not may_hang)
    return not is_slow and check != "survives" and type(expected).__name__ != "Failure"


def cpu_seconds() -> float:
    """Of this process and all below it. Unlike the clock, it does not depend on the machine's load."""
    own, total = psutil.Process(), 0.0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


class Watcher:
    """Fills in the fields of a `trials.Trial`."""

    def __init__(self, backend: str, budget: float, cheap: bool, may_hang: bool) -> None:
        self._may_hang = may_hang
        self._backend, self._budget, self._cheap = backend, budget, cheap
        self._clock = cpu_seconds if cheap else time.monotonic
        self._launched, self._began, self._checked = self._clock(), None, 0.0
        self.result = {"seconds": 0.0, "cases": 0, "findings": [], "warnings": []}

    def listen(self, event) -> None:
        match type(event).__name__:
            case "Started":
                self._began = self._clock()
                self.result["setup_s"] = round(self._began - self._launched, 2)
            case "Notice" if event.level == "warning":
                self.see_problem(event.message)
            case "Found" if self._counts(event.finding):
                self._hit(event.finding.found_by, event.finding.title)
            case "Progressed" if event.seconds > self._checked + _CPU_CHECK_SECONDS or not self._cheap:
                self._checked = event.seconds
                self.result["cases"] = max(self.result["cases"], event.cases)
                if self._seconds() > self._budget:
                    raise _Over

    def see_problem(self, message: str) -> None:
        if "set-up fault" in message and "fails on trivial input" in message:
            self._hit("preflight", "fails on trivial input")
        self.result["warnings"].append(message.replace(str(Path.home()), "~")[:300])

    def see_divergences(self, divergences, cases: int) -> None:
        self.result["cases"] = cases
        for divergence in filter(self._counts, divergences):
            self._hit(divergence.found_by, divergence.kind)

    def _counts(self, found) -> bool:
        """What shows only on a variant of the tokenizer does not affect the model."""
        is_real = found.backend == self._backend and found.mutation is None
        return is_real and is_planted(found.check, found.kind, found.expected, self._may_hang)

    def _seconds(self) -> float:
        self.result["seconds"] = 0.0 if self._began is None else round(self._clock() - self._began, 2)
        return self.result["seconds"]

    def _hit(self, found_by: str, title: str) -> None:
        self.result["findings"] = [{"seconds": self._seconds(), "found_by": found_by, "title": title}]
        raise _Over


def _before_triage(watcher: Watcher):
    from tokfuzz.campaign.results.recorder import Recorder

    add_divergences = Recorder.add_divergences

    def add(recorder, result, *arguments, **keywords):
        watcher.see_divergences(result.for_triage, recorder.totals.cases)
        return add_divergences(recorder, result, *arguments, **keywords)

    return patch.object(Recorder, "add_divergences", add)


def run_trial(backend: str, budget: float, cheap: bool, may_hang: bool = False, **settings) -> dict:
    watcher = Watcher(backend, budget, cheap, may_hang)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tokfuzz-mutant-")))
        if cheap:
            stack.enter_context(_before_triage(watcher))
        seconds = budget * _MOST_SLOWDOWN if cheap else budget
        settings = tokfuzz.Settings(backends=[backend], time=seconds, dir=folder, **settings)
        with suppress(_Over):
            try:
                report = tokfuzz.run_campaign(settings, watcher.listen)
            except tokfuzz.TokfuzzError as error:
                watcher.see_problem(str(error))
                return {"error": str(error)}
            if report.stopped_by == "interrupt":
                raise KeyboardInterrupt  # A trial that was cut short is no miss.
    return watcher.result


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for line in sys.stdin:
            print(json.dumps(run_trial(**json.loads(line))), flush=True)
