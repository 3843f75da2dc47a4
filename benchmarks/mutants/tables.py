"""The tables of the mutation benchmark. Each column is one mode: a way of searching, with its budget."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from statistics import median

from trials import Trial

from tokfuzz.campaign.settings import ENGINES

Column = dict[str, list[Trial]]
"""The latest trial of each seed, by the mutant's name."""


def columns_of(trials: Sequence[Trial], names: Mapping[str, object]) -> dict[tuple[str, float], Column]:
    latest = {(t.mode, t.budget_s, t.bugs[0], t.seed): t for t in trials if t.bugs[0] in names}
    columns: dict[tuple[str, float], Column] = {}
    for (mode, budget, name, _), trial in latest.items():
        columns.setdefault((mode, budget), {}).setdefault(name, []).append(trial)
    return columns


def _seconds(trial: Trial) -> float:
    return hit["seconds"] if (hit := trial.hit(trial.bugs[0])) else inf


def found_in(column: Column) -> set[str]:
    return {name for name, trials in column.items() if min(map(_seconds, trials)) < inf}


def _cell(trials: Sequence[Trial]) -> str:
    if not trials:
        return ""
    found, middle = sum(_seconds(trial) < inf for trial in trials), median(map(_seconds, trials))
    return f"{found}/{len(trials)} ({found / len(trials):.0%}), " + (
        "missed" if middle == inf else f"{middle:.1f} s"
    )


def score_table(columns: Mapping[tuple[str, float], Column], kinds: Mapping[str, str]) -> str:
    """`kinds` gives the kind of each mutant by its name."""

    def row(label: str, names: Sequence[str]) -> list[str]:
        return [
            label,
            *(_cell([t for name in names for t in each.get(name, ())]) for each in columns.values()),
        ]

    rows = [
        ["Kind", *(f"{mode} ({budget:g} s)" for mode, budget in columns)],
        ["---", *["---:"] * len(columns)],
    ]
    for kind in dict.fromkeys(kinds.values()):
        rows.append(row(kind, [name for name in kinds if kinds[name] == kind]))
    rows.append(row("**All**", list(kinds)))
    note = "Each cell gives the trials that found their mutant, and the median time. A miss counts as infinitely long."
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows if any(cells[1:])) + "\n\n" + note


def engine_lines(columns: Mapping[tuple[str, float], Column]) -> list[str]:
    """Which engine was first in each mode, and which mutants only one engine finds alone in the same time."""
    lines = []
    for (mode, budget), column in columns.items():
        searcher, _, rest = mode.partition(" ")
        if searcher == "default" and found_in(column):
            hits = [hit for name, trials in column.items() for t in trials if (hit := t.hit(name))]
            firsts = Counter(hit["found_by"].partition("/")[0] for hit in hits).most_common()
            lines.append(
                f"First to find, in {mode} ({budget:g} s): " + ", ".join(f"{by} {n}" for by, n in firsts)
            )
        rivals = [
            columns.get((f"{engine} {rest}".strip(), budget)) for engine in ENGINES if engine != searcher
        ]
        if searcher in ENGINES and all(rivals):
            tried = set(column).intersection(*rivals)
            only = sorted((found_in(column) & tried).difference(*map(found_in, rivals)))
            lines.append(f"Only {mode} ({budget:g} s) finds {len(only)} of {len(tried)}: {', '.join(only)}")
    return lines
