"""How many real bugs a campaign finds from an empty corpus, and how soon, beside single engines and baselines.

Time to bug is the search time at which the minimized finding was reported; loading is not part of it. Each trial
is appended to the results file, and trials that are there already are not run again.
"""

import argparse
import json
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from baselines import Loop
from known_bugs import Bug, Scorer, Seen, add_bug_option, scoring, select
from trials import CAMPAIGN_MODES, MODES, Trial, append_trial, other_findings, read_trials, table

from tokfuzz.campaign.planning import search_plan
from tokfuzz.campaign.settings import Settings, parse_duration
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Event, Found, Notice, Started
from tokfuzz.model.case import case_size
from tokfuzz.model.case_json import case_to_json
from tokfuzz.workflows.run import run_campaign

DEFAULT_SEEDS = 5
_INPUT_CHARACTERS = 400


def _record(seen: Seen, seconds: float, bug: str | None, **more: Any) -> dict[str, Any]:
    return {
        "bug": bug,
        "seconds": round(seconds, 2),
        "check": seen.check,
        "kind": seen.kind,
        "size": case_size(seen.case),
        "calls": len(seen.case),
        "input": json.dumps(case_to_json(seen.case, compact=True)["calls"])[:_INPUT_CHARACTERS],
        **more,
    }


def run_campaign_trial(trial: Trial, scorer: Scorer, folder: Path, workers: int | None) -> None:
    setup, stop = scorer.bugs[0].setup, threading.Event()
    launched = began = time.monotonic()

    def all_hit() -> bool:
        return not trial.full and set(trial.bugs) <= {finding["bug"] for finding in trial.findings}

    def listen(event: Event) -> None:
        nonlocal began
        if isinstance(event, Started):
            began = time.monotonic()
        elif isinstance(event, Notice) and event.level == "warning":
            trial.warnings.append(event.message.replace(str(Path.home()), "~")[:300])
        elif isinstance(event, Found):
            seconds, f = time.monotonic() - began, event.finding
            seen = Seen(f.case, f.check, f.kind, f.expected, f.actual)
            bug = scorer.bug_of(seen) if f.backend == scorer.backend else None
            trial.findings.append(
                _record(
                    seen, seconds, bug, id=f.id, title=f.title, found_by=f.found_by, seen_s=f.first_seen_s
                )
            )
            if all_hit():
                stop.set()

    settings = Settings(
        tokenizer=scorer.source,
        backends=[scorer.backend],
        reference=setup.reference,
        strict=setup.strict,
        time=trial.budget_s,
        seed=trial.seed,
        engines=() if trial.mode == "default" else [trial.mode],
        workers=workers,
        dir=folder,
    )
    # The shipped seeds and the everyday samples alone set off some of the bugs, so both are left out.
    with patch.multiple(search_plan, load_seeds=list, EVERYDAY_ROUNDS=0):
        report = run_campaign(settings, listen, stop)
    if stop.is_set() and not all_hit():
        raise KeyboardInterrupt  # The campaign took the signal, and a trial that was cut short is no miss.
    trial.seconds, trial.cases, trial.setup_s = report.seconds, report.cases, round(began - launched, 2)


def run_baseline_trial(trial: Trial, scorer: Scorer) -> None:
    loop = Loop(scorer, trial.budget_s)
    loop.run(trial.mode, trial.seed)
    trial.seconds, trial.cases, trial.mismatches = round(loop.seconds, 2), loop.cases, loop.mismatches
    trial.findings = [_record(seen, seconds, bug) for bug, (seconds, seen) in loop.hits.items()]


def _due(bugs: Sequence[Bug], done: Sequence[Trial], arguments: argparse.Namespace) -> list[Trial]:
    names = [bug.name for bug in bugs]
    wanted = [
        Trial(names, mode, seed, arguments.time, arguments.full)
        for mode in arguments.mode or ["default"]
        for seed in range(1, 1 + (arguments.seeds or (DEFAULT_SEEDS if mode == "default" else 1)))
    ]
    return [trial for trial in wanted if arguments.again or not any(covers(old, trial) for old in done)]


def covers(old: Trial, new: Trial) -> bool:
    same = (old.mode, old.seed, old.budget_s) == (new.mode, new.seed, new.budget_s)
    return same and set(new.bugs) <= set(old.bugs) and old.full >= new.full


def _run(trial: Trial, scorer: Scorer, arguments: argparse.Namespace) -> None:
    label = f"{'+'.join(trial.bugs)}-{trial.mode}-{trial.seed}"
    if trial.mode not in CAMPAIGN_MODES:
        run_baseline_trial(trial, scorer)
    else:
        with ExitStack() as stack:
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                folder = tempfile.mkdtemp(prefix=f"{label}-", dir=arguments.keep)
            else:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tokfuzz-trial-"))
            run_campaign_trial(trial, scorer, Path(folder), arguments.workers)
    append_trial(arguments.results, trial)
    times = ", ".join(f"{hit['seconds']} s" if (hit := trial.hit(bug)) else "missed" for bug in trial.bugs)
    print(f"{label}: {times}; {len(trial.findings)} finding(s), {trial.cases:,} cases", file=sys.stderr)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add_bug_option(parser)
    add("--mode", nargs="+", action="extend", choices=[*MODES, "all"], help="by default, `default`")
    add("--seeds", type=int, metavar="N", help="seeds 1 to N; by default 5, and 1 for the other modes")
    add("--time", type=parse_duration, default=60.0, help="the budget of a trial; by default 60s")
    add("--workers", type=int, help="by default, one for each core")
    add("--full", action="store_true", help="go on after the hit, to count duplicates")
    add("--again", action="store_true", help="rerun trials that have results; the table shows the latest")
    add("--keep", type=Path, metavar="DIR", help="keep the campaigns' folders here")
    add("--results", type=Path, default=Path("time_to_bug.jsonl"), metavar="FILE")
    add("--table", action="store_true", help="run nothing, and print the table")
    add("--others", action="store_true", help="also list the findings that are not their trial's bug")
    arguments = parser.parse_args()
    if "all" in (arguments.mode or ()):
        arguments.mode = MODES
    return arguments


def main() -> int:
    arguments, status = _arguments(), 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a server is stopped too.
    done = read_trials(arguments.results)
    for bugs in [] if arguments.table else select(arguments.bug).values():
        try:
            if due := _due(bugs, done, arguments):
                with scoring(bugs) as scorer:
                    for trial in due:
                        _run(trial, scorer, arguments)
        except TokfuzzError as error:
            print(f"{bugs[0].name}: not run: {error}", file=sys.stderr)
            status = 2
    trials = read_trials(arguments.results)
    print(table(trials))
    if arguments.others:
        print("\n" + other_findings(trials))
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TokfuzzError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("interrupted; the same command resumes")
