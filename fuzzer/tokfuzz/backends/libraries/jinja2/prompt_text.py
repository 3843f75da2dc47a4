"""The jinja2 backend with code points in place of ids, so that `chat` gives the prompt's exact text.

Decoding real ids would not give it, because many tokenizers normalize text.
"""

from typing import Any

from tokfuzz.backends.libraries.jinja2 import adapter as jinja2


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    templated: Any = jinja2.load(tokenizer, options)
    templated.encode = lambda text: list(map(ord, text))
    return templated
