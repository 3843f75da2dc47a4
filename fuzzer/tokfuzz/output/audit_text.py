"""Describes an audit in sentences and rows of escaped text, for the terminal, JUnit and the HTML report."""

from collections.abc import Sequence

from tokfuzz.model.audit import AuditedBackend, AuditReport, ChangeGroup, RecordName, SkipGroup
from tokfuzz.model.finding import Finding
from tokfuzz.model.text import printable, shortened
from tokfuzz.output.finding_text import Row, heading, with_version
from tokfuzz.output.wording import counted, duration

_LONGEST_ID = 60


def percent(part: int, whole: int) -> str:
    """Never rounds to 0% or to 100%, which would say that none or all are hit."""
    share = 100 * part / whole
    if 0 < share < 0.05 or 99.95 <= share < 100:
        return "under 0.1%" if share < 1 else "over 99.9%"
    return "100%" if part == whole else f"{share:.1f}%"


def headline(report: AuditReport, backend: AuditedBackend) -> str:
    """The answer for one backend, such as "112 of 2,820 prompts change (4.0%), all from one cause"."""
    name = printable(f"{with_version(backend.spec, backend.version)}: ") * (len(report.backends) > 1)
    changed, compared = backend.changed, backend.compared
    if not compared:
        return f"{name}No prompt was compared" + printable(f": {backend.problem}") * bool(backend.problem)
    sentence = f"{changed:,} of {counted(compared, 'prompt')} change{'s' * (changed == 1)}"
    if changed:
        sentence += f" ({percent(changed, compared)}), {_causes(backend)}"
    if others := report.records - compared:
        sentence += f"; {others:,} more {'was' if others == 1 else 'were'} not compared"
    return (
        name + sentence + ", but the audit is not complete" * bool(report.gaps and not changed and not others)
    )


def _causes(backend: AuditedBackend) -> str:
    known = [group for group in backend.groups if group.finding or group.policy]
    explained = sum(group.records for group in known)
    causes = "one cause" if len(known) == 1 else f"{len(known)} causes"
    if not known:
        return "from a cause that is not known yet"
    if explained < backend.changed:
        return f"{explained:,} from {causes} and {backend.changed - explained:,} not explained yet"
    return f"{'all ' * (len(known) == 1 < explained)}from {causes}"


def set_up_line(report: AuditReport) -> str:
    tested = ", ".join(with_version(b.spec, b.version) for b in report.backends)
    references = ", ".join(with_version(*reference) for reference in report.references.items())
    files = report.files[0] if len(report.files) == 1 else counted(len(report.files), "file")
    scope = f"{counted(report.records, 'record')} of {files} in {duration(report.seconds)}"
    return printable(f"{report.tokenizer.name}: {tested} against {references} ({scope})")


def group_title(group: ChangeGroup, finding: Finding | None, *, show_text: bool) -> str:
    if finding:
        return heading(finding, show_text=show_text)
    if group.finding:
        return "a finding that is no longer listed"
    return f"a difference of policy: {group.policy}" if group.policy else "no finding explains these yet"


def group_rows(backend: AuditedBackend, group: ChangeGroup, finding: Finding | None) -> list[Row]:
    share = (
        f"{counted(group.records, 'prompt')}, {percent(group.records, backend.compared)} of those compared"
    )
    if len(backend.groups) > 1:
        share += f" and {percent(group.records, backend.changed)} of those that change"
    rows = [
        ("share", share),
        ("tokens", _token_change(group)),
        ("records", _first(group.first, group.records)),
    ]
    if group.unconfirmed:
        rows.append(
            ("caution", f"{group.unconfirmed:,} of these changed once, but not when they were replayed.")
        )
    if group.policy:
        rows.append(("policy", "`tokfuzz run` excuses this, but the prompts change all the same."))
    if finding and finding.status == "pinned":
        rows.append(("pinned", "The finding is pinned, but the prompts change all the same."))
    return rows


def _token_change(group: ChangeGroup) -> str:
    parts = []
    if group.counted and not (group.least_growth or group.most_growth):
        parts.append("other ids, and as many as before")
    elif group.counted:
        each = " to ".join(
            dict.fromkeys(f"{n:+,}" if n else "0" for n in (group.least_growth, group.most_growth))
        )
        growth = group.actual_tokens - group.expected_tokens
        parts.append(
            f"{group.expected_tokens:,} become {group.actual_tokens:,} ({growth:+,}), {each} a prompt"
        )
    if failed := group.records - group.counted:
        parts.append(f"one side gives no ids for {counted(failed, 'prompt')}")
    return "; ".join(parts)


def _first(names: Sequence[RecordName], total: int) -> str:
    parts, file = [], None
    for name in names:
        own_id = "" if name.id is None else f" ({shortened(str(name.id), _LONGEST_ID)})"
        parts.append(f"{name.file} " * (name.file != file) + f"#{name.record}{own_id}")
        file = name.file
    return printable(", ".join(parts) + f", and {total - len(names):,} more" * (total > len(names)))


def skip_line(group: SkipGroup) -> str:
    on = f" on {group.backend}" if group.backend else ""
    which = f" ({_first(group.first, group.records)})" if group.first else ""
    return printable(f"{counted(group.records, 'record')} not compared{on}: {group.reason}") + which


def why_no_pass(report: AuditReport) -> str:
    """For an audit in which no record changes."""
    skipped = "some records were not compared"
    return "; ".join([*report.gaps, *[skipped] * bool(report.skipped)])
