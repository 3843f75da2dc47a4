"""smg's chat fixtures: for each case its messages and tools, and the prompt as ids and as text."""

import json
from collections.abc import Mapping, Sequence

from tokfuzz.model.case import Call

SUFFIX = "_chat_fixtures.json"
K3_FILE = "k3_render_ids_fixtures.json"
"""The name under which smg's test of Kimi K3 reads its fixtures."""
FLAT_DIFFERS_FILE = "FLAT_DIFFERS.txt"


Prompts = Mapping[str, tuple[Call, list[int], str]]
"""For each case's name: its call, and the prompt as ids and as text."""


def files(key: str, prompts: Prompts) -> dict[str, bytes]:
    return {key + SUFFIX: _fixtures(prompts)}


def _fixtures(prompts: Prompts) -> bytes:
    rows = []
    for name, (call, ids, text) in prompts.items():
        row = {"messages": call.payload, "tools": call.option("tools"), "ids": ids, "text": text}
        rows.append(f"  {json.dumps(name)}: {json.dumps(row)}")
    return ("{\n" + ",\n".join(rows) + "\n}\n").encode()


def k3_files(prompts: Prompts, flat_differs: Sequence[str]) -> dict[str, bytes]:
    """`flat_differs` names the cases whose prompt gives other ids when it is encoded as one string.

    smg's test demands that exactly these stand in its list FLAT_DIFFERS, so they are written as its Rust lines.
    """
    return {
        K3_FILE: _fixtures(prompts),
        FLAT_DIFFERS_FILE: "".join(f"{json.dumps(name)},\n" for name in flat_differs).encode(),
    }
