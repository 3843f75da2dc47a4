"""A state machine over the calls that one tokenizer is sent in a row, for whatever it keeps between them.

Hypothesis chooses the steps, and which earlier text each step comes back to. A step costs it as much as dozens of
calls, so the machine plays the same steps on many texts at once, and each play becomes one case.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, precondition, rule

from tokfuzz.engines.hypothesis.explore import compare_example, explore_machine
from tokfuzz.engines.hypothesis.generator import CallKind, CaseGenerator
from tokfuzz.model.case import Call, make_call
from tokfuzz_strategies.markers import whole_marker
from tokfuzz_strategies.mixes import fragment
from tokfuzz_strategies.prefixes import original, tails, twin
from tokfuzz_strategies.sizes import size

STEPS = 6
_PLAYS_BY_SIZE = {100: 32, 24: 48, 600: 16, 10_000: 4}
"""For each limit on the length of the first text, how many plays there are."""
_MOST_CALLS, _MOST_WORDS = 1100, 9000
"""The most that one step sends in order to fill a cache."""


def _if_offered(*ops: str) -> Callable[[Any], Any]:
    return precondition(lambda session: not session.gen.context.operations.isdisjoint(ops))


class Session(RuleBasedStateMachine):
    rows: Bundle[int] = Bundle("rows")
    """The number of a row of texts that was sent. A row has one text for each play."""

    def __init__(self, gen: CaseGenerator, call_kinds: Sequence[CallKind], words: Sequence[str]) -> None:
        """Every play ends in the first of `call_kinds`. Any `words` are mixed into the texts."""
        super().__init__()
        self.gen, self._call_kinds, self._words = gen, call_kinds, words
        self._rows: list[list[str]] = []
        self._plays: list[list[Call]] = []

    @initialize(target=rows, longest=st.sampled_from(list(_PLAYS_BY_SIZE)))
    def start(self, longest: int) -> int:
        gen = self.gen
        self._plays = [[] for _ in range(_PLAYS_BY_SIZE[longest])]
        words = gen.dice.picks(self._words or [""], len(self._plays))
        # Calls differ in what they make of a marker, which a cache that they share may overlook.
        ends = gen.dice.picks(("", "", "", gen.roll(whole_marker)), len(words))
        texts = (word + gen.roll(original, longest) + end for word, end in zip(words, ends, strict=True))
        return self._send(list(texts))

    @rule(row=rows)
    def repeat(self, row: int) -> None:
        self._send(self._rows[row])

    @rule(row=rows, choice=st.integers(0, 11))
    def repeat_in_another_call(self, row: int, choice: int) -> None:
        self._send(self._rows[row], self._call_kinds[choice % len(self._call_kinds)])

    @rule(target=rows, row=rows)
    def nearly_repeat(self, row: int) -> int:
        return self._send_twins(row)

    @rule(target=rows, row=rows)
    def keep_the_start(self, row: int) -> int:
        texts = self._rows[row]
        endings = self.gen.dice.picks(self._endings(), len(texts))
        return self._send([text + ending for text, ending in zip(texts, endings, strict=True)])

    @rule(target=rows, row=rows)
    def keep_the_end(self, row: int) -> int:
        texts = self._rows[row]
        starts = self.gen.dice.picks(self._endings(), len(texts))
        return self._send([start + text for text, start in zip(texts, starts, strict=True)])

    @rule(target=rows, row=rows, from_end=st.booleans())
    def shorten(self, row: int, from_end: bool) -> int:
        dice = self.gen.dice
        cuts = ((text, dice.pick((1, 2, dice.between(1, len(text) + 1)))) for text in self._rows[row])
        return self._send([text[:-cut] if from_end else text[cut:] for text, cut in cuts])

    @rule(target=rows, first=rows, second=rows, joint=st.sampled_from(["", " ", "\n"]))
    def join(self, first: int, second: int, joint: str) -> int:
        return self._send(list(map(joint.join, zip(self._rows[first], self._rows[second], strict=True))))

    @rule(in_one_call=st.booleans())
    def fill_the_caches(self, in_one_call: bool) -> None:
        """New words, so that earlier texts are evicted. Only the last play gets them, since they cost much."""
        dice = self.gen.dice
        count = size(dice, 2, _MOST_WORDS if in_one_call else _MOST_CALLS)
        letters = iter(dice.picks("etaoinshrdlucmfw", 5 * count))
        words = list(map("".join, zip(*[letters] * 5, strict=True)))
        self._plays[-1] += self.gen.sequence([" ".join(words)] if in_one_call else words, self._call_kinds[0])

    @_if_offered("encode_batch")
    @rule(first=rows, second=rows)
    def send_together(self, first: int, second: int) -> None:
        for play, *texts in zip(self._plays[:4], self._rows[first], self._rows[second], strict=False):
            play.append(Call("encode_batch", texts))

    @_if_offered("decode", "decode_stream")
    @rule(row=rows, streamed=st.booleans(), skip=st.booleans(), cut=st.booleans())
    def decode(self, row: int, streamed: bool, skip: bool, cut: bool) -> None:
        """With `cut`, the ids come in two calls, and the first may end inside a character."""
        gen = self.gen
        ops = [op for op in ("decode", "decode_stream") if op in gen.context.operations]
        for play, ids in zip(self._plays, gen.probe.encode([t[:200] for t in self._rows[row]]), strict=False):
            at = gen.dice.below(len(ids)) if cut else 0
            parts = filter(None, (ids[:at], ids[at:]))
            play += [
                make_call(ops[-streamed], part[: gen.max_size], skip_special_tokens=skip) for part in parts
            ]

    def teardown(self) -> None:
        if self._rows and sys.exception() is None:
            # Hypothesis starts with the simplest steps. This ending makes even those sessions worth their time.
            self._send_twins(0)
            self._send(self._rows[0])
            compare_example(self.gen, map(tuple, self._plays))

    def _send_twins(self, row: int) -> int:
        return self._send([twin(self.gen.dice, text) for text in self._rows[row]])

    def _endings(self) -> list[str]:
        return [*self.gen.roll(tails), self.gen.roll(fragment), *self._words[:4]]

    def _send(self, texts: list[str], call_kind: CallKind | None = None) -> int:
        calls = self.gen.sequence(texts, call_kind or self._call_kinds[0])
        for play, call in zip(self._plays, calls, strict=True):
            play.append(call)
        self._rows.append([call.text for call in calls])
        return len(self._rows) - 1


def sessions(gen: CaseGenerator) -> None:
    explore_machine(gen, partial(Session, gen, [gen.any_call_kind(), *gen.call_kinds], ()), STEPS)
