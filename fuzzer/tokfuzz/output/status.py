"""The state of a folder's campaigns, as labelled lines and as JSON."""

from datetime import UTC, datetime
from typing import Any

from tokfuzz.model.text import printable
from tokfuzz.output.finding_text import Row, lineup_text
from tokfuzz.output.wording import counted, duration
from tokfuzz.store.campaigns import CampaignStatus


def status_document(status: CampaignStatus) -> dict[str, Any]:
    report = status.report
    last = report.timeline[-1] if report.timeline else None
    return {
        "state": status.state,
        "tokenizer": {"name": report.tokenizer.name, "digest": report.tokenizer.digest},
        "backends": [
            {"spec": b.spec, "version": b.version, "is_reference": b.is_reference, "problem": b.problem}
            for b in report.backends
        ],
        "started": datetime.fromtimestamp(status.started, UTC).isoformat(timespec="seconds"),
        "seed": report.seed,
        "cases": report.cases,
        "seconds": report.seconds,
        "cases_per_second": round(report.cases / report.seconds, 1) if report.seconds else 0.0,
        "seconds_left": round(max(0.0, status.budget_s - report.seconds), 1)
        if status.state == "running"
        else None,
        "stopped_by": report.stopped_by,
        "findings": last.findings if last else 0,
        "pending": report.pending,
        "behaviours": last.behaviours if last else 0,
        "since_new_behaviour_s": round(status.since_new_behaviour_s, 1),
        "corpus": report.corpus,
        "edges": report.edges,
        "covered": report.covered,
        "totals": {
            "runs": status.runs,
            "cases": status.total_cases,
            "seconds": round(status.total_seconds, 2),
        },
    }


def status_heading(status: CampaignStatus) -> str:
    report, state = status.report, status.state
    if state == "running":
        left = status.budget_s - report.seconds
        state += f", {duration(left)} left" if left > 0 and not report.stopped_by else ", minimizing"
    elif state == "killed":
        state += "; the same command resumes it"
    elif report.stopped_by != "time":
        state += f"; stopped by: {report.stopped_by}"
    return printable(f"{report.tokenizer.name}: {state}")


def status_rows(status: CampaignStatus) -> list[Row]:
    report, facts = status.report, status_document(status)
    when = "ago" if status.state == "running" else "before the end"
    totals = f"{counted(status.runs, 'run')}, {counted(status.total_cases, 'case')}"
    rows = [
        ("backends", lineup_text(report.backends)),
        *(("problem", f"{b.spec}: {b.problem}") for b in report.backends if b.problem),
        ("started", f"{datetime.fromtimestamp(status.started, UTC):%Y-%m-%d %H:%M} UTC, seed {report.seed}"),
        ("cases", f"{report.cases:,} in {duration(report.seconds)} ({facts['cases_per_second']:,.0f}/s)"),
        ("findings", f"{facts['findings']:,}" + f", and {report.pending:,} in triage" * bool(report.pending)),
        ("behaviours", f"{facts['behaviours']:,}"),
        ("last new", f"behaviour or finding: {duration(status.since_new_behaviour_s)} {when}"),
        ("corpus", f"{report.corpus:,}" + f", with {counted(report.edges, 'edge')}" * bool(report.edges)),
        *(("" if i else "swept", line) for i, line in enumerate(report.covered or ["no sweep is complete"])),
        ("in all", f"{totals}, {duration(status.total_seconds)}"),
    ]
    return [(label, printable(text)) for label, text in rows]
