"""Shows the result of `tokfuzz diff`, as text and as JSON."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text

from tokfuzz.model.case import Call
from tokfuzz.model.case_json import case_to_json
from tokfuzz.model.display import call_source, first_difference, outcome_line, token_line
from tokfuzz.model.outcome import Outcome, outcome_to_json
from tokfuzz.model.text import printable
from tokfuzz.output.finding_text import Row
from tokfuzz.output.terminal import print_rows
from tokfuzz.output.wording import counted
from tokfuzz.tokenizer.diff.difference import Difference, Item
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.tokens import read_table

DIFF_VERSION = 1
_ITEMS_SHOWN = 5
_ONE_LINE = 100


class Example(NamedTuple):
    """A call on which the two sides' references disagree."""

    call: Call
    outcomes: tuple[Outcome, Outcome]
    references: tuple[str, str]


class Shown(NamedTuple):
    difference: Difference
    example: Example | None
    no_example: str = ""
    """Why there is none."""


@dataclass(frozen=True)
class Diffed:
    a: Tokenizer
    b: Tokenizer
    differences: tuple[Shown, ...]
    not_compared: tuple[str, ...]
    ignored: tuple[str, ...]
    calls_agreed: int = 0
    """If the files show no difference, the number of calls on which both references were seen to agree."""


def diff_document(result: Diffed) -> dict[str, Any]:
    return {
        "version": DIFF_VERSION,
        "same": not result.differences,
        "a": _side_document(result.a),
        "b": _side_document(result.b),
        "differences": list(map(_difference_document, result.differences)),
        "not_compared": result.not_compared,
        "ignored": result.ignored,
        "calls_agreed": result.calls_agreed,
    }


def _side_document(tokenizer: Tokenizer) -> dict[str, Any]:
    ref = tokenizer.ref
    return {"name": ref.name, "format": ref.format, "revision": ref.revision, "digest": ref.digest}


def _difference_document(shown: Shown) -> dict[str, Any]:
    difference, example, no_example = shown
    return {
        "part": difference.part,
        "summary": difference.summary,
        "count": difference.count,
        "items": [item._asdict() for item in difference.items],
        "example": example and _example_document(example),
        "no_example": no_example or None,
    }


def _example_document(example: Example) -> dict[str, Any]:
    a, b = (outcome_to_json(outcome, example.call.op) for outcome in example.outcomes)
    return {"case": case_to_json((example.call,)), "a": a, "b": b, "references": example.references}


def print_diff(console: Console, result: Diffed) -> None:
    for name, side in (("A", result.a), ("B", result.b)):
        revision = f"@{side.ref.revision[:10]}" if side.ref.revision else ""
        console.print(printable(f"{name}  {side.ref.source}{revision} ({side.format}, {side.size:,} ids)"))
    for shown in result.differences:
        console.print()
        console.print(Text(printable(shown.difference.title), "bold"))
        print_rows(console, [(label, printable(text)) for label, text in _rows(shown, result)])
    for title, notes in (("Ignored", result.ignored), ("Not compared", result.not_compared)):
        if notes:
            console.print(f"\n{title}:")
            console.print("\n".join(f"  {printable(note)}" for note in notes))
    console.print()
    console.print(Text(_verdict(result), "bold"))


def _rows(shown: Shown, result: Diffed) -> list[Row]:
    difference, example, no_example = shown
    items = difference.items[:_ITEMS_SHOWN]
    lines = [line for item in items for line in _item_lines(item)]
    if items and difference.count > len(items):
        lines.append(f"… and {difference.count - len(items):,} more")
    rows = [("" if i else "what", line) for i, line in enumerate(lines)]
    if example is None:
        return [*rows, ("no example", no_example)]
    op, index = example.call.op, first_difference(*example.outcomes)
    rows.append(("example", call_source(example.call)))
    for name, side, outcome in zip("AB", (result.a, result.b), example.outcomes, strict=True):
        rows.append((f"{name} gives", outcome_line(outcome, op, index)))
        if tokens := token_line(outcome, op, index, dict(enumerate(read_table(side.folder)["texts"])).get):
            rows.append(("", tokens))
    return rows


def _item_lines(item: Item) -> list[str]:
    if len(item.line) <= _ONE_LINE:
        return [item.line]
    return [f"{item.name}:", f"  A  {item.a or 'none'}", f"  B  {item.b or 'none'}"]


def _verdict(result: Diffed) -> str:
    left_out = "what was not compared" if result.not_compared else ""
    if count := len(result.differences):
        examples = sum(shown.example is not None for shown in result.differences)
        return f"They differ: {counted(count, 'difference')}, {examples} with an example."
    checked = f" Their references agree on {counted(result.calls_agreed, 'call')}." * bool(
        result.calls_agreed
    )
    return f"They mean the same{left_out and f', apart from {left_out}'}.{checked}"
