"""The JSON that `tokfuzz audit` prints. Fields may be added, but never renamed or dropped.

The document is written piece by piece, because its lists can name millions of records.
"""

import json
from collections.abc import Iterator
from typing import Any, TextIO

from tokfuzz.model.audit import AuditedBackend, AuditReport, Change, ChangeGroup
from tokfuzz.output.documents import finding_document
from tokfuzz.output.textless import without_text
from tokfuzz.store.audits import RecordLog


def write_audit_json(out: TextIO, report: AuditReport, log: RecordLog, *, show_text: bool) -> None:
    findings = list(map(finding_document, report.findings))
    document = {
        "verdict": report.verdict,
        "records": report.records,
        "seconds": report.seconds,
        "tokenizer": {"name": report.tokenizer.name, "digest": report.tokenizer.digest},
        "references": report.references,
        "gaps": report.gaps,
        "notes": report.notes,
        "skipped": ({**s.name._asdict(), "backend": s.backend, "reason": s.reason} for s in log.skipped()),
        "backends": (_backend(backend, log) for backend in report.backends),
        "findings": findings if show_text else without_text(findings),
    }
    out.writelines(_pieces(document))
    out.write("\n")


def _backend(backend: AuditedBackend, log: RecordLog) -> dict[str, Any]:
    return {
        "backend": backend.spec,
        "version": backend.version,
        "problem": backend.problem,
        "compared": backend.compared,
        "changed": backend.changed,
        "causes": list(map(_cause, backend.groups)),
        "changes": map(_change, log.changes(backend.spec)),
    }


def _cause(group: ChangeGroup) -> dict[str, Any]:
    tokens = {"expected_tokens": group.expected_tokens, "actual_tokens": group.actual_tokens}
    return {"finding": group.finding, "policy": group.policy, "changed": group.records, **tokens}


def _change(change: Change) -> dict[str, Any]:
    return change.name._asdict() | {
        "finding": change.finding,
        "policy": change.policy,
        "confirmed": change.confirmed,
        "expected_tokens": change.expected_tokens,
        "actual_tokens": change.actual_tokens,
    }


def _pieces(value: Any) -> Iterator[str]:
    """JSON text, in which an iterator becomes an array."""
    if isinstance(value, Iterator):
        yield "["
        for index, item in enumerate(value):
            yield ", " * bool(index)
            yield from _pieces(item)
        yield "]"
    elif isinstance(value, dict) and any(isinstance(item, Iterator) for item in value.values()):
        for index, (name, item) in enumerate(value.items()):
            yield f"{', ' if index else '{'}{json.dumps(name)}: "
            yield from _pieces(item)
        yield "}"
    else:
        yield json.dumps(value)
