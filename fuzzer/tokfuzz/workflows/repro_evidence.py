"""Prepares a finding for a stranger: confirms it at its pinned releases, on the smallest tokenizer."""

import time
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.cache import Progress, silent
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import Lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case
from tokfuzz.model.display import case_source
from tokfuzz.model.finding import Explanation, Finding, kind_family
from tokfuzz.model.verdict import Verdict
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.load import reload_tokenizer
from tokfuzz.tokenizer.shrink.search import shrink_tokenizer, shrink_with_case
from tokfuzz.triage.confirm import FLAKY_TRIES, HANG_MARGIN
from tokfuzz.triage.replay import replay
from tokfuzz.triage.symptom import message_of, symptom
from tokfuzz.workflows.replay import Consent, bench_for

SHRINK_SECONDS = 20.0
# These read no shrunk tokenizer, or exist only inside tokfuzz.
_STAND_INS = {"kimi": "tiktoken", "mistral-common": "tokenizers", "sentencepiece": "tokenizers"}
_HARMLESS: Case = (Call("encode", "a"),)


def pinned_specs(finding: Finding, consent: Consent) -> tuple[str, str | None]:
    """The backend and reference at the finding's releases, unless the user names another of the backend."""

    def pinned(spec: str) -> str:
        return registry.pinned_spec(spec, finding.versions.get(spec, ""))

    reference = consent.respelled(pinned(finding.reference)) if finding.check == "reference" else None
    named = [spec for spec in consent.named if spec not in (finding.reference, reference) or not reference]
    implementation = registry.implementation_of(finding.backend)
    own = [spec for spec in named if registry.library_of(spec) == finding.library]
    own += [spec for spec in named if registry.implementation_of(spec) == implementation]
    # A repro calls a user's file by its bare name, and the user may have moved it since.
    moved = [spec for spec in named if spec.endswith(".py") and Path(spec).name == Path(implementation).name]
    if named and not own + moved:
        raise TokfuzzError(f"the finding is about {finding.library}, so -b cannot name {named[0]}")
    return (own + moved or [pinned(finding.backend)])[0], reference


def prepare(
    finding: Finding,
    consent: Consent,
    folder: Path,
    progress: Progress = silent,
    seconds: float = SHRINK_SECONDS,
) -> Evidence:
    """The shrunk tokenizer's files go into `folder`."""
    spec, reference = pinned_specs(finding, consent)
    with bench_for(finding, spec, consent, progress, reference) as bench:
        replayed = replay(bench, finding, spec)
        if replayed.result == "agrees":
            raise TokfuzzError(f"{finding.id} does not reproduce on {spec}, so there is no repro to write")
        if replayed.result == "not tested":
            problems = "; ".join(f"{name} {why}" for name, why in bench.problems.items())
            raise TokfuzzError(f"cannot replay {finding.id} on {spec}: {problems or replayed.detail}")
        # The other backends of the campaign are not running, so their votes stand.
        fresh = replace(
            replayed.finding,
            explanation=finding.explanation,
            versions=finding.versions | replayed.finding.versions,
        )
        if kind_family(fresh.check, fresh.kind) != kind_family(finding.check, finding.kind):
            progress(f"warning: {finding.id} was stored as {finding.kind}, and now diverges as {fresh.kind}")
            title = f"{finding.library}: {fresh.kind} divergence on {case_source(finding.case, 60)[-1]}"
            fresh = replace(fresh, title=title, explanation=Explanation(finding.explanation.harm))
        judge, lineup = Judge(bench, spec, finding.check), bench.lineup
        oracle = judge.oracle(finding.case[-1]) if finding.check == "reference" else None
        verdict = Verdict("diverged", fresh.kind, fresh.expected, fresh.actual)
        own_files = lineup.own_files.get(spec)
        evidence = Evidence(
            fresh,
            VersionedBackend(judge.host.backend, judge.host.version),
            VersionedBackend(oracle.backend, oracle.version) if oracle else None,
            own_files or reload_tokenizer(finding.tokenizer),
            Example(own_files or bench.tokenizer, finding.case, verdict, bench.tokens.control_ids),
        )
        if judge.host.backend.remote or lineup.own_files:
            return evidence
        manner = _manner(judge, finding.case, verdict)
        guarded = bench.tokenizer.lossless and _is_harmless(judge)
    simpler = _with_stand_in(evidence, lineup)
    progress(f"Shrinking the tokenizer, for up to {seconds:.0f} s")
    if shrunk := _shrink(simpler, manner, guarded, folder, seconds):
        return replace(simpler, shrunk=shrunk)
    # On the whole tokenizer, the real reference is better wherever a script can call it.
    return simpler if evidence.reference and evidence.reference.backend.implementation == "kimi" else evidence


def _manner(judge: Judge, case: Case, verdict: Verdict) -> tuple[str, ...]:
    return verdict.kind, symptom(case[-1], verdict, judge.bench.tokens), message_of(case[-1], verdict)


def _is_harmless(judge: Judge) -> bool:
    return judge.check == "reference" and judge.verdict(_HARMLESS).result == "agreed"


def _with_stand_in(evidence: Evidence, lineup: Lineup) -> Evidence:
    name = evidence.reference and _STAND_INS.get(evidence.reference.backend.implementation)
    call = evidence.whole.case[-1]
    if not name or name == evidence.subject.backend.implementation or call.op == "chat":
        return evidence
    backend = registry.resolve_backend(name)
    with Bench(replace(lineup, tokenizer=evidence.whole.tokenizer, reference=backend)) as bench:
        spec = evidence.subject.backend.spec
        oracle = bench.oracle(spec, call.op)
        if oracle and Judge(bench, spec, "reference").verdict((call,)).expected == evidence.finding.expected:
            return replace(evidence, reference=VersionedBackend(backend, oracle.version))
    return evidence


def _shrink(
    evidence: Evidence, manner: tuple[str, ...], guarded: bool, folder: Path, seconds: float
) -> Example | None:
    """If `guarded`, a tokenizer on which even harmless text diverges is refused: that is another bug."""
    finding, subject, whole = evidence.finding, evidence.subject.backend, evidence.whole
    reference = evidence.reference.backend if evidence.reference else subject
    examples: dict[tuple[Path, str], Example] = {}
    deadline = time.monotonic() + seconds

    # Some libraries know only a few patterns and guess at the rest, which would split text wrongly too.
    keeps_pattern = finding.kind in ("ids", "offsets") and "reordered" not in manner

    def still_fails(tokenizer: Tokenizer, case: Case) -> bool:
        if keeps_pattern and tokenizer.pattern != whole.tokenizer.pattern:
            return False
        with Bench(Lineup(tokenizer, (subject,), reference, strict=finding.strict)) as bench:
            if subject.spec not in bench.candidates:
                return False
            judge = Judge(bench, subject.spec, finding.check)
            if finding.kind == "timeout":
                judge.timeout = judge.host.timeout_for(case[-1]) * HANG_MARGIN
            for _ in range(1 if finding.rate == 1 else FLAKY_TRIES):
                verdict = judge.verdict(case)
                if verdict.diverged or time.monotonic() > deadline:
                    break
            if not verdict.diverged or _manner(judge, case, verdict) != manner:
                return False
            if finding.kind == "timeout":  # the script waits as long as this says, so leave the margin out
                verdict = verdict._replace(actual=whole.verdict.actual)
            examples[tokenizer.folder, repr(case)] = Example(
                tokenizer, case, verdict, bench.tokens.control_ids
            )
            return not guarded or _is_harmless(judge)

    case = whole.case
    if len(case) == 1 and finding.kind == "ids":
        small, case = shrink_with_case(
            whole.tokenizer, case, still_fails, seconds=seconds, folder=folder
        ) or (None, case)
    else:
        small = shrink_tokenizer(
            whole.tokenizer, case, lambda t: still_fails(t, whole.case), seconds=seconds, folder=folder
        )
    return examples[small.folder, repr(case)] if small else None
