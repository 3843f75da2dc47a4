"""Renders the HTML report. Its Content-Security-Policy allows the embedded style sheet and nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import metadata, resources
from itertools import groupby
from pathlib import Path

import jinja2
from markupsafe import Markup

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.audit import AuditReport
from tokfuzz.model.display import outcome_line
from tokfuzz.model.finding import Finding
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Failure
from tokfuzz.model.report import BackendReport, Report
from tokfuzz.model.text import printable
from tokfuzz.output import audit_text
from tokfuzz.output.finding_text import Row, finding_rows, heading, reach_rows, with_version
from tokfuzz.output.html import plot
from tokfuzz.output.html.alignment import Alignment, align
from tokfuzz.output.verdicts import verdict_of
from tokfuzz.output.wording import account_of, counted, duration, excuse_lines, not_compared_of
from tokfuzz.store.campaigns import CampaignStatus

_UNFOLDED_FINDINGS, _UNFOLDED_CAMPAIGNS = 12, 2
_MAX_MESSAGE = 2000


@dataclass(frozen=True)
class _Card:
    finding: Finding
    title: str
    is_open: bool
    calls: list[Row]
    alignment: Alignment | None
    other_outcomes: list[Row]
    """The outcomes that cannot be aligned, because they are failures or only counts."""
    reach: list[Row]
    facts: list[Row]


def render(
    findings: Sequence[Finding],
    campaigns: Sequence[CampaignStatus],
    *,
    show_text: bool,
    now: datetime,
    audit: AuditReport | None = None,
) -> str:
    """`findings` must be sorted worst first, and `campaigns` newest first."""
    files = resources.files(__package__)
    style = files.joinpath("report.css").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_spelled_out,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "duration": duration, "number": "{:,}".format, "date": _date}
    environment.globals |= {"with_version": with_version, "matrix": _matrix, "plots": _plots, "frame": plot}
    environment.globals |= {
        "account_of": account_of,
        "excuse_lines": excuse_lines,
        "not_compared_of": not_compared_of,
        "audit_text": audit_text,
        "verdicts": _verdicts,
    }
    cards = [_card(finding, rank < _UNFOLDED_FINDINGS, show_text) for rank, finding in enumerate(findings)]
    names = [f.tokenizer.name for f in findings] + [c.report.tokenizer.name for c in campaigns]
    names += [audit.tokenizer.name] if audit else []
    return environment.from_string(files.joinpath("report.html.jinja").read_text(encoding="utf-8")).render(
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        tokenizers=sorted(set(names)),
        findings=findings,
        groups=[(label, list(group)) for label, group in groupby(cards, key=_group)],
        campaigns=campaigns,
        audit=audit,
        findings_by_id={finding.id: finding for finding in findings},
        open_campaigns=_UNFOLDED_CAMPAIGNS,
        show_text=show_text,
        written=now.timestamp(),
        version=metadata.version("tokfuzz"),
    )


def write_page(path: Path, page: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise TokfuzzError(f"cannot write {path}: {error.strerror}") from error


def _spelled_out(value: object) -> object:
    """Spells out control characters, bidi overrides and surrogates, which HTML escaping does not touch."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _date(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _group(card: _Card) -> str:
    finding = card.finding
    return (
        "fixed" if finding.status == "fixed" else f"{finding.reach.level}: {finding.explanation.harm.label}"
    )


def _verdicts(status: CampaignStatus, findings: Sequence[Finding]) -> list[str]:
    """A stored report has no findings, so the folder's open findings on the same releases stand in for them.

    A backend whose findings have since been fixed or merged gets no verdict, which would wrongly say that it agreed.
    """
    report, sentences = status.report, []
    for backend in report.backends if status.state == "finished" else ():
        own = tuple(
            f
            for f in findings
            if (f.tokenizer.digest, f.backend) == (report.tokenizer.digest, backend.spec)
            and f.versions.get(f.backend, "") == backend.version
            and f.status != "fixed"
        )
        if not backend.is_reference and (own or not backend.account.explained):
            sentences.append(verdict_of(replace(report, findings=own), backend))
    return sentences


def _card(finding: Finding, is_open: bool, show_text: bool) -> _Card:
    title, rows = heading(finding, show_text=show_text), finding_rows(finding, show_text=show_text)
    # The natural example has rows of calls too. It is shown apart, below the minimal case and its tokens.
    reach = reach_rows(finding, show_text=show_text)
    start = rows.index(reach[0])
    del rows[start : start + len(reach)]
    calls = [row for row in rows if row[0] in ("input", "then")]
    drawn = {"input", "then", "harm", *(("expected", "actual") if show_text else ())}
    if not finding.note:
        drawn.add("status")
    facts, last_label = [], ""
    for label, text in rows:
        last_label = label or last_label
        if last_label not in drawn:
            facts.append((label, text))
    if not show_text:
        return _Card(finding, title, is_open, calls, None, [], reach, facts)
    others = []
    for side, outcome in (("expected", finding.expected), ("actual", finding.actual)):
        if isinstance(outcome, Failure | int):
            line = outcome_line(outcome, finding.case[-1].op)
            others.append((side, line[:_MAX_MESSAGE] + "…" * (len(line) > _MAX_MESSAGE)))
    return _Card(finding, title, is_open, calls, align(finding), others, reach, facts)


def _matrix(report: Report) -> tuple[list[str], list[BackendReport]]:
    """The operations and backends of a campaign's table. A reference that was also tested is listed once."""
    tested = report.candidates
    backends = [b for b in report.backends if not (b.is_reference and b.spec in tested)]
    return [op for op in OPERATIONS if any(op in b.operations or op in b.tallies for b in backends)], backends


def _plots(report: Report) -> list[plot.Plot]:
    if not report.timeline:
        return []
    return [
        plot.plot("behaviours", [(sample.seconds, sample.behaviours) for sample in report.timeline]),
        plot.plot("findings", [(sample.seconds, sample.findings) for sample in report.timeline]),
    ]
