"""Runs a stored finding again on the releases that it records, and keeps the outcomes for its repro."""

from dataclasses import dataclass, replace

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.cache import Progress, silent
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import Lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case
from tokfuzz.model.display import case_source
from tokfuzz.model.finding import Explanation, Finding, kind_family
from tokfuzz.model.verdict import Verdict
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.tokenizer.load import reload_tokenizer
from tokfuzz.triage.replay import replay
from tokfuzz.triage.symptom import message_of, symptom
from tokfuzz.workflows.repro_public import public_finding, public_title
from tokfuzz.workflows.stored import Consent, bench_for, recorded_reference, recorded_release


@dataclass(frozen=True)
class Confirmed:
    evidence: Evidence
    lineup: Lineup
    signature: tuple[str, ...] | None
    """How the case fails on the whole tokenizer. None if the backends cannot be given a shrunk tokenizer."""
    plain_text_agrees: bool
    """Whether the whole tokenizer loses no text, and the backend encodes a single letter rightly with it."""


def confirm(finding: Finding, consent: Consent, progress: Progress = silent) -> Confirmed:
    reference = recorded_reference(finding, consent)
    spec = _backend_to_run(finding, reference, consent)
    with bench_for(finding, spec, consent, progress, reference) as bench:
        replayed = replay(bench, finding, spec)
        if replayed.result == "agrees":
            raise TokfuzzError(f"{finding.id} does not reproduce on {spec}, so there is no repro to write")
        if replayed.result == "not tested":
            problems = "; ".join(f"{name} {why}" for name, why in bench.problems.items())
            raise TokfuzzError(f"cannot replay {finding.id} on {spec}: {problems or replayed.detail}")
        # The campaign's other backends are not run again, so the stored account of their votes is kept.
        versions = finding.versions | replayed.finding.versions
        fresh = replace(replayed.finding, explanation=finding.explanation, versions=versions)
        if kind_family(fresh.check, fresh.kind) != kind_family(finding.check, finding.kind):
            progress(f"warning: {finding.id} was stored as {finding.kind}, and now diverges as {fresh.kind}")
            title = f"{finding.library}: {fresh.kind} divergence on {case_source(finding.case, 60)[-1]}"
            fresh = replace(fresh, title=title, explanation=Explanation(finding.explanation.harm))
        judge, lineup = Judge(bench, spec, finding.check), bench.lineup
        oracle = judge.oracle(finding.case[-1]) if finding.check == "reference" else None
        verdict = Verdict("diverged", fresh.kind, fresh.expected, fresh.actual)
        own_files = lineup.own_files.get(spec)
        evidence = Evidence(
            finding=fresh,
            public=public_finding(fresh),
            subject=VersionedBackend(judge.host.backend, judge.host.version),
            subject_name=public_title(judge.host),
            reference=VersionedBackend(oracle.backend, oracle.version) if oracle else None,
            reference_name=public_title(oracle) if oracle else "",
            source=own_files or reload_tokenizer(finding.tokenizer),
            whole=Example(own_files or bench.tokenizer, finding.case, verdict, bench.tokens.control_ids),
        )
        if judge.host.backend.fixed_tokenizer or lineup.own_files:
            return Confirmed(evidence, lineup, None, False)
        signature = signature_of(judge, finding.case, verdict)
        return Confirmed(evidence, lineup, signature, bench.tokenizer.lossless and agrees_on_a_letter(judge))


def _backend_to_run(finding: Finding, reference: str | None, consent: Consent) -> str:
    """The release that the finding records, unless the user names another copy of the same library."""
    named = [spec for spec in consent.named if not reference or spec not in (finding.reference, reference)]
    if not named:
        return recorded_release(finding, finding.backend)
    # The public name comes last. It has no folder in it, so it matches a user's file that has been moved.
    for name_of in (registry.library_of, registry.implementation_of, registry.public_name):
        for spec in named:
            if name_of(spec) == name_of(finding.backend):
                return spec
    raise TokfuzzError(f"the finding is about {finding.library}, so -b cannot name {named[0]}")


def signature_of(judge: Judge, case: Case, verdict: Verdict) -> tuple[str, ...]:
    """The kind, symptom and error message of a divergence. Shrinking must not change any of them."""
    return verdict.kind, symptom(case[-1], verdict, judge.bench.tokens), message_of(case[-1], verdict)


def agrees_on_a_letter(judge: Judge) -> bool:
    return judge.check == "reference" and judge.verdict((Call("encode", "a"),)).result == "agreed"
