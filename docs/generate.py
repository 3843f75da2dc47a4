"""Writes the generated pages: the command reference, and the table of libraries by their known bugs.

`make docs` runs it, and a test checks the result.
"""

import json
from collections import Counter
from pathlib import Path

import typer.main

from tokfuzz.cli.main import app

DOCS = Path(__file__).parent
FAMILIES = {
    "kimi": "Kimi",
    "llama": "Llama",
    "qwen": "Qwen",
    "deepseek": "DeepSeek",
    "tekken": "Tekken",
    "mistral": "Mistral",
    "00k": "OpenAI",
    "gpt2": "GPT-2",
    "smollm2": "SmolLM2",
    "xlm-r": "XLM-R",
    "bert": "BERT",
    "t5": "T5",
    "builtin": "Built-in",
}
"""The family of a tokenizer, by the first of these keys that its name holds."""
LIBRARIES = """# Choosing a library

The causes in [known bugs](known-bugs.md), counted by implementation and tokenizer. `make docs` generates this page
from the stored findings. Each cell is **[ordinary](checking-a-swap.md#who-is-hit)** + exotic causes.

A cause stands under the one tokenizer that its repro uses, though it may hit others too. So an empty cell is no
pass: run `tokfuzz run MODEL -b LIBRARY` on your own model. An implementation with no known cause is not listed.

"""


def commands():
    program = typer.main.get_command(app)
    top = program.context_class(program, info_name="tokfuzz", terminal_width=100, max_content_width=100)
    sections = [f"# Commands\n\n`make docs` generates this page from `--help`.\n\n```\n{top.get_help()}\n```"]
    for name, command in program.commands.items():
        context = command.context_class(command, info_name=name, parent=top)
        sections.append(f"## {name}\n\n```\n{context.get_help()}\n```")
    return "\n\n".join(sections) + "\n"


def libraries():
    counts = Counter()
    for file in (DOCS.parent / "crashes" / "known").glob("*/fixture.json"):
        finding = json.loads(file.read_bytes())["finding"]
        name = finding["tokenizer"]["name"].lower()
        family = next((family for key, family in FAMILIES.items() if key in name), name)
        release = f"{finding['library']} {finding['versions'][finding['backend']]}"
        counts.update((release, column, finding["reach"]["level"]) for column in ("All", family))
    used = sorted({column for _, column, _ in counts})
    columns = [column for column in dict.fromkeys(["All", *FAMILIES.values(), *used]) if column in used]

    def cell(release, column):
        ordinary, exotic = (counts[release, column, level] for level in ("ordinary", "exotic"))
        return f"**{ordinary}**&nbsp;+&nbsp;{exotic}" if ordinary or exotic else ""

    rows = [["Implementation", *columns], ["---", *["---:"] * len(columns)]]
    rows += [[release, *(cell(release, c) for c in columns)] for release in sorted({k[0] for k in counts})]
    return LIBRARIES + "".join(f"| {' | '.join(row)} |\n" for row in rows)


PAGES = {DOCS / "commands.md": commands, DOCS / "choosing-a-library.md": libraries}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
