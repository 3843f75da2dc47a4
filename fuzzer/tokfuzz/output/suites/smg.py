"""smg's chat fixtures: for each case its messages and tools, and the prompt as ids and as text."""

import json
from collections.abc import Mapping

from tokfuzz.model.case import Call

SUFFIX = "_chat_fixtures.json"


def files(key: str, prompts: Mapping[str, tuple[Call, list[int], str]]) -> dict[str, bytes]:
    rows = []
    for name, (call, ids, text) in prompts.items():
        row = {"messages": call.payload, "tools": call.option("tools"), "ids": ids, "text": text}
        rows.append(f"  {json.dumps(name)}: {json.dumps(row)}")
    return {key + SUFFIX: ("{\n" + ",\n".join(rows) + "\n}\n").encode()}
