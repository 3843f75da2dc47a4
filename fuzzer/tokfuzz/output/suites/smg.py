"""smg's chat fixtures: for each case its messages and tools, and the prompt as ids and as text."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tokfuzz.model.case import Call, Case
from tokfuzz.model.case_json import case_from_json
from tokfuzz.model.outcome import unpack
from tokfuzz.model.text import has_surrogate
from tokfuzz.output.suites.fields import expect, required
from tokfuzz.output.suites.suite import Export, Fixture, Suite, foreign_obstacle

SUFFIX = "_chat_fixtures.json"


def write(suites: Sequence[Suite]) -> Export:
    export = Export()
    for suite in suites:
        rows = []
        for fixture in suite.fixtures:
            obstacle = _obstacle(suite, fixture)
            row = None if obstacle else _row(suite, fixture)
            if export.admits(suite, fixture, None if row else obstacle or "its ids do not spell the prompt"):
                rows.append(f"  {json.dumps(fixture.name)}: {json.dumps(row)}")
        if not suite.tokenizer.mutation:
            export.files[suite.key + SUFFIX] = ("{\n" + ",\n".join(rows) + "\n}\n").encode()
    return export


def _obstacle(suite: Suite, fixture: Fixture) -> str | None:
    if obstacle := foreign_obstacle(suite, fixture, ("chat",)):
        return obstacle
    if len(fixture.case) > 1:
        return "it has several calls"
    if options := sorted(set(fixture.case[0].options) - {"tools"}):
        return f"the format has no {options[0]}"
    # Keys can hold one too.
    return (
        "it holds a lone surrogate" if has_surrogate(json.dumps(fixture.case, ensure_ascii=False)) else None
    )


def _row(suite: Suite, fixture: Fixture) -> dict[str, Any] | None:
    call, packed = fixture.case[0], fixture.answers[0].outcome
    assert isinstance(packed, bytes)
    text = suite.ask([Call("decode", unpack(packed))])[0].outcome
    if not isinstance(text, str):
        return None
    if not suite.tokenizer.lossless and suite.ask([Call("encode", text)])[0].outcome != packed:
        return None
    return {"messages": call.payload, "tools": call.option("tools"), "ids": unpack(packed), "text": text}


def read(data: Any, path: Path) -> Iterator[Case]:
    for name, row in expect(data, dict, str(path)).items():
        where = f"{path}, case {name[:60]!r}"
        call = {"op": "chat", "messages": required(row, "messages", list, where), "tools": row.get("tools")}
        yield case_from_json({"calls": [call]}, where)
