"""Looks tokens up in a library with tiktoken's methods. Tokens are spelled as a tokenizer.json spells them."""

from contextlib import suppress
from typing import Any

from tokfuzz.tokenizer.formats.byte_level import spell, unspell


def id_of(encoding: Any, token: str, markers: dict[str, int]) -> list[int]:
    if token in markers or spell(unspell(token)) == token:
        with suppress(KeyError):
            return [encoding.encode_single_token(token.encode() if token in markers else unspell(token))]
    return []


def token_of(encoding: Any, number: int, markers: dict[str, int]) -> str:
    with suppress(KeyError):
        data: bytes = encoding.decode_single_token_bytes(number)
        return data.decode() if markers.get(data.decode(errors="replace")) == number else spell(data)
    return ""
