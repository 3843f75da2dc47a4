"""Runs one trial: a campaign of some installation of tokfuzz, or a baseline, against one backend."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from baselines import BASELINES, Loop
from trials import Trial

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.load import load_tokenizer

from . import campaign


class Runner:
    """One process runs all campaigns, so that tokfuzz is imported once."""

    def __init__(self, program: Path | None = None, *, cheap: bool = False, **settings) -> None:
        self._python = program.absolute().with_name("python") if program else Path(sys.executable)
        if not self._python.exists():
            raise TokfuzzError(f"{program} is not in a virtual environment: there is no {self._python}")
        self._settings = settings | {"cheap": cheap}
        self._process: subprocess.Popen | None = None

    def run(self, trial: Trial, searcher: str, tokenizer: Path, backend: str, **more) -> Trial:
        """`searcher` is "default", an engine or a baseline. `more` may give `reference` and `may_hang`."""
        if searcher in BASELINES:
            result = _run_baseline(trial, searcher, tokenizer, backend, **more)
        else:
            engines = [] if searcher == "default" else [searcher]
            request = {"tokenizer": str(tokenizer), "backend": backend, "engines": engines, **more}
            result = self._ask(request | {"budget": trial.budget_s, "seed": trial.seed} | self._settings)
        result["findings"] = [finding | {"bug": trial.bugs[0]} for finding in result["findings"]]
        return replace(trial, **result)

    def _ask(self, request: dict) -> dict:
        if self._process is None:
            command = [self._python, "-P", campaign.__file__]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            self.close()
            raise TokfuzzError("the campaign ended without a result")
        if "error" in (result := json.loads(line)):
            raise TokfuzzError(result["error"])
        return result

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.terminate()
            process.communicate()


def _run_baseline(
    trial: Trial,
    baseline: str,
    tokenizer: Path,
    backend: str,
    reference: str | None = None,
    may_hang: bool = False,
) -> dict:
    bug = SimpleNamespace(
        name=trial.bugs[0],
        shape=lambda seen: campaign.is_planted(seen.check, seen.kind, seen.expected, may_hang),
    )
    with Bench(make_lineup(load_tokenizer(str(tokenizer)), [backend], reference)) as bench:
        if bench.problems:
            raise TokfuzzError("; ".join(bench.problems.values()))
        scorer = SimpleNamespace(bench=bench, backend=backend, bugs=[bug], is_bug=lambda bug, seen: True)
        loop = Loop(scorer, trial.budget_s)
        loop.run(baseline, trial.seed)
        hits = [
            {"seconds": round(at, 2), "found_by": baseline, "title": seen.kind}
            for at, seen in loop.hits.values()
        ]
        return {"seconds": round(loop.seconds, 2), "cases": loop.cases, "findings": hits}
