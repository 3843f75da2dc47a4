"""Shows how the backends did on one case."""

from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text

from tokfuzz.compare.one_case import CaseCompared
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.display import call_source, outcome_line
from tokfuzz.model.outcome import outcome_to_json
from tokfuzz.model.text import printable
from tokfuzz.output.finding_text import diff_rows, textless_rows, with_version
from tokfuzz.output.terminal import print_rows


class Checked(NamedTuple):
    compared: CaseCompared
    tokens: TokenTable
    symptoms: dict[tuple[str, int], str]
    """A sentence on how a chat prompt differs, by the backend's spec and the index of the call."""
    missing: dict[str, str]
    """The backends that the user named but that could not be compared, each with the reason."""


def check_document(checked: Checked, *, show_text: bool) -> dict[str, Any]:
    compared = checked.compared
    return {
        "agree": compared.agree and not checked.missing,
        "not_compared": checked.missing,
        "results": {
            spec: [
                outcome_to_json(outcome, call.op) if show_text else None
                for call, outcome in zip(compared.case, outcomes, strict=True)
            ]
            for spec, outcomes in compared.outcomes.items()
        },
        "verdicts": {spec: [v.result for v in verdicts] for spec, verdicts in compared.verdicts.items()},
        "references": compared.references,
        "versions": compared.versions,
    }


def print_check(console: Console, checked: Checked, *, show_text: bool) -> None:
    compared = checked.compared
    for i, call in enumerate(compared.case):
        console.print(call_source(call) if show_text else call.op, style="bold")
        for spec, outcomes in compared.outcomes.items():
            name = printable(with_version(spec, compared.versions[spec]))
            verdict = compared.verdicts[spec][i] if spec in compared.verdicts else None
            word = "reference" if verdict is None else verdict.result.replace("_", " ")
            if verdict is None or verdict.result not in ("diverged", "policy"):
                console.print(
                    f"{name}: {word}" + (f", {outcome_line(outcomes[i], call.op)}" if show_text else "")
                )
                continue
            console.print(Text(f"{name}: {word} ({verdict.kind})", "red" if verdict.diverged else "yellow"))
            if not show_text:
                print_rows(console, textless_rows((call,), verdict.expected, verdict.actual))
                continue
            rows = diff_rows(call, verdict.expected, verdict.actual, checked.tokens.text_of)
            if symptom := checked.symptoms.get((spec, i)):
                rows.append(("symptom", symptom))
            print_rows(console, rows)
