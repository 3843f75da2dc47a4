"""Describes a finding as rows of a label and escaped text, for the terminal, the reports and `finding.txt`."""

from collections.abc import Callable, Sequence

from tokfuzz.model.case import Call, Case, call_size
from tokfuzz.model.display import case_source, example_source, first_difference, outcome_line, token_line
from tokfuzz.model.finding import Finding
from tokfuzz.model.operations import OUTPUT
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.report import BackendReport
from tokfuzz.model.results import OFFSETS, TEXT_LIST, unpack
from tokfuzz.model.text import printable
from tokfuzz.output.wording import counted

Row = tuple[str, str]
_NEVER_TRIED = "everyday input has not been tried yet, which a replay does"


def with_version(spec: str, version: str) -> str:
    return spec if not version or version in spec else f"{spec} {version}"


def lineup_text(backends: Sequence[BackendReport]) -> str:
    tested, references = (
        ", ".join(with_version(b.spec, b.version) for b in backends if b.is_reference == role)
        for role in (False, True)
    )
    if all(backend.alone for backend in backends if not backend.is_reference):
        return f"{tested} alone, with no second implementation"
    return f"{tested} against {references}"


def heading(finding: Finding, *, show_text: bool = True) -> str:
    return printable(finding.title if show_text else f"{finding.library}: {finding.kind} divergence")


def diff_rows(
    call: Call, expected: Outcome | None, actual: Outcome, text_of: Callable[[int], str | None]
) -> list[Row]:
    """Rows that show both outcomes around their first difference, each with the text of its tokens there."""
    index = first_difference(expected, actual)
    rows = []
    for label, outcome in (("expected", expected), ("actual", actual)):
        if outcome is not None:
            rows.append((label, outcome_line(outcome, call.op, index)))
            if OUTPUT not in call.options and (tokens := token_line(outcome, call.op, index, text_of)):
                rows.append(("", tokens))
    if index is not None and call.operation.result_type not in (OFFSETS, TEXT_LIST):
        rows.append(("differs at", f"{'character' if isinstance(actual, str) else 'index'} {index:,}"))
    return rows


def textless_rows(case: Case, expected: Outcome | None, actual: Outcome) -> list[Row]:
    """Rows for `--no-text`. They hold only sizes and positions, since even ids would give the text away."""

    def measure(outcome: Outcome) -> str:
        if isinstance(outcome, Failure):
            return outcome.kind
        if isinstance(outcome, str):
            return f"{len(outcome):,} characters"
        return f"{len(unpack(outcome)) if isinstance(outcome, bytes) else outcome:,} ids"

    rows = [("input", f"{call.op} of size {call_size(call):,}") for call in case[-6:]]
    rows += [
        (label, measure(o)) for label, o in (("expected", expected), ("actual", actual)) if o is not None
    ]
    index = first_difference(expected, actual)
    return rows + ([] if index is None else [("differs at", f"index {index:,}")])


def reach_sentence(finding: Finding) -> str:
    """Who is hit, in words that hold no input."""
    reach = finding.reach
    if reach.level == "ordinary":
        return f"Ordinary: it is set off by {reach.source}."
    if reach.level == "exotic":
        return f"Exotic: {reach.reason}."
    return f"Unclassed, so it counts as ordinary: {reach.reason or _NEVER_TRIED}."


def reach_rows(finding: Finding, *, show_text: bool = True) -> list[Row]:
    reach = finding.reach if show_text else finding.reach.without_text()
    rows = [("who is hit", reach_sentence(finding))]
    rows += [("then" if i else "example", line) for i, line in enumerate(example_source(reach.example))]
    return rows + [("change", reach.change)] * bool(reach.change)


def finding_rows(finding: Finding, *, full: bool = True, show_text: bool = True) -> list[Row]:
    versions, about = finding.versions, finding.explanation
    against = with_version(finding.reference, versions.get(finding.reference, ""))
    backend = with_version(finding.backend, versions.get(finding.backend, ""))
    check = f", against {against}" if finding.check == "reference" else f" ({_CHECKS[finding.check]})"
    rows = [("backend", backend + check)]
    if finding.mutation:
        rows.append(("variant", finding.mutation.description))
    if finding.mutation and finding.mutation.replaces_vocabulary:
        rows.append(("latent", "No token of the model's own vocabulary was found that shows this."))
    if show_text:
        rows += [("input" if i == 0 else "then", line) for i, line in enumerate(case_source(finding.case))]
        rows += diff_rows(finding.case[-1], finding.expected, finding.actual, finding.tokens.get)
        rows += [("symptom", about.symptom), ("boundary", about.boundary)]
        rows += [("files" if i == 0 else "", line) for i, line in enumerate(about.files)]
    else:
        rows += textless_rows(finding.case, finding.expected, finding.actual)
    rows += reach_rows(finding, show_text=show_text)
    if not finding.rate:
        rows.append(("rate", "Such answers came several times in the search, but no replay gave one again."))
    elif finding.rate < 0.02:
        rows.append(("rate", f"It shows in about one call in {1 / finding.rate:,.0f}."))
    elif finding.rate < 1:
        rows.append(("rate", f"It reproduces in {finding.rate:.0%} of cold replays."))
    if not finding.confirmed_cold:
        rows.append(("caution", "Not confirmed cold: a server cannot be restarted."))
    if finding.private:
        rows.append(("private", "It may derive from your own prompts."))
    if full:
        rows += [
            ("varies" if i == 0 else "", line) for i, line in enumerate(about.varies if show_text else ())
        ]
        found = f"after {finding.first_seen_s} s by {finding.found_by}, with seed {finding.seed} on {finding.cpus} CPUs"
        rows += [
            ("stage", about.stage and f"probably {about.stage}"),
            ("votes", about.votes),
            ("harm", about.harm.label),
            ("tokenizer", f"{finding.tokenizer.name} (digest {finding.tokenizer.digest[:12]})"),
            ("status", finding.status + (f": {finding.note}" if finding.note else "")),
            ("merged into", finding.merged_into),
            ("found", f"{found}; {counted(finding.hits, 'hit')}"),
        ]
    return [(label, printable(text)) for label, text in rows if text]


_CHECKS = {
    "itself": "against its own plain calls",
    "survives": "valid input must get an answer",
    "cold": "against itself in a fresh process",
    "roundtrip": "decoding its own ids",
    "control": "plain text must give no marker's id",
    "equivalent": "against its own plainer calls",
    "spans": "positions against its own tokens",
    "growth": "CPU time against text length",
}


def plain_lines(rows: list[Row]) -> list[str]:
    return [f"  {label:<11}{text}" for label, text in rows]
