"""Shows an audit on a console: its progress, and then its summary."""

from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tokfuzz.events import AuditProgressed, Notice
from tokfuzz.model.audit import AuditedBackend, AuditReport
from tokfuzz.model.text import printable
from tokfuzz.output.audit_text import group_rows, group_title, headline, set_up_line, skip_line
from tokfuzz.output.finding_text import finding_rows, with_version
from tokfuzz.output.terminal import TerminalView, print_finding, print_rows
from tokfuzz.output.wording import counted, duration

_PLAIN_SECONDS = 10.0


class AuditView:
    """The listener that prints notices and progress. Use it in a `with` block, whose end removes the live line."""

    def __init__(self, console: Console) -> None:
        self._console, self._show_notice = console, TerminalView(console)
        self._live = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._next_line = _PLAIN_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._live.stop()

    def __call__(self, event: Notice | AuditProgressed) -> None:
        if isinstance(event, Notice):
            self._show_notice(event)
        elif self._console.is_terminal:
            self._live.start()
            self._live.update(Text(_progress_line(event), "cyan"), refresh=True)
        elif event.seconds >= self._next_line:
            self._next_line = event.seconds + max(_PLAIN_SECONDS, event.seconds / 10)
            self._console.print(_progress_line(event))


def _progress_line(event: AuditProgressed) -> str:
    parts = [counted(event.records, "record"), f"{event.records / event.seconds:,.0f}/s"]
    if event.share_done and event.share_done < 1:
        parts.append(f"{event.share_done:.0%}, {duration(event.seconds * (1 / event.share_done - 1))} left")
    parts.append(counted(event.changes, "change"))
    return " | ".join(parts + ["looking for the cause"] * bool(event.pending))


def print_audit(console: Console, report: AuditReport, *, show_text: bool) -> None:
    for backend in report.backends:
        style = (
            "red"
            if backend.changed
            else "green"
            if report.verdict != "error" and backend.compared
            else "yellow"
        )
        console.print(f"{headline(report, backend)}.", style=f"bold {style}")
    console.print(set_up_line(report), style="dim")
    for backend in report.backends:
        _print_groups(console, report, backend, show_text)
    named = {group.finding for backend in report.backends for group in backend.groups}
    if others := [finding for finding in report.findings if finding.id not in named]:
        console.print("\nAlso found, as a record's second cause or as a fault of the reference:")
        for finding in others:
            print_finding(console, finding, full=False, show_text=show_text)
    warnings = [*map(skip_line, report.skipped), *map(printable, report.gaps)]
    if warnings or report.notes or report.verdict == "fail":
        console.print()
    for line in warnings:
        console.print(line, style="yellow")
    for note in report.notes:
        console.print(printable(note))
    if report.verdict == "fail":
        hint = " `tokfuzz show ID` explains a finding." * bool(report.findings)
        console.print(f"--json lists every record that changes.{hint}", style="dim")


def _print_groups(console: Console, report: AuditReport, backend: AuditedBackend, show_text: bool) -> None:
    findings = {finding.id: finding for finding in report.findings}
    for group in backend.groups:
        finding = findings.get(group.finding or "")
        label = group.finding or printable(with_version(backend.spec, backend.version))
        title = group_title(group, finding, show_text=show_text)
        console.print()
        console.print(Text.assemble((label, "bold yellow"), "  ", (title, "bold")))
        details = finding_rows(finding, full=False, show_text=show_text) if finding else []
        print_rows(console, [*group_rows(backend, group, finding), *details])
