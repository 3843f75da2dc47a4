"""Scores tokfuzz on faulty tokenizers that were made by machine.

Each trial is a campaign from an empty corpus. It ends at the first finding against the mutant, which is timed from
the start of the search. Trials are appended to the results file, and those that are there are not run again.
"""

import argparse
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from random import Random

from baselines import BASELINES
from trials import MODES, Trial, append_trial, read_trials

from tokfuzz.campaign.settings import parse_duration
from tokfuzz.errors import TokfuzzError

from . import tables
from .catalogue import ALONE, CONTROL, HALVES, SEED, SOURCE, Mutant, arguments_for_no_change, mutants_of
from .draws import KINDS
from .runner import Runner
from .rust_sources import RELEASE, source_mutants
from .vocabularies import folder_of


def parse(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    many = {"nargs": "+", "action": "extend", "default": []}
    add("--half", choices=HALVES, default=HALVES[0], help="`unseen` is only for the final score")
    add(
        "--kind",
        **many,
        choices=[*KINDS, CONTROL, SOURCE],
        metavar="KIND",
        help=", ".join([*KINDS, CONTROL, SOURCE]),
    )
    add("--mutant", **many, metavar="NAME")
    add("--sample", type=int, metavar="N", help="a seeded sample; a larger one holds every smaller one")
    add("--draw", type=int, default=SEED, metavar="SEED", help="draw another set of mutants")
    add("--mode", **many, choices=MODES, help="a default campaign, one engine alone, or a baseline")
    add("--family", **many, help="search only these input families")
    add("--program", type=Path, metavar="TOKFUZZ", help="the `tokfuzz` in another virtual environment")
    add("--label", default="", help="gives these trials a column of their own, such as a commit's")
    add("--cheap", action="store_true", help="count CPU seconds until the first divergence, without triage")
    add("--time", type=parse_duration, help="the budget of a trial; by default 60s, or 5s with --cheap")
    add("--seeds", type=int, default=1, metavar="N", help="campaigns with the seeds 1 to N")
    add("--workers", type=int, help="by default, one for each core, or 1 with --cheap")
    add("--again", action="store_true", help="rerun trials that have results; the table shows the latest")
    add("--results", type=Path, default=Path("mutants.jsonl"), metavar="FILE")
    add("--table", action="store_true", help="run nothing, and print the table")
    add("--misses", action="store_true", help="also describe the mutants that were missed")
    add("--list", action="store_true", help="run nothing, and describe the mutants")
    add("--write", type=Path, metavar="DIR", help="run nothing, and write the backend files there")
    add("--verify", action="store_true", help="run nothing, and construct a witness for each mutant")
    arguments = parser.parse_args(argv)
    if arguments.verify and any(name.startswith(SOURCE) for name in (*arguments.kind, *arguments.mutant)):
        parser.error("no witness can be constructed for a source mutant")
    arguments.mode = arguments.mode or ["default"]
    if arguments.cheap and arguments.program:
        parser.error("--cheap works only with this checkout's tokfuzz")
    if (arguments.cheap or arguments.program) and BASELINES.keys() & arguments.mode:
        parser.error("a baseline takes neither --cheap nor --program")
    return arguments


def select(arguments: argparse.Namespace) -> list[Mutant]:
    mutants = mutants_of(arguments.draw)
    if any(name.startswith(SOURCE) for name in (*arguments.kind, *arguments.mutant)):
        mutants += source_mutants(arguments.draw)
    mutants = [mutant for mutant in mutants if mutant.half == arguments.half]
    if unknown := set(arguments.mutant) - {mutant.name for mutant in mutants}:
        raise TokfuzzError(f"the {arguments.half} half has no mutant {min(unknown)}; --list names them")
    if arguments.mutant or arguments.kind:
        mutants = [m for m in mutants if m.name in arguments.mutant or m.kind in arguments.kind]
    else:
        mutants = [mutant for mutant in mutants if mutant.kind not in ALONE]
    sample = _shuffled(mutants)[: arguments.sample]
    return [mutant for mutant in mutants if mutant in sample]


def _shuffled(mutants: Sequence[Mutant]) -> list[Mutant]:
    """Trials run in this order too, so a run that is interrupted has scored a fair sample."""
    return sorted(mutants, key=lambda mutant: Random(mutant.name).random())


def _run_trials(mutants: Sequence[Mutant], arguments: argparse.Namespace) -> int:
    cheap, status = arguments.cheap, 0
    budget = arguments.time or (5.0 if cheap else 60.0)
    label = arguments.label or ("other" if arguments.program else "")
    done = {(t.bugs[0], t.mode, t.seed, t.budget_s) for t in read_trials(arguments.results)}
    workers = arguments.workers or (1 if cheap else None)
    runner = Runner(arguments.program, cheap=cheap, workers=workers, families=arguments.family)
    with closing(runner), tempfile.TemporaryDirectory() as folder:
        for seed, mutant, searcher in product(
            range(1, arguments.seeds + 1), _shuffled(mutants), arguments.mode
        ):
            mode = " ".join(filter(None, [searcher, *arguments.family, "cheap" * cheap, label]))
            if (mutant.name, mode, seed, budget) in done and not arguments.again:
                continue
            trial = Trial([mutant.name], mode, seed, budget, False)
            more = {"reference": RELEASE, "may_hang": True} if mutant.kind == SOURCE else {}
            try:
                backend = str(mutant.write_backend(Path(folder)))
                trial = runner.run(trial, searcher, folder_of(mutant.vocabulary), backend, **more)
            except TokfuzzError as error:
                print(f"{mutant.name}: not run: {error}", file=sys.stderr)
                status = 2
                continue
            append_trial(arguments.results, trial)
            print(progress_line(trial), file=sys.stderr)
    return status


def progress_line(trial: Trial) -> str:
    hit = trial.hit(trial.bugs[0])
    outcome = f"{hit['seconds']} s, by {hit['found_by']}" if hit else "missed"
    return f"{trial.bugs[0]}, {trial.mode}: {outcome}; {trial.cases:,} cases"


def _print_tables(mutants: Sequence[Mutant], left_out: int, arguments: argparse.Namespace) -> None:
    kinds = {mutant.name: mutant.kind for mutant in mutants}
    columns = tables.columns_of(read_trials(arguments.results), kinds)
    print(tables.score_table(columns, kinds))
    print(f"{len(mutants)} mutants are scored, and {left_out} more are left out because they change nothing.")
    print(*tables.engine_lines(columns), sep="\n")
    for (mode, budget), column in columns.items() if arguments.misses else ():
        missed = column.keys() - tables.found_in(column)
        print(f"\nMissed by {mode} ({budget:g} s):")
        print(*(f"- {m.name}  {m.description}" for m in mutants if m.name in missed), sep="\n")


def _run(arguments: argparse.Namespace) -> int:
    mutants, left_out = select(arguments), arguments_for_no_change()
    if arguments.verify:
        from .witnesses import verify

        return 0 if verify(mutants, left_out) else 1
    if arguments.write:
        arguments.write.mkdir(parents=True, exist_ok=True)
        for mutant in mutants:
            print(
                "tokfuzz run",
                folder_of(mutant.vocabulary),
                "-b",
                mutant.write_backend(arguments.write.absolute()),
            )
        return 0
    if arguments.list:
        for mutant in mutants:
            print(mutant.name, mutant.description, *["(left out)"] * (mutant.name in left_out), sep="  ")
        return 0
    scored = [mutant for mutant in mutants if mutant.name not in left_out]
    status = 0 if arguments.table else _run_trials(scored, arguments)
    _print_tables(scored, len(mutants) - len(scored), arguments)
    return status


def main() -> int | str:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(parse())
    except TokfuzzError as error:
        return str(error)
    except KeyboardInterrupt:
        return "interrupted; the same command resumes"
