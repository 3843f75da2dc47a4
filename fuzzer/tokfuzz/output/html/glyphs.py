"""Splits text into pieces that the page styles differently, and makes invisible characters visible."""

from itertools import groupby
from typing import Literal, NamedTuple

from tokfuzz.model.text import printable, to_parts

Style = Literal["plain", "space", "escape", "byte", "remark"]
_MAX_CHARACTERS = 48


class Glyphs(NamedTuple):
    style: Style
    text: str


def glyphs(text: str, *, is_token: bool = False) -> tuple[Glyphs, ...]:
    """Long text is truncated. In a token's text, a lone surrogate stands for a byte that is not UTF-8."""
    shown: list[Glyphs] = []
    room = _MAX_CHARACTERS
    for unit, count in to_parts(text):
        spelled = [_glyph(char, is_token) for char in unit[:room]]
        if count > 1 and len(unit) > 1:
            spelled = [Glyphs("remark", "("), *spelled, Glyphs("remark", ")")]
        for style, same in groupby(spelled, key=lambda glyph: glyph.style):
            separator = " " if style == "byte" else ""
            shown.append(Glyphs(style, separator.join(glyph.text for glyph in same)))
        if len(unit) > room:
            return (*shown, Glyphs("remark", "…"))
        if count > 1:
            shown.append(Glyphs("remark", f"×{count:,}"))
        room -= len(unit)
    return tuple(shown)


def _glyph(char: str, is_token: bool) -> Glyphs:
    if char == " ":
        return Glyphs("space", "␣")
    if is_token and "\udc80" <= char <= "\udcff":
        return Glyphs("byte", f"{ord(char) - 0xDC00:02X}")
    spelled = printable(char)
    return Glyphs("plain" if spelled == char else "escape", spelled)
