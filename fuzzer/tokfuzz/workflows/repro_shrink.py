"""Cuts a confirmed finding's tokenizer down to what the bug needs, so that the repro script can embed it."""

import time
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.cache import Progress, silent
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import Lineup
from tokfuzz.model.case import Case
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.shrink.search import shrink_tokenizer, shrink_with_case
from tokfuzz.triage.confirm import FLAKY_TRIES, HANG_MARGIN
from tokfuzz.workflows.repro_confirm import Confirmed, agrees_on_a_letter, signature_of
from tokfuzz.workflows.repro_public import public_title


def shrink(confirmed: Confirmed, folder: Path, progress: Progress = silent, seconds: float = 20) -> Evidence:
    """The shrunk tokenizer's files go into `folder`."""
    evidence = simpler = confirmed.evidence
    if confirmed.signature is None:
        return evidence
    library = registry.described_by(evidence.reference.backend.spec) if evidence.reference else None
    if library and library.stand_in:
        simpler = _with_reference(library.stand_in, evidence, confirmed.lineup)
    progress(f"Shrinking the tokenizer, for up to {seconds:.0f} s")
    if shrunk := _smallest_example(simpler, confirmed, folder, seconds):
        return replace(simpler, shrunk=shrunk)
    # With the whole tokenizer, the stand-in is needed only if a script cannot install the real reference.
    return simpler if library and library.builtin else evidence


def _with_reference(stand_in: str, evidence: Evidence, lineup: Lineup) -> Evidence:
    """Makes `stand_in` the reference, provided that it gives the same outcome as the real reference."""
    call, subject = evidence.whole.case[-1], evidence.subject.backend
    if stand_in == subject.implementation or call.operation.uses_template:
        return evidence
    backend = registry.resolve_backend(stand_in)
    with Bench(replace(lineup, tokenizer=evidence.whole.tokenizer, reference=backend)) as bench:
        oracle, judge = bench.oracle(subject.spec, call.op), Judge(bench, subject.spec, "reference")
        if oracle and judge.verdict((call,)).expected == evidence.finding.expected:
            reference = VersionedBackend(backend, oracle.version)
            return replace(evidence, reference=reference, reference_name=public_title(oracle))
    return evidence


def _smallest_example(
    evidence: Evidence, confirmed: Confirmed, folder: Path, seconds: float
) -> Example | None:
    finding, subject, whole = evidence.finding, evidence.subject.backend, evidence.whole
    reference = evidence.reference.backend if evidence.reference else subject
    examples: dict[tuple[Path, str], Example] = {}
    deadline = time.monotonic() + seconds

    # Some libraries implement only a few split patterns and approximate any other. With a simplified pattern
    # they would split text wrongly for that reason, and the repro would show a different bug.
    keeps_pattern = finding.kind in ("ids", "offsets") and "reordered" not in (confirmed.signature or ())

    def still_fails(tokenizer: Tokenizer, case: Case = whole.case) -> bool:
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
            if not verdict.diverged or signature_of(judge, case, verdict) != confirmed.signature:
                return False
            if finding.kind == "timeout":
                # The script reads its time limit from this outcome, so keep the one without HANG_MARGIN.
                verdict = verdict._replace(actual=whole.verdict.actual)
            example = Example(tokenizer, case, verdict, bench.tokens.control_ids)
            examples[tokenizer.folder, repr(case)] = example
            # If even a single letter now diverges, the smaller tokenizer has set off a different bug.
            return not confirmed.plain_text_agrees or agrees_on_a_letter(judge)

    if len(whole.case) == 1 and finding.kind == "ids":
        found = shrink_with_case(whole.tokenizer, whole.case, still_fails, seconds=seconds, folder=folder)
        return examples[found[0].folder, repr(found[1])] if found else None
    small = shrink_tokenizer(whole.tokenizer, whole.case, still_fails, seconds=seconds, folder=folder)
    return examples[small.folder, repr(whole.case)] if small else None
