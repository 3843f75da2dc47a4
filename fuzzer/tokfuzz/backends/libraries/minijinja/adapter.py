"""A chat template on minijinja, set up as Rust servers set it up: Python's methods, and no escaping."""

import re

import minijinja

from tokfuzz.backends.libraries.chat_templates import FUNCTIONS, chat_operations, tojson
from tokfuzz.backends.libraries.loader import Files, Operations, adapter


@adapter("minijinja")
def load(files: Files) -> Operations:
    # minijinja has no extensions, so servers rewrite transformers' `{% generation %}` as a plain block.
    template = re.sub(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})", r"\1with\2", files.chat_template)
    engine = minijinja.Environment(
        templates={"chat": template},
        filters={"tojson": tojson},
        globals=FUNCTIONS,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def render(context: dict[str, object]) -> str:
        return engine.render_template("chat", **context)

    return chat_operations(files, render)
