"""Finds which difference between two sets of files explains a finding, when a candidate has its own (`files=`).

The experiment makes one difference at a time on a copy of the files, and runs the finding's case on that copy.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.references import References, differ, is_answer, running_copy
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Finding
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.tokenizer.diff.compare import compare
from tokfuzz.tokenizer.diff.difference import CHAT_PARTS, Difference
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.reading import profile_of
from tokfuzz.tokenizer.files import Tokenizer

EXPERIMENT_SECONDS = 10.0
"""After this time, no further copy is loaded for one finding."""
_MAX_CITED = 3
_LONGEST_ITEM = 120
_SIDES = "A is the reference's files, and B the candidate's."
_comparisons: dict[tuple[Path, Path], tuple[Profile, Profile, list[Difference]]] = {}


class _Experiment(NamedTuple):
    """Copies of `start` are edited towards `goal`, which should turn the outcome `before` into `after`."""

    start: Profile
    goal: Profile
    before: Outcome
    after: Outcome
    set_up: Callable[[Backend], Backend]
    verb: str
    after_name: str


def with_file_causes(finding: Finding, judge: Judge) -> Finding:
    own = judge.bench.lineup.own_files
    a, b = (own.get(spec, judge.bench.tokenizer) for spec in (finding.reference, finding.backend))
    if finding.check != "reference" or finding.expected is None or a.folder == b.folder:
        return finding
    try:
        sentences = _causes(a, b, finding.case[-1], finding.expected, finding.actual, judge.host.backend)
    except TokfuzzError:
        sentences = ["The two sets of files could not be compared; `tokfuzz diff` says why."]
    return replace(finding, explanation=replace(finding.explanation, files=tuple(sentences)))


def _compared(a: Tokenizer, b: Tokenizer) -> tuple[Profile, Profile, list[Difference]]:
    """The result is kept, since all of a candidate's findings need it. Profiles are large, so only one is."""
    key = (a.folder, b.folder)
    if key not in _comparisons:
        _comparisons.clear()
        profiles = profile_of(a), profile_of(b)
        _comparisons[key] = (*profiles, compare(*profiles).differences)
    return _comparisons[key]


def _causes(
    files_a: Tokenizer, files_b: Tokenizer, call: Call, expected: Outcome, actual: Outcome, candidate: Backend
) -> list[str]:
    a, b, differences = _compared(files_a, files_b)
    if not differences:
        return ["No difference was found between the two sets of files."]
    deadline = time.monotonic() + EXPERIMENT_SECONDS
    # Undoing a difference in the candidate's own library also covers settings that only that library reads.
    experiments = [_Experiment(a, b, expected, actual, registry.as_reference, "Making", "actual")]
    if not b.is_translated and not candidate.fixed_tokenizer:
        experiments.insert(0, _Experiment(b, a, actual, expected, lambda _: candidate, "Undoing", "expected"))
    for experiment in experiments:
        if sentences := _cite(experiment, differences, call, deadline):
            return sentences
    with closing(References(files_b)) as references:
        if _same(references.run([call])[0], expected):
            return ["The files differ, but the reference gives the expected result on both."]
    return ["No experiment tied it to one difference between the files; `tokfuzz diff` lists them."]


def _cite(
    experiment: _Experiment, differences: Sequence[Difference], call: Call, deadline: float
) -> list[str]:
    start, goal, before, after, set_up, verb, after_name = experiment

    def outcome_on(profile: Profile) -> Outcome:
        with running_copy(profile, start, set_up) as references:
            return references.run([call])[0]

    # A copy that behaves otherwise before any edit would blame every difference.
    if time.monotonic() > deadline or not _same(outcome_on(start), before):
        return []
    involved: list[Difference] = []
    for difference in _likeliest_first(differences, call):
        if difference.edit is None or time.monotonic() > deadline:
            continue
        outcome = outcome_on(difference.edit(start, goal))
        if _same(outcome, after):
            return [
                *_lines(difference),
                f"{verb} this one difference gives the {after_name} result. {_SIDES}",
            ]
        if differ(outcome, before):
            involved.append(difference)
    lines = [line for difference in involved[:_MAX_CITED] for line in _lines(difference)]
    return lines and [
        *lines,
        f"{verb} any one of these changes the result, but none explains all of it. {_SIDES}",
    ]


def _likeliest_first(differences: Sequence[Difference], call: Call) -> list[Difference]:
    """Each experiment loads a tokenizer, so those differences go first that concern the call's own text."""
    written = repr(call)

    def remoteness(difference: Difference) -> tuple[bool, bool]:
        is_chat = difference.part in CHAT_PARTS
        is_held = any(repr(text)[1:-1] in written for text in difference.focus)
        return is_chat != call.operation.uses_template, bool(difference.focus) and not is_held

    return sorted(differences, key=remoteness)


def _same(outcome: Outcome, wanted: Outcome) -> bool:
    if isinstance(outcome, Failure) and isinstance(wanted, Failure):
        return outcome.kind == wanted.kind and is_answer(outcome)
    return outcome == wanted


def _lines(difference: Difference) -> list[str]:
    """The items are shown only if they are few and short."""
    items = [item.line for item in difference.items if difference.count <= 2]
    return [difference.title, *(line for line in items if len(line) <= _LONGEST_ITEM)]
