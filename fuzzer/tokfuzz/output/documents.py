"""The JSON that commands print. Fields may be added, but never renamed or dropped."""

from dataclasses import asdict
from typing import Any

from tokfuzz.events import Event, Finished, Found, Started
from tokfuzz.model.case_json import case_to_json
from tokfuzz.model.finding import Finding, Reach, TokenizerRef
from tokfuzz.model.outcome import outcome_to_json
from tokfuzz.model.report import Report
from tokfuzz.output.lone import checked_alone
from tokfuzz.output.verdicts import verdict_of
from tokfuzz.triage.replay import Replayed

EVENTS_VERSION = 1


def finding_document(finding: Finding) -> dict[str, Any]:
    op, about = finding.case[-1].op, finding.explanation
    return {
        "id": finding.id,
        "backend": finding.backend,
        "kind": finding.kind,
        "title": finding.title,
        "first_seen_s": finding.first_seen_s,
        "case": case_to_json(finding.case),
        "status": finding.status,
        "note": finding.note,
        "reference": finding.reference,
        "check": finding.check,
        "expected": None if finding.expected is None else outcome_to_json(finding.expected, op),
        "actual": outcome_to_json(finding.actual, op),
        "explanation": asdict(about) | {"harm": about.harm.label},
        "tokenizer": _tokenizer(finding.tokenizer),
        "mutation": finding.mutation and asdict(finding.mutation),
        "versions": finding.versions,
        "hits": finding.hits,
        "rate": finding.rate,
        "confirmed_cold": finding.confirmed_cold,
        "private": finding.private,
        "seed": finding.seed,
        "cpus": finding.cpus,
        "found_by": finding.found_by,
        "reach": reach_document(finding.reach),
    }


def reach_document(reach: Reach) -> dict[str, Any]:
    return {
        "level": reach.level,
        "source": reach.source,
        "example": case_to_json(reach.example) if reach.example else None,
        "change": reach.change,
        "reason": reach.reason,
    }


def _tokenizer(ref: TokenizerRef) -> dict[str, Any]:
    return {"name": ref.name, "digest": ref.digest, "revision": ref.revision, "hashes": ref.hashes}


def report_document(report: Report) -> dict[str, Any]:
    return {
        "cases": report.cases,
        "seconds": report.seconds,
        "findings": [finding_document(f) | {"fails": report.fails(f)} for f in report.findings],
        "seed": report.seed,
        "tokenizer": _tokenizer(report.tokenizer),
        "backends": [
            asdict(b) | {"verdict": verdict_of(report, b), "checked_alone": checked_alone(b)}
            for b in report.backends
        ],
        "policies": report.policies,
        "covered": report.covered,
        "thresholds": list(map(asdict, report.thresholds)),
        "corpus": report.corpus,
        "edges": report.edges,
        "pending": report.pending,
        "unreproduced": report.unreproduced,
        "gaps": report.gaps,
        "imports_left": report.imports_left,
        "stopped_by": report.stopped_by,
        "fail_on": report.fail_on,
        "max_size": report.max_size,
    }


def replay_document(result: Replayed, failed: bool) -> dict[str, Any]:
    finding = result.finding
    return {
        "id": finding.id,
        "backend": result.backend,
        "version": result.version,
        "kind": finding.kind,
        "title": finding.title,
        "first_seen_s": finding.first_seen_s,
        "case": case_to_json(finding.case),
        "result": result.result,
        "detail": result.detail,
        "pinned": finding.status == "pinned",
        "fails": failed,
    }


def event_document(event: Event) -> dict[str, Any]:
    if isinstance(event, Found):
        body = {"finding": finding_document(event.finding), "replayed": event.replayed}
    elif isinstance(event, Started):
        body = {"report": report_document(event.report), "workers": event.workers, "budget_s": event.budget_s}
    elif isinstance(event, Finished):
        body = {"report": report_document(event.report)}
    else:
        body = asdict(event)
    return {"version": EVENTS_VERSION, "event": type(event).__name__.lower(), **body}
