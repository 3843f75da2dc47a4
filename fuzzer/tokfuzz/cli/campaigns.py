"""Runs the campaigns of one command, feeds their events to the outputs, and gives each a verdict."""

import json
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from tokfuzz.campaign.settings import Settings
from tokfuzz.cli.options import print_json
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Event, Listener, Notice, Progressed
from tokfuzz.model.report import Report
from tokfuzz.model.text import printable
from tokfuzz.output.documents import event_document, report_document
from tokfuzz.output.terminal import TerminalView, make_console
from tokfuzz.output.textless import without_text
from tokfuzz.output.wording import counted
from tokfuzz.workflows.run import run_campaign

_ReportOrError = Report | TokfuzzError


def run_all(
    campaigns: Sequence[Settings], *, as_json: bool, show_text: bool, events: Path | None, junit: Path | None
) -> int:
    """Run the campaigns one after another, and return the command's exit status."""
    console, stop = make_console(stderr=as_json), threading.Event()
    results: list[tuple[str, _ReportOrError]] = []
    with ExitStack() as stack:
        file = events and stack.enter_context(events.open("a", encoding="utf-8"))
        listeners = [_event_writer(file, show_text)] if file else []
        for settings in campaigns:
            name = settings.tokenizer or "builtin"
            if stop.is_set():
                results.append((name, TokfuzzError("interrupted before its turn")))
                continue
            with TerminalView(console, show_text=show_text) as view:

                def emit(event: Event) -> None:
                    for listener in listeners:
                        listener(event)
                    view(event)

                try:
                    results.append((name, run_campaign(settings, emit, stop)))
                except TokfuzzError as error:
                    if len(campaigns) > 1:
                        emit(Notice(f"{name}: {error}", "warning"))
                    results.append((name, error))
            if len(campaigns) > 1:
                console.print()
    if junit:
        from tokfuzz.output.junit import write_campaigns

        write_campaigns(junit, results, show_text=show_text)
    if len(campaigns) == 1 and isinstance(results[0][1], TokfuzzError):
        raise results[0][1]
    if len(campaigns) > 1:
        for name, result in results:
            console.print(printable(f"{_verdict(result):<6} {name}: {_detail(result)}"))
    if as_json:
        print_json(_document(results), no_text=not show_text)
    verdicts = {_verdict(result) for _, result in results}
    if len(campaigns) == 1 and verdicts == {"error"}:
        raise TokfuzzError(f"this is no pass. {_detail(results[0][1])}")
    return 2 if "error" in verdicts else int("fail" in verdicts)


def _event_writer(file: TextIO, show_text: bool) -> Listener:
    """A listener that writes JSON Lines. It writes `Progressed` at most once a second, and ever more rarely."""
    due = 0.0

    def write(event: Event) -> None:
        nonlocal due
        if isinstance(event, Progressed):
            if event.seconds < due:
                return
            due = event.seconds + max(1.0, min(event.seconds / 100, 300))
        elif not isinstance(event, Notice):
            due = 0.0
        document = event_document(event)
        print(json.dumps(document if show_text else without_text(document)), file=file, flush=True)

    return write


def _verdict(result: _ReportOrError) -> str:
    return "error" if isinstance(result, TokfuzzError) else result.verdict


def _detail(result: _ReportOrError) -> str:
    if isinstance(result, TokfuzzError):
        return str(result)
    if _verdict(result) == "error":
        return "; ".join(result.gaps)
    pinned = sum(finding.status == "pinned" for finding in result.findings)
    return f"{counted(len(result.findings), 'finding')} ({pinned} pinned) in {result.cases:,} cases"


def _document(results: Sequence[tuple[str, _ReportOrError]]) -> dict[str, Any]:
    documents: list[dict[str, Any]] = [
        (report_document(r) if isinstance(r, Report) else {"tokenizer": {"name": name}, "error": str(r)})
        | {"verdict": _verdict(r)}
        for name, r in results
    ]
    if len(documents) == 1:
        return documents[0]
    return {
        "cases": sum(document.get("cases", 0) for document in documents),
        "seconds": round(sum(document.get("seconds", 0) for document in documents), 2),
        "findings": [finding for document in documents for finding in document.get("findings", ())],
        "campaigns": documents,
    }
