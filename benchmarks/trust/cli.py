"""The benchmark's command line: picks trials, runs those that have no result, and prints the tables."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .catalogue import PAIR_KINDS, STACK, TRIALS
from .planting import Trial
from .program import DEFAULT_PROGRAM, ProgramError
from .protocol import Settings, TrialRun
from .results import append_record, progress_line, read_records, tables
from .sources import vocabulary_of
from .verify import problems

DEFAULT_RESULTS = Path(__file__).resolve().parents[2] / ".cache" / "trust.jsonl"
ALL_PAIRS = "pairs"
SETTING_FLAGS = {
    "seed": (int, "the pin campaign's and a stack's seed; green and red take the next two"),
    "pin_time": (float, "seconds for the campaign whose findings are pinned"),
    "green_time": (float, "seconds for the campaign that must pass"),
    "red_time": (float, "most seconds for the campaign that must fail, and for a second try at pinning"),
    "stack_time": (float, "seconds for a stack"),
    "workers": (int, "workers in a pair's campaigns"),
    "stack_workers": (int, "workers in a stack's campaign"),
}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Scores tokfuzz's pins and findings on planted bugs.")
    add = parser.add_argument
    add("--program", default=str(DEFAULT_PROGRAM), help="the tokfuzz to score; by default this environment's")
    add("--results", type=Path, default=DEFAULT_RESULTS, help="the JSON Lines file that gets the records")
    add("--only", nargs="+", metavar="NAME", help="these trials, such as dropped-1 or stack-3")
    add("--kind", nargs="+", choices=[*PAIR_KINDS, ALL_PAIRS, STACK], help="the trials of these kinds")
    add("--again", action="store_true", help="also run the trials that have a result")
    add("--keep", type=Path, metavar="DIR", help="keep each trial's folders and output here")
    add("--jobs", type=int, default=2, help="pairs at a time; stacks always run alone (default: 2)")
    add("--verify", action="store_true", help="check the witnesses, and run no campaign")
    add("--table", action="store_true", help="print the tables, and run nothing")
    for name, (kind, about) in SETTING_FLAGS.items():
        default = getattr(Settings, name)
        add(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"{about} (default: {default})")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.only or () if name not in TRIALS]:
        parser.error(f"no such trial: {', '.join(unknown)}")
    if ALL_PAIRS in (options.kind or ()):
        options.kind += PAIR_KINDS
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not (program := shutil.which(options.program)):
        parser.error(f"cannot run {options.program}")
    options.program = Path(program).absolute()
    return options


def verify(trials: Sequence[Trial], program: Path) -> int:
    found = [
        f"{trial.name}: {problem}"
        for trial in trials
        for problem in problems(trial, vocabulary_of(trial.tokenizer, program))
    ]
    print(*found, f"{len(trials)} trials checked, {len(found)} problems", sep="\n")
    return 1 if found else 0


def run_trial(trial: Trial, options: argparse.Namespace) -> dict:
    settings = Settings(**{name: getattr(options, name) for name in SETTING_FLAGS})
    if options.keep:
        folder = options.keep.absolute() / trial.name
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        return TrialRun(trial, folder, settings, options.program).record()
    with tempfile.TemporaryDirectory(prefix="trust-") as name:
        return TrialRun(trial, Path(name), settings, options.program).record()


def run_trials(trials: Sequence[Trial], jobs: int, options: argparse.Namespace) -> int:
    """Gives the number of trials that broke. They get no record, so the next run tries them again."""
    broken = 0
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(run_trial, trial, options): trial for trial in trials}
        for future in as_completed(running):
            try:
                record = future.result()
            except (ProgramError, subprocess.TimeoutExpired) as error:
                broken += 1
                print(f"{running[future].name}: no result: {error}", file=sys.stderr)
            else:
                append_record(options.results, record)
                print(progress_line(record), file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    return broken


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    trials = [
        trial
        for trial in TRIALS.values()
        if (not options.only or trial.name in options.only)
        and (not options.kind or trial.kind in options.kind)
    ]
    if not trials:
        print("No trial matches both --only and --kind.", file=sys.stderr)
        return 2
    if options.verify:
        return verify(trials, options.program)
    broken = 0
    if not options.table:
        finished = {} if options.again else read_records(options.results)
        waiting = [trial for trial in trials if trial.name not in finished]
        broken += run_trials([trial for trial in waiting if trial.kind != STACK], options.jobs, options)
        broken += run_trials([trial for trial in waiting if trial.kind == STACK], 1, options)
    records = read_records(options.results)
    print(tables([records[trial.name] for trial in trials if trial.name in records]))
    return 2 if broken else 0
