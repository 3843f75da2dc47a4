"""Says when a marker must decode to its own text, whether the file holds it or a call adds it.

A normalizer or a decoder may change a marker's case, accents, spaces and signs by design. So unless the tokenizer
is lossless, only the letters and digits must come back.
"""

import re
import unicodedata

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.added_tokens import added_tokens_in
from tokfuzz.model.case import Call
from tokfuzz.model.results import DECODED_TEXT
from tokfuzz.tokenizer.formats.byte_level import ALPHABET, unspell

_DECODER_NOTATION = re.compile(r"<0x\w\w>|</w>|\bpad\b", re.IGNORECASE)
"""Decoders replace a byte's token and a word's ending, and those for speech drop the padding token."""


def decodes_one_added_token(call: Call, tokens: TokenTable) -> bool:
    """Whether the call adds a token, and then encodes and decodes just that token's text."""
    if call.operation.result_type is not DECODED_TEXT or call.option("skip_special_tokens"):
        return False
    held = [token for token in added_tokens_in(call.options) if token["content"] in call.text]
    own = [token for token in held if token["content"] == call.text]
    if len(own) != 1 or _shares_an_id(call.text, tokens):
        return False
    # The other tokens are matched before a normalized one, and may cut it up.
    return not own[0].get("normalized") or (tokens.lossless and len(held) == 1)


def encodes_one_marker(call: Call, ids: list[int], tokens: TokenTable) -> bool:
    return any(token in tokens.markers and tokens.markers[token].text == call.payload for token in ids[:2])


def comes_back(text: str, decoded: object, tokens: TokenTable) -> bool:
    if tokens.lossless or not isinstance(decoded, str):
        return decoded == text
    is_notation = _DECODER_NOTATION.search(text) and not tokens.byte_level
    return bool(is_notation) or _letters(decoded) == _letters(text)


def _letters(text: str) -> str:
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return "".join(filter(str.isalnum, folded))


def _shares_an_id(text: str, tokens: TokenTable) -> bool:
    """A byte-level vocabulary may spell other bytes with this very text. The added token then gets their id."""
    if text.isascii() or not tokens.byte_level or not set(text) <= set(ALPHABET):
        return False
    return tokens.is_token(unspell(text))
