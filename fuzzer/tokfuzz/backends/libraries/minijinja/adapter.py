"""A chat template on minijinja, set up as Rust servers set it up: Python's methods, and no escaping."""

import re
from importlib.metadata import version
from typing import Any

import minijinja

from tokfuzz.backends.libraries.chat_templates import FUNCTIONS, Templated, template_of, tojson

# minijinja has no extensions, so servers rewrite transformers' `{% generation %}` as a plain block.
_GENERATION = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Templated:
    engine = minijinja.Environment(
        templates={"chat": _GENERATION.sub(r"\1with\2", template_of(tokenizer))},
        filters={"tojson": tojson},
        globals=FUNCTIONS,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return Templated(
        tokenizer, lambda context: engine.render_template("chat", **context), version("minijinja")
    )
