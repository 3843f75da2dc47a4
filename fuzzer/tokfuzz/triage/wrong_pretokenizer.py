"""Adds to a finding on a GGUF whether its `tokenizer.ggml.pre` is the cause."""

from collections.abc import Iterable
from dataclasses import replace

from tokfuzz.backends.other_pretokenizers import PreTrial, try_other_pres
from tokfuzz.compare.judge import Judge
from tokfuzz.errors import LoadError
from tokfuzz.model.finding import Finding
from tokfuzz.model.text import expression

_NAMES_SHOWN = 4
_BLAME = "; tokenizer.ggml.pre is "


def with_pre_tried(finding: Finding, judge: Judge) -> Finding:
    """The GGUF may be on either side: the backend's own file, or the tokenizer under test."""
    call, oracle, lineup = finding.case[-1], judge.oracle(finding.case[-1]), judge.bench.lineup
    if (finding.check, finding.kind) != ("reference", "ids") or not call.operation.plain_encode:
        return finding
    assert oracle and finding.expected is not None
    sides = ((judge.host, finding.actual), (oracle, finding.expected))
    if judge.host.backend.adapter == oracle.backend.adapter and not lineup.own_files:
        return finding  # Both sides read one file, so the file is not the cause.
    for (host, ids), (other, wanted) in (sides, sides[::-1]):
        tokenizer = lineup.own_files.get(host.backend.spec, lineup.tokenizer)
        try:
            trial = try_other_pres(host.backend, tokenizer, call, ids, wanted, other.run)
        except LoadError:
            continue
        if trial:
            symptom = f"{finding.explanation.symptom} {_sentence(trial)}".strip()
            explanation = replace(finding.explanation, symptom=symptom)
            return replace(finding, title=finding.title + _hint(trial), explanation=explanation)
    return finding


def mended_by_same_pre(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """A known finding that the same change of `pre` was shown to mend, and that is at least as harmful."""
    _, blamed, change = new.title.rpartition(_BLAME)
    if not blamed:
        return None
    alike = (old for old in known if old.backend == new.backend and old.title.endswith(blamed + change))
    harm = new.explanation.harm.rank
    return next((old for old in alike if old.status != "pinned" and old.explanation.harm.rank <= harm), None)


def _own(trial: PreTrial) -> str:
    return expression(trial.own, limit=40) if trial.own else "missing"


def _hint(trial: PreTrial) -> str:
    """A name that mends one case may only avoid a bug of llama.cpp. The title blames it if samples gain too."""
    if trial.best_samples <= trial.own_samples:
        return ""
    return f'{_BLAME}{_own(trial)}, and "{trial.agreeing[0]}" agrees'


def _sentence(trial: PreTrial) -> str:
    start = f"The GGUF's tokenizer.ggml.pre is {_own(trial)}."
    if not trial.was_run:
        return f"{start} No other was tried on this case."
    if not trial.agreeing:
        return f"{start} No other that was tried mends this case without breaking ordinary text."
    names = " or ".join(f'"{name}"' for name in trial.agreeing[:_NAMES_SHOWN])
    return (
        f"{start} With {names} this case agrees, and so do {trial.best_samples} of {trial.samples} "
        f"ordinary texts, against {trial.own_samples} now."
    )
