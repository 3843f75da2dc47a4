"""The results file of the time-to-bug benchmark, one trial a line, and the tables made from it."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from known_bugs import BUGS

from tokfuzz.campaign.settings import ENGINES
from tokfuzz.errors import TokfuzzError

VERSION = 1
CAMPAIGN_MODES = ("default", *ENGINES)
MODES = (*CAMPAIGN_MODES, "plain-hypothesis", "plain-atheris", "enumeration")


@dataclass
class Trial:
    bugs: list[str]
    mode: str
    seed: int
    budget_s: float
    full: bool
    """True if the trial used its whole budget, and did not stop once it had hit its bugs."""
    seconds: float = 0.0
    setup_s: float = 0.0
    cases: int = 0
    findings: list[dict[str, Any]] = field(default_factory=list)
    """The findings in the order reported. In each, `bug` names the known bug that it is, or is None."""
    mismatches: int = 0
    """Counted for a baseline only, since a baseline records just its hits of known bugs as findings."""
    warnings: list[str] = field(default_factory=list)

    def hit(self, bug: str) -> dict[str, Any] | None:
        """A finding that is reported after the budget, while triage winds down, is a miss."""
        return next((f for f in self.findings if f["bug"] == bug and f["seconds"] <= self.budget_s), None)


def append_trial(path: Path, trial: Trial) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps({"version": VERSION, **asdict(trial)}) + "\n")


def read_trials(path: Path) -> list[Trial]:
    trials = []
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            data = json.loads(line)
            if data.pop("version") != VERSION:
                raise ValueError
            trials.append(Trial(**data))
        except (ValueError, TypeError, KeyError, AttributeError):
            raise TokfuzzError(f"{path}, line {number}: not a trial of version {VERSION}") from None
    return trials


def latest(trials: Iterable[Trial], bug: str, mode: str) -> list[Trial]:
    """The last trial of each seed, so that a rerun replaces the earlier one."""
    return list({t.seed: t for t in trials if t.mode == mode and bug in t.bugs}.values())


def hits_of(trials: Iterable[Trial], bug: str) -> list[dict[str, Any]]:
    return [hit for trial in trials if (hit := trial.hit(bug))]


def median_time(trials: Sequence[Trial], bug: str) -> float:
    """A miss counts as infinitely long."""
    return float(median(hit["seconds"] if (hit := t.hit(bug)) else float("inf") for t in trials))


def _seconds(value: float) -> str:
    return "missed" if value == float("inf") else f"{value:.1f} s"


def _per_cause(trials: Sequence[Trial], bug: str) -> list[int]:
    """Only trials that went on after the hit could have listed a bug twice."""
    counts = {
        t.seed: sum(f["bug"] == bug for f in t.findings)
        for t in trials
        if t.full and t.mode == "default" and bug in t.bugs
    }
    return [count for count in counts.values() if count]


def _row(trials: Sequence[Trial], bug: str, others: Sequence[str]) -> list[str]:
    own = latest(trials, bug, "default")
    hits, counts = hits_of(own, bug), _per_cause(trials, bug)
    return [
        bug,
        f"{len(hits)}/{len(own)}" if own else "",
        _seconds(median_time(own, bug)) if own else "",
        f"{median(hit['size'] for hit in hits):,.0f}" if hits else "",
        f"{sum(counts) / len(counts):.1f}" if counts else "",
        *(_seconds(median_time(some, bug)) if (some := latest(trials, bug, m)) else "" for m in others),
    ]


def _totals(trials: Sequence[Trial], others: Sequence[str]) -> list[str]:
    runs = {
        mode: {b.name: own for b in BUGS if not b.extra and (own := latest(trials, b.name, mode))}
        for mode in ("default", *others)
    }
    found = [
        f"{sum(5 * len(hits_of(own, bug)) >= 4 * len(own) for bug, own in by_bug.items())} of {len(by_bug)}"
        for by_bug in runs.values()
    ]
    times = [median_time(own, bug) for bug, own in runs["default"].items()]
    counts = [count for bug in runs["default"] for count in _per_cause(trials, bug)]
    per_cause = f"{sum(counts) / len(counts):.2f}" if counts else ""
    return ["**All**", found[0], _seconds(median(times)) if times else "", "", per_cause, *found[1:]]


def table(trials: Sequence[Trial]) -> str:
    others = [mode for mode in MODES[1:] if any(t.mode == mode for t in trials)]

    def budget(mode: str) -> str:
        return "/".join(f"{s:g}" for s in sorted({t.budget_s for t in trials if t.mode == mode})) or "0"

    head = ["Bug", f"Trials ({budget('default')} s)", "Median time", "Minimized size", "Findings per cause"]
    head += [f"{mode}{' alone' if mode in ENGINES else ''} ({budget(mode)} s)" for mode in others]
    shown = [bug for bug in BUGS if any(bug.name in t.bugs for t in trials)]
    rows = [
        head,
        ["---", *["---:"] * (len(head) - 1)],
        *(_row(trials, bug.name, others) for bug in shown if not bug.extra),
        _totals(trials, others),
        *(_row(trials, bug.name, others) for bug in shown if bug.extra),
    ]
    note = (
        "The totals count a bug that at least 4 in 5 of its trials found. Medians count a miss as infinitely "
        "long. Sizes are bytes, or ids. Findings per cause come from trials run with --full."
    )
    return "\n".join("| " + " | ".join(row) + " |" for row in rows) + "\n\n" + note


def other_findings(trials: Sequence[Trial]) -> str:
    """Findings that are not the bug of their trial: other bugs, duplicates or false alarms, to be judged."""
    counts: Counter[tuple[str, str]] = Counter()
    examples = {}
    for trial in trials:
        for finding in trial.findings:
            if finding["bug"] is None:
                key = ("+".join(trial.bugs), finding["title"])
                counts[key] += 1
                examples[key] = finding["input"]
    return "\n".join(
        f"- {bugs}, {count}x: {ascii(title)[1:-1]}: {examples[bugs, title][:120]}"
        for (bugs, title), count in sorted(counts.items())
    )
