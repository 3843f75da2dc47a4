"""A chat template on minijinja, set up as Rust servers set it up: Python's methods, and no escaping."""

import re
from typing import Any

import minijinja

from tokfuzz.backends.libraries.chat_templates import FUNCTIONS, by_tools, chat_operations, tojson
from tokfuzz.backends.libraries.loader import Files, Operations, adapter


def compile_template(source: str) -> Any:
    # minijinja has no extensions, so servers rewrite transformers' `{% generation %}` as a plain block.
    template = re.sub(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})", r"\1with\2", source)
    engine = minijinja.Environment(
        templates={"chat": template},
        filters={"tojson": tojson},
        globals=FUNCTIONS,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return lambda context: engine.render_template("chat", **context)


@adapter("minijinja")
def load(files: Files) -> Operations:
    render = compile_template(files.chat_template)
    if files.tool_use_template is not None:
        render = by_tools(render, compile_template(files.tool_use_template))
    return chat_operations(files, render)
