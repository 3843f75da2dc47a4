"""Gathers the evidence that a finding carries: every backend's outcomes, versions and token texts."""

import hashlib
from dataclasses import replace

from tokfuzz.backends.process import usable_cpus
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import main_operation
from tokfuzz.compare.verdict import baseline
from tokfuzz.model.case import Case
from tokfuzz.model.case_json import case_key
from tokfuzz.model.difference import difference
from tokfuzz.model.finding import Divergence, Finding
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Outcome
from tokfuzz.model.payloads import IDS
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import DEADLY, Verdict
from tokfuzz.triage.explain import explain, title, votes
from tokfuzz.triage.generalize.generalization import Generalization
from tokfuzz.triage.symptom import id_lists
from tokfuzz.triage.wrong_pretokenizer import with_pre_tried

_TOKENS_AROUND = 64
_MAX_VOTING_CALLS = 16


def finding_id(finding: Finding) -> str:
    """A full hash. The store shortens it to a prefix that no other finding has."""
    setting = [finding.mutation.topic] if finding.mutation else []
    fields = [finding.backend, finding.tokenizer.digest, finding.kind, case_key(finding.case), *setting]
    return hashlib.sha256("\0".join(fields).encode(errors="replace")).hexdigest()


def bare_finding(judge: Judge, divergence: Divergence, case: Case, verdict: Verdict) -> Finding:
    """A finding without its title, cause and evidence."""
    ref, oracle = judge.bench.tokenizer.ref, judge.oracle(case[-1]) or judge.host
    finding = Finding(
        id="",
        backend=judge.spec,
        library=judge.host.backend.library,
        reference=oracle.backend.spec,
        check=judge.check,
        kind=verdict.kind,
        title="",
        tokenizer=ref,
        case=case,
        original=divergence.original or divergence.case,
        expected=verdict.expected,
        actual=verdict.actual,
        mutation=divergence.mutation,
        confirmed_cold=judge.host.backend.restartable,
        private=divergence.private,
        strict=judge.bench.lineup.strict,
        found_by=divergence.found_by,
        first_seen_s=round(divergence.seen_s, 2),
    )
    return replace(finding, id=finding_id(finding))


def completed(finding: Finding, name: str, found: Generalization, judge: Judge, verdict: Verdict) -> Finding:
    """Adds the title, the explanation and the evidence. `name` stands for the backend in the title."""
    heading = title(name, finding.case[-1], verdict, found, finding.mutation)
    explanation = explain(finding.case, verdict, found, judge.bench.tokens)
    finding = with_pre_tried(replace(finding, title=heading, explanation=explanation), judge)
    return with_evidence(finding, judge, verdict)


def with_evidence(finding: Finding, judge: Judge, verdict: Verdict) -> Finding:
    bench, case = judge.bench, finding.case
    outcomes: dict[str, tuple[Outcome, ...]] = {}
    if verdict.kind != "slow" and len(case) <= _MAX_VOTING_CALLS:
        for spec, host in bench.hosts().items():
            is_chat_only = OPERATIONS[main_operation(host.backend)].uses_template
            if is_chat_only and not case[-1].operation.uses_template:
                continue
            calls = [baseline(c) if spec == finding.reference != judge.spec else c for c in case]
            if spec == judge.spec and (len(case) == 1 or verdict.kind in DEADLY):
                outcomes[spec] = (*host.run(calls[:-1]), verdict.actual)
            else:
                outcomes[spec] = tuple(host.run(calls))
        outcomes[judge.spec] = (*outcomes[judge.spec][:-1], verdict.actual)
    last = {spec: given[-1] for spec, given in outcomes.items()}
    return replace(
        finding,
        expected=verdict.expected,
        actual=verdict.actual,
        outcomes=outcomes,
        versions={spec: host.version for spec, host in bench.hosts().items()},
        tokens={token: bench.tokens.text_of(token) for token in _shown_ids(case, verdict, len(bench.tokens))},
        explanation=replace(finding.explanation, votes=votes(last, judge.spec, finding.reference, verdict)),
        cpus=usable_cpus(),
    )


def _shown_ids(case: Case, verdict: Verdict, size: int) -> list[int]:
    call = case[-1]
    ids = call.ids[:_TOKENS_AROUND] if call.holds(IDS) else []
    if lists := id_lists(call, verdict):
        index = difference(*lists).start
        ids = [t for side in lists for t in side[max(0, index - _TOKENS_AROUND) : index + _TOKENS_AROUND]]
    elif call.gives_ids:
        for outcome in (verdict.expected, verdict.actual):
            ids = ids + unpack(outcome)[:_TOKENS_AROUND] if isinstance(outcome, bytes) else ids
    return sorted(token for token in set(ids) if token < size)
