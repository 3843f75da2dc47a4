"""Answers "can I ship it?" for each backend of a campaign, in a sentence or two that hold no input."""

from collections import Counter
from textwrap import shorten

from tokfuzz.model.finding import Finding
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport, Report
from tokfuzz.model.text import printable
from tokfuzz.output.finding_text import with_version
from tokfuzz.output.lone import lone_sentences
from tokfuzz.output.wording import counted

_NAMED_FINDINGS = 3
_REASON_WIDTH = 240
"""A library's error can fill a screen. The summary has all of it."""


def verdicts(report: Report) -> list[str]:
    """A verdict for each candidate, and for each reference that has a finding or a problem of its own."""
    blamed = {finding.backend for finding in report.findings} - report.candidates
    shown = (b for b in report.backends if not b.is_reference or b.spec in blamed or b.problem)
    return [verdict_of(report, backend) for backend in shown]


def verdict_of(report: Report, backend: BackendReport) -> str:
    name = with_version(backend.spec, backend.version)
    is_both = backend.is_reference and backend.spec in report.candidates
    findings = [f for f in report.findings if f.backend == backend.spec and not is_both]
    if not backend.is_reference:
        alone = f"{lone_sentences(backend)} " if backend.alone else ""
        text = f"{name} {_of_candidate(report, backend, findings)}. {alone}{_not_compared(report, backend)}"
    elif backend.problem:
        text = f"{name}, a reference, was not used: {backend.problem}."
    elif findings:
        text = f"{name}, a reference, has faults of its own, which count against no candidate: {_tally(findings)}."
    elif any(other.alone and other.spec == backend.spec for other in report.backends):
        text = f"{name} was its own reference."
    else:
        text = f"{name} was taken to be right."
    return printable(text.strip())


def _of_candidate(report: Report, backend: BackendReport, findings: list[Finding]) -> str:
    compared = sum(t.agreed + t.diverged + t.policy for t in backend.tallies.values())
    calls = counted(compared, "call")
    levels = {f.reach.level for f in findings if f.status != "pinned"}
    if "ordinary" in levels:
        return f"goes wrong on everyday input: {_tally(findings)} in {calls}"
    if "unclassed" in levels:
        return f"goes wrong, perhaps on everyday input (unclassed counts as ordinary): {_tally(findings)} in {calls}"
    own = f"{backend.spec}: "
    others = tuple(f"{other.spec}: " for other in report.backends if other.spec in report.candidates)
    gaps = [gap.removeprefix(own) for gap in report.gaps if gap.startswith(own) or not gap.startswith(others)]
    if gaps or not compared:
        found = f", with {_tally(findings)} so far" if findings else ""
        reasons = gaps or [backend.problem or "no call was compared"]
        briefly = (shorten(reason, _REASON_WIDTH, placeholder=" …") for reason in reasons)
        return f"cannot be cleared{found}: {'; '.join(briefly)}"
    if levels:
        return f"goes wrong only on exotic input: {_tally(findings)} in {calls}"
    excused = sum(tally.policy for tally in backend.tallies.values())
    but = [_tally(findings)] * bool(findings) + [f"{counted(excused, 'difference')} of policy"] * bool(
        excused
    )
    agrees = "agrees with itself" if backend.alone else "agrees with the reference"
    return f"{agrees} on {calls}" + f", apart from {' and '.join(but)}" * bool(but)


def _tally(findings: list[Finding]) -> str:
    """Such as `2 ordinary findings (3fa9c1, 77b0e2) and 1 pinned finding (0b1147)`."""
    kinds = ["pinned" if finding.status == "pinned" else finding.reach.level for finding in findings]
    parts = []
    for kind, count in Counter(kinds).items():
        ids = [finding.id for finding, own in zip(findings, kinds, strict=True) if own == kind]
        named = ", ".join(ids[:_NAMED_FINDINGS] + ["…"] * (count > _NAMED_FINDINGS))
        parts.append(f"{counted(count, f'{kind} finding')} ({named})")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _is_minor(op: str) -> bool:
    return op in OPERATIONS and OPERATIONS[op].auxiliary


def _not_compared(report: Report, backend: BackendReport) -> str:
    if not backend.operations:
        return ""
    offered = [op for other in report.backends for op in other.operations]
    done = {op for op, t in backend.tallies.items() if t.agreed + t.diverged + t.policy}
    missed = [op for op in dict.fromkeys((*offered, *backend.left_out)) if op not in done]
    minor = [op for op in missed if _is_minor(op) and op not in (*backend.operations, *backend.left_out)]
    named = [op for op in missed if op not in minor]
    parts = [", ".join(named)] * bool(named)
    if minor:
        parts.append(f"{counted(len(minor), 'minor operation')} that it lacks")
    if report.max_size is not None:
        parts.append(f"input of more than {report.max_size:,} bytes (--max-size)")
    if skipped := sum(backend.not_compared.values()):
        parts.append(f"{counted(skipped, 'call')} without an answer or held back")
    if report.imports_left:
        parts.append(counted(report.imports_left, "imported case"))
    if backend.alone:
        return f"Not run: {'; '.join(parts)}." if parts else ""
    return f"Not compared: {'; '.join(parts)}." if parts else "Every operation was compared."
