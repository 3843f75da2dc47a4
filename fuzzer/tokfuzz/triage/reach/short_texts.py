"""Short everyday texts: the samples of `samples.toml`, and what editors, clipboards and chunkers make of them."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

Labelled = tuple[str, str]
"""A text, and a phrase that says what it is."""

_FORMS: Mapping[str, Callable[[str], str]] = {
    "{}": lambda text: text,
    "{} with CRLF line ends": lambda text: text.replace("\n", "\r\n"),
    "{} with spaces at the ends of lines": lambda text: text.replace("\n", " \n"),
    "{}, indented": lambda text: re.sub("(?m)^", "    ", text),
    "{} in capitals": str.upper,
    "{} with decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}
_BLANK_FIELDS = ("", " ", "  ", "\n", "\n\n", "\t", "\r\n")


@cache
def samples() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "samples.toml").read_text(encoding="utf-8"))


@cache
def short_texts() -> dict[str, str]:
    """Each text with a phrase that says what it is. The most natural come first, and among those plain ASCII."""
    whole = sorted(
        ((text, name) for group in ("prose", "layout", "code") for name, text in samples()[group].items()),
        key=lambda each: not each[0].isascii(),
    )
    texts = [(change(text), form.format(name)) for form, change in _FORMS.items() for text, name in whole]
    texts += [("\ufeff" + text, f"{name} after a byte order mark") for text, name in whole[::8]]
    texts += [
        (line, f"a line of {name}") for text, name in whole for line in text.split("\n") if line.strip()
    ]
    texts += [(text[: len(text) // 2], f"{name}, cut short") for text, name in whole]
    texts += [(blank, "a blank field") for blank in _BLANK_FIELDS]
    labels: dict[str, str] = {}
    for text, name in texts:
        labels.setdefault(text, name)
    return labels


def carried(piece: str) -> Iterator[Labelled]:
    """The piece inside each carrier."""
    for name, carriers in samples()["carriers"].items():
        for carrier in carriers:
            yield carrier.replace("{}", piece), f"its trigger in {name}"
