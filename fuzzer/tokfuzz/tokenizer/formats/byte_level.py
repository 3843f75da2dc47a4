"""The printable alphabet in which byte-level `tokenizer.json` files spell bytes."""

import codecs

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]

ALPHABET = "".join(chr(b if b in _PRINTABLE else 256 + _SHIFTED.index(b)) for b in range(256))
"""The character for each byte."""

UTF8_BYTES = bytes(byte for byte in range(0xF5) if byte not in (0xC0, 0xC1))
"""The bytes that can occur in UTF-8."""

_BYTE_OF = {ord(character): byte for byte, character in enumerate(ALPHABET)}


def spell(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def unspell(token: str) -> bytes:
    """The bytes that a token spells. As in tokenizers, a token outside the alphabet stands for its own text."""
    try:
        return codecs.charmap_encode(token, "strict", _BYTE_OF)[0]
    except UnicodeEncodeError:
        return token.encode("utf-8", "replace")
