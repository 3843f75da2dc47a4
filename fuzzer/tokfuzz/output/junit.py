"""JUnit XML for CI systems. A test passes only if something was compared and agreed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.audit import AuditReport
from tokfuzz.model.finding import Finding
from tokfuzz.model.report import BackendReport, Report, Tally
from tokfuzz.model.text import printable
from tokfuzz.output.audit_text import group_rows, group_title, headline, skip_line
from tokfuzz.output.finding_text import finding_rows, heading, plain_lines, with_version
from tokfuzz.output.verdicts import verdict_of
from tokfuzz.output.wording import BROKEN_PIN, account_of, not_compared_of
from tokfuzz.triage.replay import Replayed

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def write_campaigns(
    path: Path, results: Sequence[tuple[str, Report | TokfuzzError]], *, show_text: bool
) -> None:
    """A suite for each tokenizer, with a test for each finding and each operation of each backend."""
    root = Element("testsuites", name="tokfuzz run")
    for name, result in results:
        if isinstance(result, TokfuzzError):
            _test(_element(root, "testsuite", name=name), name, "campaign", "error", str(result))
            continue
        suite = _element(root, "testsuite", name=result.tokenizer.name, time=f"{result.seconds:.3f}")
        properties = SubElement(suite, "properties")
        for key, value in _properties(result).items():
            _element(properties, "property", name=key, value=value)
        for finding in result.findings:
            _finding(suite, finding, show_text, fails=result.fails(finding))
        for backend in result.backends:
            _backend(suite, backend)
        for gap in result.gaps if result.verdict == "error" else ():
            _test(suite, result.tokenizer.name, "the campaign is complete", "error", gap)
    _write(path, root)


def write_audit(path: Path, report: AuditReport, *, show_text: bool) -> None:
    """A failure for each cause of change, pinned or not, and an error for each reason that left records out."""
    root = Element("testsuites", name="tokfuzz audit")
    name = report.tokenizer.name
    suite = _element(root, "testsuite", name=name, time=f"{report.seconds:.3f}")
    properties = SubElement(suite, "properties")
    facts: dict[str, object] = {"records": report.records, "digest": report.tokenizer.digest}
    for b in report.backends:
        counts = {"version": b.version, "compared": b.compared, "changed": b.changed}
        facts |= {f"{fact} of {b.spec}": value for fact, value in counts.items()}
    for key, value in facts.items():
        _element(properties, "property", name=key, value=str(value))
    findings = {finding.id: finding for finding in report.findings}
    for backend in report.backends:
        for group in backend.groups:
            finding = findings.get(group.finding or "")
            title = f"{group.finding or ''} {group_title(group, finding, show_text=show_text)}".strip()
            lines = plain_lines(group_rows(backend, group, finding))
            lines += _description(finding, show_text) if finding else []
            _test(suite, backend.spec, title, "failure", headline(report, backend), lines)
        if not backend.groups:
            tag = "" if backend.compared == report.records and not report.gaps else "skipped"
            _test(suite, backend.spec, "no prompt changes", tag, headline(report, backend))
    for skipped in report.skipped:
        _test(suite, skipped.backend or name, f"not compared: {skipped.reason}", "error", skip_line(skipped))
    for gap in report.gaps:
        _test(suite, name, "the audit is complete", "error", gap)
    SubElement(suite, "system-out").text = "\n".join(map(printable, report.notes))
    _write(path, root)


@contextmanager
def reporting_errors(path: Path | None, command: str) -> Iterator[None]:
    """If the command fails before writing its report, the error is written, so CI never reads an old report."""
    if path is not None and path.is_file():
        path.unlink()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if path is not None and not path.exists():
            root = Element("testsuites", name=f"tokfuzz {command}")
            suite = SubElement(root, "testsuite", name=command)
            _test(suite, command, command, "error", str(error) or type(error).__name__)
            _write(path, root)
        raise


def write_replays(path: Path, results: Sequence[tuple[Replayed, bool]]) -> None:
    """A test for each replay. Each result comes with whether it counts as a failure."""
    root = Element("testsuites", name="tokfuzz replay")
    suite = SubElement(root, "testsuite", name="replay")
    for result, fails in results:
        finding = result.finding
        # CI results have many readers, so text that may come from the user's prompts is always left out.
        show_text = not finding.private
        place = (suite, result.backend, f"{finding.id} {heading(finding, show_text=show_text)}")
        on = with_version(result.backend, result.version)
        if result.result == "not tested":
            _test(*place, "error", f"not tested: {result.detail}")
        elif fails:
            broken = BROKEN_PIN.get(result.result) if finding.status == "pinned" else None
            _test(*place, "failure", f"{on}: {broken or 'still diverges'}", _description(finding, show_text))
        elif result.result == "agrees" and not result.missed_a_rare_pin:
            _test(*place)
        else:
            _test(*place, "skipped", _pinned(finding), _description(finding, show_text))
    _write(path, root)


def _properties(report: Report) -> dict[str, str]:
    facts = {"seed": str(report.seed), "cases": str(report.cases), "digest": report.tokenizer.digest}
    for backend in report.backends:
        facts |= {f"{name} of {backend.spec}": str(count) for name, count in asdict(backend.account).items()}
    facts |= {f"verdict on {b.spec}": verdict_of(report, b) for b in report.backends if not b.is_reference}
    return facts | {f"version of {b.spec}": b.version for b in report.backends if b.version}


def _finding(suite: Element, finding: Finding, show_text: bool, *, fails: bool = True) -> None:
    title = heading(finding, show_text=show_text)
    tag, message = ("skipped", _pinned(finding)) if finding.status == "pinned" else ("failure", title)
    if tag == "failure" and not fails:
        why = "exotic" if finding.reach.level == "exotic" else "a fault of the reference"
        tag, message = "skipped", f"{why}, which --fail-on ordinary lets pass"
    _test(suite, finding.backend, f"{finding.id} {title}", tag, message, _description(finding, show_text))


def _backend(suite: Element, backend: BackendReport) -> None:
    if backend.problem:
        _test(suite, backend.spec, "loads and runs", "skipped", f"not tested: {backend.problem}")
    if backend.account.divergences:
        # Open divergences already fail the suite, through a finding or the test "the campaign is complete".
        tag = "skipped" if backend.account.open else ""
        test = _test(
            suite, backend.spec, "every divergence is accounted for", tag, account_of(backend.account)
        )
        SubElement(test, "system-out").text = account_of(backend.account)
    if backend.not_compared:
        _test(suite, backend.spec, "calls that were not compared", "skipped", not_compared_of(backend))
    if backend.is_reference:
        return
    for op in dict.fromkeys((*backend.operations, *backend.tallies)):
        tally = backend.tallies.get(op, Tally())
        if tally.diverged:
            # Each finding has a failing test of its own. This test is skipped, so that a bug fails only once.
            message = f"{tally.diverged:,} calls diverged and {tally.agreed:,} agreed; see the findings"
            _test(suite, backend.spec, op, "skipped", message)
        elif tally.agreed:
            _test(suite, backend.spec, op)
        else:
            _test(suite, backend.spec, op, "skipped", "unsupported" if tally.unsupported else "not tested")


def _pinned(finding: Finding) -> str:
    return f"pinned: {finding.note}" if finding.note else "pinned"


def _description(finding: Finding, show_text: bool) -> list[str]:
    return plain_lines(finding_rows(finding, show_text=show_text))


def _test(
    suite: Element, group: str, name: str, tag: str = "", message: str = "", lines: Sequence[str] = ()
) -> Element:
    test = _element(suite, "testcase", classname=group, name=name)
    if tag:
        _element(test, tag, message=message).text = "\n".join(lines)
    return test


def _element(parent: Element, tag: str, **attributes: str) -> Element:
    """XML cannot hold surrogates or most control characters, so they are written as escapes."""
    return SubElement(parent, tag, {key: printable(value) for key, value in attributes.items()})


def _write(path: Path, root: Element) -> None:
    for element in (root, *root):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")
    except OSError as error:
        raise TokfuzzError(f"cannot write {path}: {error.strerror}") from error
