"""Builds witnesses: cases, in tokfuzz's format, on which one bug shows.

A witness is a function of the vocabulary, since markers and ids differ between tokenizers.
"""

from collections.abc import Callable

from .vocabularies import Vocabulary

Witness = Callable[[Vocabulary], dict]

# In a witness's text, this stands for the vocabulary's first marker.
MARKER = "{marker}"


def _filled(text: str, vocabulary: Vocabulary) -> str:
    return text.replace(MARKER, next(iter(vocabulary.markers)))


def encoding(*texts: str, op: str = "encode") -> Witness:
    return lambda vocabulary: {"calls": [{"op": op, "text": _filled(text, vocabulary)} for text in texts]}


def decoding(*texts: str, skip_special_tokens: bool = False) -> Witness:
    """One call that decodes the ids of all these texts."""

    def case(vocabulary: Vocabulary) -> dict:
        encode = vocabulary.encoder(vocabulary.pattern)
        parts = [part for text in texts for part in vocabulary.split_at_markers(_filled(text, vocabulary))]
        ids = [token for part in parts for token in (encode(part) if isinstance(part, str) else [part])]
        return {"calls": [{"op": "decode", "ids": ids, "skip_special_tokens": skip_special_tokens}]}

    return case


def segmenting(*segments: tuple[str, bool]) -> Witness:
    def case(vocabulary: Vocabulary) -> dict:
        filled = [{"text": _filled(text, vocabulary), "allow_special": allow} for text, allow in segments]
        return {"calls": [{"op": "encode_segments", "segments": filled}]}

    return case


def chatting(*messages: tuple[str, str], **options: bool) -> Witness:
    def case(vocabulary: Vocabulary) -> dict:
        filled = [{"role": role, "content": _filled(text, vocabulary)} for role, text in messages]
        return {"calls": [{"op": "chat", "messages": filled, **options}]}

    return case


def in_turn(*witnesses: Witness) -> Witness:
    return lambda vocabulary: {"calls": [call for each in witnesses for call in each(vocabulary)["calls"]]}
