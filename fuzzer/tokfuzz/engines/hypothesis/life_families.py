"""Families for a tokenizer that was copied by its own library, or given new tokens.

Either may take seconds, so a unit of work does it once, and makes all its calls on the result.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from tokfuzz.engines.batches import compare_all
from tokfuzz.engines.engine import Probe
from tokfuzz.engines.hypothesis.explore import explore_machine
from tokfuzz.engines.hypothesis.generator import ENCODE, CallKind, CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, splices
from tokfuzz.engines.hypothesis.sessions import STEPS, Session
from tokfuzz.model.added_tokens import ADDED_TOKENS, AddedToken
from tokfuzz.model.case import Case
from tokfuzz.model.operations import COPIED_BY, WAYS_TO_COPY
from tokfuzz_strategies.added_tokens import added_token_list
from tokfuzz_strategies.characters import NEIGHBOURS
from tokfuzz_strategies.mixes import FRAGMENTS
from tokfuzz_strategies.parts import join
from tokfuzz_strategies.realistic import document_parts

_SECONDS_PER_TOKEN = 1e-5
"""About what a copy takes, for each token of the vocabulary."""
_COPIES_OF_DELAY = 15
_TOKENS = 48
_SESSIONS = 4
_SECONDS = 1.0


class _AfterTheCopy:
    """A probe whose time starts anew, since making the copy may have used up all that the unit of work had."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._deadline = probe, time.monotonic() + _SECONDS

    def expired(self) -> bool:
        return time.monotonic() > self._deadline and self._probe.expired()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._probe, name)


def delay(vocabulary_size: int) -> float:
    """The seconds of search that go before the first copy, so that it does not take much of a short campaign."""
    return _COPIES_OF_DELAY * _SECONDS_PER_TOKEN * vocabulary_size


def copies(gen: CaseGenerator) -> None:
    """The ways of copying take turns. If tokens may be added, every other copy is made after that."""
    turn = gen.context.seed + gen.index
    options: dict[str, Any] = {COPIED_BY: WAYS_TO_COPY[turn % len(WAYS_TO_COPY)]}
    tokens: list[AddedToken] = []
    if gen.context.adds_tokens and "encode_added" in gen.context.operations and gen.index % 2:
        tokens = options[ADDED_TOKENS] = gen.roll(added_token_list, _TOKENS)
    words = [*_contents(tokens), *gen.vocabulary.markers[:_TOKENS]]
    encode: CallKind = ("encode_copy", options)
    texts = [*words, *_around(gen, words), join(gen.roll(document_parts, *gen.sizes(4000, 20_000)))]
    for kind in FRAGMENTS:
        texts += splices(gen.dice, atoms(gen, [kind], 20), 60)
    cases = gen.singles(texts, encode)
    cases += gen.singles(texts[::8], ("encode_copy", options | {"add_special_tokens": True}))
    cases += _decodes(gen, "decode_copy", options, [*words, *texts[::4]])
    _search(gen, cases, encode, words)


def added_tokens(gen: CaseGenerator) -> None:
    tokens = gen.roll(added_token_list, _TOKENS)
    options, words = {ADDED_TOKENS: tokens}, _contents(tokens)
    encode: CallKind = ("encode_added", options)
    cases = _decodes(gen, "decode_added", options, [*words, *(f"a {word} a" for word in words[:12])])
    _search(gen, cases + gen.singles([*words, *_around(gen, words)], encode), encode, words)


def _contents(tokens: list[AddedToken]) -> list[str]:
    return [token["content"] for token in tokens]


def _around(gen: CaseGenerator, words: Sequence[str]) -> list[str]:
    """The words whole, cut and in another case, next to each other and to every kind of character."""
    dice = gen.dice
    pool = [form for word in words for form in (word, word, word, word[:-1], word[1:], word.swapcase())]
    texts = [dice.pick(NEIGHBOURS) + word + dice.pick(NEIGHBOURS) for word in pool]
    texts += [word.join(sides) for word in words for sides in ((" ", " "), ("a  ", "\n a"), ("a", "a"))]
    return texts + splices(dice, [*pool, *atoms(gen, [], len(pool) // 3 + 1)], 600)


def _decodes(gen: CaseGenerator, op: str, options: dict[str, Any], texts: Sequence[str]) -> list[Case]:
    if op not in gen.context.operations:
        return []
    return gen.singles(texts, (op, options)) + gen.singles(
        texts, (op, options | {"skip_special_tokens": True})
    )


def _search(gen: CaseGenerator, cases: list[Case], encode: CallKind, words: Sequence[str]) -> None:
    """Compares the cases, and then sessions that go back and forth between the changed tokenizer and its original."""
    gen.probe.compare(gen.singles(["a"], encode))
    gen.probe = _AfterTheCopy(gen.probe)
    compare_all(cases, gen.probe)
    if not gen.probe.expired():
        kinds = [encode, *([ENCODE] if ENCODE in gen.call_kinds else [])]
        explore_machine(gen, partial(Session, gen, kinds, words), STEPS, _SESSIONS)
