"""The calls with which `diff` looks for a text, ids or a conversation on which two tokenizers disagree."""

import unicodedata
from collections.abc import Sequence

from tokfuzz.model.case import Call, make_call, texts_of
from tokfuzz.model.outcome import Outcome
from tokfuzz.model.results import unpack
from tokfuzz.model.text import has_surrogate
from tokfuzz.tokenizer.diff.difference import Difference
from tokfuzz_strategies.conversations import conversation
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.mixes import fragment, mixed_text
from tokfuzz_strategies.realistic import line
from tokfuzz_strategies.vocabulary import Vocabulary

_MIXED_TEXTS, _LINES, _CONVERSATIONS = 2_000, 200, 120
_FOCUS_TEXTS, _FRAGMENTS_AROUND = 40, 6
_MARKERS_TRIED = 40
_FOR_EACH_OTHER_OPERATION = 300
_LONGEST_TEXT = 2_000
_SIDES = (" ", "a", "\n", "1", ".")
_PLAIN_TEXTS = ("a", "Hello world", " a", "a ", "a  b", "It's 12345.\n\n", "Café", "a" * 200)
_TURNS = [{"role": role, "content": "Hi"} for role in ("system", "user", "assistant")]


def general_texts(vocabulary: Vocabulary) -> list[str]:
    """The seed is fixed, so that the same files always get the same report."""
    dice = Dice("diff")
    texts = [
        *_PLAIN_TEXTS,
        *(text for marker in vocabulary.markers[:_MARKERS_TRIED] for text in _around(marker)),
    ]
    texts += [mixed_text(dice, vocabulary) for _ in range(_MIXED_TEXTS)]
    texts += [line(dice, vocabulary) for _ in range(_LINES)]
    return [text for text in dict.fromkeys(texts) if len(text) <= _LONGEST_TEXT and not has_surrogate(text)]


def text_calls(texts: Sequence[str]) -> list[Call]:
    some = texts[:: 1 + len(texts) // _FOR_EACH_OTHER_OPERATION]
    return [
        *(make_call("encode", text) for text in texts),
        *(make_call("encode", text, add_special_tokens=True) for text in some),
        *(make_call(op, text) for op in ("encode_ordinary", "encode_offsets") for text in some),
    ]


def decode_calls(encoded: Sequence[Outcome]) -> list[Call]:
    """Decodes ids that encoding gave, because libraries differ by policy on ids that no text gives."""
    id_lists = [unpack(ids) for ids in dict.fromkeys(encoded) if isinstance(ids, bytes) and ids]
    return _decoding(id_lists[:: 1 + len(id_lists) // _FOR_EACH_OTHER_OPERATION])


def _decoding(id_lists: Sequence[list[int]]) -> list[Call]:
    return [make_call("decode", ids, skip_special_tokens=skip) for ids in id_lists for skip in (False, True)]


def chat_calls(vocabulary: Vocabulary) -> list[Call]:
    dice = Dice("diff")
    plain = (_TURNS[1:2], _TURNS[:2], _TURNS[1:], _TURNS[1:] + _TURNS[1:2])
    calls = [make_call("chat", turns, add_generation_prompt=add) for turns in plain for add in (True, False)]
    requests = (conversation(dice, vocabulary, None) for _ in range(_CONVERSATIONS))
    calls += [make_call("chat", request.pop("messages"), **request) for request in requests]
    return [
        call
        for call in calls
        if all(len(t) <= _LONGEST_TEXT and not has_surrogate(t) for t in texts_of(call))
    ]


def aimed_calls(difference: Difference, vocabulary: Vocabulary) -> list[Call]:
    """Calls made of the tokens that the difference concerns."""
    dice = Dice("diff")
    focus = [text for text in difference.focus if not has_surrogate(text)]
    texts = list(focus)
    for text in (text for text in focus[:_FOCUS_TEXTS] if len(text) <= _LONGEST_TEXT):
        texts += _around(text)
        others = [fragment(dice, vocabulary) for _ in range(_FRAGMENTS_AROUND)]
        texts += [
            mixed for other in others if not has_surrogate(other) for mixed in (other + text, text + other)
        ]
    ordinary = [make_call("encode_ordinary", text) for text in focus]
    return [*(make_call("encode", t) for t in texts), *ordinary, *_decoding([[i] for i in difference.ids])]


def _around(text: str) -> list[str]:
    beside = [both for side in _SIDES for both in (side + text, text + side)]
    return [text, text * 2, text.upper(), text.lower(), f"a {text} b", *beside]


def is_old_unicode(call: Call) -> bool:
    """Whether all its characters have kept their category since Unicode 3.2, so that any two libraries agree."""
    old, new = unicodedata.ucd_3_2_0.category, unicodedata.category
    return all("Cn" != old(char) == new(char) for text in texts_of(call) for char in text)
