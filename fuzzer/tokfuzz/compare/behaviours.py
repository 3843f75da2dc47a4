"""Behaviours: small numbers that stand for what a case made the tokenizer do.

Published builds of a library report no code coverage, so behaviours guide atheris, the scheduler and the corpus
instead. There are only so many behaviours, which limits the size of a corpus that keeps one case for each.
"""

import re
import zlib
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.engines.engine import BEHAVIOURS
from tokfuzz.model.case import Case, call_size, features_of, shared_prefix, texts_of
from tokfuzz.model.characters import coarse_class
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.payloads import IDS, MESSAGES
from tokfuzz.model.results import TOKEN_IDS, unpack
from tokfuzz.model.text import byte_length

_CHARACTERS, _TOKENS, _RUN_CHARACTERS = 96, 32, 1 << 16
"""Only the start of a case is looked at: so many characters and tokens, and so many characters for runs."""
_RUN = re.compile(r"(.)\1{3,}+", re.DOTALL)


@lru_cache(maxsize=1 << 16)
def _class(char: str) -> str:
    return f"{coarse_class(char)}{byte_length(char)}{'^' if char.isupper() else ''}"


@cache
def _number(feature: tuple[object, ...]) -> int:
    return zlib.crc32(repr(feature).encode()) % BEHAVIOURS


class Behaviours:
    def __init__(self, tokens: TokenTable) -> None:
        self._tokens = tokens
        self._edges = lru_cache(maxsize=1 << 16)(self._edge_classes)

    def of(self, case: Case, expected: Outcome | None, differs: bool = False) -> set[int]:
        """`expected` is the reference's outcome for the last call, and `differs` says that a backend disagreed."""
        return set(map(_number, self._features(case, expected, differs)))

    def _features(self, case: Case, expected: Outcome | None, differs: bool) -> Iterator[tuple[object, ...]]:
        call = case[-1]
        size = call_size(call).bit_length()
        yield ("size", call.op, bool(call.options), size)
        if differs:
            yield ("differs", call.op, size)
        if len(case) > 1:
            yield ("prefix", shared_prefix(case).bit_length(), size > call_size(case[-2]).bit_length())
        if isinstance(expected, Failure):
            yield ("fails", call.op, expected.kind)
        if call.holds(IDS):
            classes = ["start", *map(self._tokens.id_class, call.ids[:_TOKENS]), "end"]
            yield from (("ids", call.op, bool(call.options), *pair) for pair in pairwise(classes))
            return
        if call.holds(MESSAGES):
            yield from (("chat", feature) for feature in features_of(call))
        for text in texts_of(call)[:4]:
            yield from (("meet", *pair) for pair in set(pairwise(map(_class, text[:_CHARACTERS]))))
            for run, _ in zip(_RUN.finditer(text, 0, _RUN_CHARACTERS), range(8), strict=False):
                yield ("run", _class(run[1]), (run.end() - run.start()).bit_length())
        if isinstance(expected, bytes) and call.operation.result_type is TOKEN_IDS:
            edges = map(self._edges, unpack(expected[: 4 * _TOKENS]))
            yield from (("split", left[1], right[0]) for left, right in pairwise(edges))

    def _edge_classes(self, token: int) -> tuple[str, str]:
        kind = self._tokens.id_class(token)
        if kind != "ordinary":
            return kind, kind
        text = self._tokens.text_of(token)
        return _class(text[0]), _class(text[-1])
