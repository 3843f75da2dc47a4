"""Shows a campaign on a console: a live line on a terminal, and plain lines anywhere else."""

from collections.abc import Sequence

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from tokfuzz.events import Event, Finished, Found, Notice, Progressed, Started
from tokfuzz.model.finding import Finding
from tokfuzz.model.report import BackendReport, Report
from tokfuzz.model.text import printable
from tokfuzz.output.finding_text import Row, finding_rows, heading, lineup_text, plain_lines, with_version
from tokfuzz.output.verdicts import verdicts
from tokfuzz.output.wording import account_of, counted, duration, excuse_lines, not_compared_of

_PLAIN_SECONDS = 10.0
_STYLES = {"expected": "green", "actual": "red"}


def make_console(*, stderr: bool = False) -> Console:
    """Rich's markup is turned off, or it would read the brackets in fuzzed text as styles."""
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


def print_rows(console: Console, rows: list[Row]) -> None:
    if not console.is_terminal:
        console.print("\n".join(plain_lines(rows)))
        return
    grid = Table.grid()
    grid.add_column(style="dim", width=13, no_wrap=True)
    grid.add_column(overflow="fold")
    style = ""
    for label, text in rows:
        style = _STYLES.get(label, "" if label else style)
        grid.add_row(Text(f"  {label}"), Text(text, style))
    console.print(grid, soft_wrap=False)


def print_finding(console: Console, finding: Finding, *, full: bool, show_text: bool = True) -> None:
    title = heading(finding, show_text=show_text)
    console.print(Text.assemble((finding.id, "bold yellow"), "  ", (title, "bold")))
    print_rows(console, finding_rows(finding, full=full, show_text=show_text))


def print_list(console: Console, findings: Sequence[Finding], *, show_text: bool = True) -> None:
    for f in findings:
        tail = f"  ({printable(f.tokenizer.name)}, {counted(f.hits, 'hit')})"
        title, library = heading(f, show_text=show_text), printable(f.library)
        if title.startswith(f"{library}: "):  # Show the whole spec in place of the bare library name.
            title = printable(f.backend) + title.removeprefix(library)
        middle = f"  {f.status:<9}  {f.reach.level:<9}  {f.kind:<9}  {title}"
        console.print(Text.assemble((f.id, "yellow"), middle, (tail, "dim")))


def print_summary(console: Console, report: Report) -> None:
    table = Table("backend", "operation", box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    for column in ("agreed", "diverged", "policy", "unsupported", "not tested"):
        table.add_column(column, justify="right")
    notes = []
    candidates = report.candidates
    wanted = {op for backend in report.backends for op in backend.operations}
    for backend in report.backends:
        name = printable(with_version(backend.spec, backend.version))
        if backend.is_reference and backend.spec in candidates:
            continue
        label = f"{name} (reference)" if backend.is_reference else name
        for op, t in backend.tallies.items():
            cells = [
                f"{n:,}" if n else "-" for n in (t.agreed, t.diverged, t.policy, t.unsupported, t.not_tested)
            ]
            table.add_row(Text(label), op, cells[0], Text(cells[1], "red" if t.diverged else ""), *cells[2:])
            label = ""
        notes += [f"{name}: {note}" for note in _notes(backend, wanted)]
    console.print(table, soft_wrap=False)
    notes += excuse_lines(report)
    notes += [f"Swept: {sentence}." for sentence in report.covered]
    notes += [printable(f"Threshold: {threshold}.") for threshold in report.thresholds]
    if report.pending:
        pending = counted(report.pending, "divergence")
        notes.append(f"{pending} not minimized yet; the next run here takes them up.")
    if report.unreproduced:
        notes.append(f"{counted(report.unreproduced, 'divergence')} did not show again.")
    if report.imports_left:
        left = counted(report.imports_left, "imported case")
        notes.append(f"{left} not tried yet; the next run here goes on with them.")
    for note in notes:
        console.print(note)


def _notes(backend: BackendReport, wanted: set[str]) -> list[str]:
    notes = [printable(backend.problem)] if backend.problem else []
    if backend.alone:
        notes.append(
            '"agreed" counts calls on which it agreed with itself; its ids were compared with nothing'
        )
    if backend.account.divergences or (backend.operations and not backend.is_reference):
        notes.append(account_of(backend.account))
    if backend.not_compared:
        notes.append(printable(not_compared_of(backend)))
    if backend.operations and not backend.is_reference:
        if lacking := sorted(wanted.union(backend.left_out).difference(backend.operations)):
            notes.append(f"unsupported, or without a reference: {', '.join(lacking)}")
        if unreached := [op for op in backend.operations if op not in backend.tallies]:
            notes.append(f"not tested: {', '.join(unreached)}")
    return notes


class TerminalView:
    """The listener that prints a campaign's events. Use it in a `with` block, whose end removes the live line."""

    def __init__(self, console: Console, *, show_text: bool = True) -> None:
        self._console, self._show_text = console, show_text
        self._live = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._budget = 0.0
        self._next_line = _PLAIN_SECONDS
        self._said: set[str] = set()

    def __enter__(self) -> "TerminalView":
        return self

    def __exit__(self, *_: object) -> None:
        if self._live.is_started:
            self._live.stop()

    def __call__(self, event: Event) -> None:
        match event:
            case Notice(message, level) if message not in self._said:
                self._said.add(message)
                text = "\n".join(map(printable, message.split("\n")))
                self._console.print(
                    Text(f"warning: {text}", "yellow") if level == "warning" else Text(text, "dim")
                )
            case Started():
                self._started(event)
            case Progressed():
                self._progressed(event)
            case Found(finding, True):
                print_list(self._console, [finding], show_text=self._show_text)
            case Found(finding):
                self._console.print()
                print_finding(self._console, finding, full=False, show_text=self._show_text)
            case Finished(report):
                self._finished(report)

    def _started(self, event: Started) -> None:
        report, self._budget = event.report, event.budget_s
        running = [backend for backend in report.backends if backend.operations]
        self._console.print(
            printable(f"{report.tokenizer.name}: {lineup_text(running)}")
            + f" ({duration(event.budget_s)}, {counted(event.workers, 'worker')}, seed {report.seed})"
        )
        if self._console.is_terminal:
            self._live.start()

    def _progressed(self, event: Progressed) -> None:
        left = self._budget - event.seconds
        parts = [
            f"{duration(left)} left" if left > 0 else "minimizing",
            f"{event.cases:,} cases",
            f"{event.cases / max(0.1, min(event.seconds, self._budget)):,.0f}/s",
            f"corpus {event.corpus:,}",
            *([f"{event.edges:,} edges"] if event.edges else []),
            counted(event.findings, "finding"),
            *([f"{event.pending} in triage"] if event.pending else []),
        ]
        if self._live.is_started:
            self._live.update(Text(" | ".join(parts), "cyan"), refresh=True)
        elif event.seconds >= self._next_line:
            # Progress is printed ever more rarely, so that the log of a campaign of days stays short.
            self._next_line = event.seconds + max(_PLAIN_SECONDS, min(event.seconds / 10, 1800))
            self._console.print(" | ".join(parts))

    def _finished(self, report: Report) -> None:
        self.__exit__()
        console = self._console
        console.print()
        print_summary(console, report)
        console.print()
        print_list(console, report.findings, show_text=self._show_text)
        pinned = sum(finding.status == "pinned" for finding in report.findings)
        found = counted(len(report.findings), "finding") if report.findings else "No findings"
        stopped = "" if report.stopped_by == "time" else f"; stopped by: {report.stopped_by}"
        console.print(
            f"{found}{f' ({pinned} pinned)' * bool(pinned)} in {report.cases:,} cases and "
            f"{duration(report.seconds)}, seed {report.seed}{stopped}",
            style={"fail": "bold red", "error": "bold yellow", "pass": "bold green"}[report.verdict],
        )
        if report.findings:
            hint = "`tokfuzz show ID` explains one; `tokfuzz repro ID --out FOLDER` writes its report."
            console.print(hint, style="dim")
        console.print()
        for verdict in verdicts(report):
            console.print(verdict)
        if report.verdict == "pass" and len(report.findings) > pinned:
            console.print("With --fail-on ordinary, none of these findings fails the run.")
