"""The jinja2 backend with code points in place of ids, so that `chat` gives the prompt's exact text.

Decoding real ids would not give the exact text, because many tokenizers normalize it.
"""

from typing import Any

from tokfuzz.backends.libraries.jinja2 import adapter


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    return adapter.load(tokenizer, options | {"code_points": True})
