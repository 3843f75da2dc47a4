"""Finds a call that shows a difference, and checks that files without any difference really behave alike."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.compare.references import References, differ, is_answer, running_copy
from tokfuzz.model.case import Call, Case, texts_of
from tokfuzz.model.outcome import Failure
from tokfuzz.output.diff_view import Example, Shown
from tokfuzz.tokenizer.describe import describe_together
from tokfuzz.tokenizer.diff.difference import CHAT_PARTS, Difference
from tokfuzz.tokenizer.diff.pipeline import BLOCKS
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.triage.order import sort_key
from tokfuzz.triage.shrink import Shrinker
from tokfuzz.workflows import diff_probes as probes

SEARCH_SECONDS = 20.0
"""After this time, the search goes on to no further difference."""
_SHRINK_SECONDS = 1.0

_Sides = tuple[References, References]
_Filter = Callable[[Sequence[Call]], list[Call]]
"""Keeps the calls that show a difference."""


def is_runnable(difference: Difference) -> bool:
    """Whether the references read the part that differs."""
    return difference.edit is not None and difference.part != "config"


class ExampleSearch:
    def __init__(self, a: Profile, b: Profile, sides: _Sides) -> None:
        self._a, self._b, self._sides = a, b, sides
        self._vocabulary = describe_together(a.tokenizer, [b.tokenizer])

    @cached_property
    def _text_calls(self) -> list[Call]:
        calls = probes.text_calls(probes.general_texts(self._vocabulary))
        return calls + probes.decode_calls(self._sides[0].run([c for c in calls if c.operation.plain_encode]))

    @cached_property
    def _chat_calls(self) -> list[Call]:
        hosts = [side.start("chat") for side in self._sides] if self._a.templates or self._b.templates else []
        return probes.chat_calls(self._vocabulary) if hosts and all(hosts) else []

    def cross_check(self) -> tuple[Example | None, int]:
        """A call on which the references disagree, if there is one, and the number of calls on which they agree."""
        is_mixed = self._a.tokenizer.format != self._b.tokenizer.format

        def disagreeing(calls: Sequence[Call]) -> list[Call]:
            # Two libraries may differ in their errors and their Unicode tables, whatever files they are given.
            found = _disagreeing(self._sides, calls)
            return _answered(self._sides, list(filter(probes.is_old_unicode, found))) if is_mixed else found

        calls = self._text_calls + self._chat_calls
        pairs = zip(*(side.run(calls) for side in self._sides), strict=True)
        agreed = sum(one == other and is_answer(one) for one, other in pairs)
        return self._simplest(calls, disagreeing, self._sides), agreed

    def show_all(self, differences: Sequence[Difference]) -> list[Shown]:
        deadline = time.monotonic() + SEARCH_SECONDS
        runnable = list(filter(is_runnable, differences))
        dropouts = [side.model.get("dropout") for side in (self._a, self._b)]
        results = []
        for difference in differences:
            if not is_runnable(difference):
                results.append(Shown(difference, None, "The references do not read this part."))
            elif any(dropouts) and (all(dropouts) or difference.part != "model"):
                results.append(Shown(difference, None, "With dropout, the ids of a text are random."))
            elif time.monotonic() > deadline:
                results.append(Shown(difference, None, "The time for the search ran out."))
            else:
                is_chat = difference.part in CHAT_PARTS
                rivals = [other for other in runnable if is_chat or other.part not in CHAT_PARTS]
                results.append(self._show(difference, is_alone=len(rivals) == 1))
        return results

    def _show(self, difference: Difference, *, is_alone: bool) -> Shown:
        if difference.part in CHAT_PARTS:
            calls = self._chat_calls
            if not calls:
                return Shown(difference, None, "It takes a template that tokfuzz can render on both sides.")
        else:
            calls = probes.aimed_calls(difference, self._vocabulary) + self._text_calls
        with ExitStack() as stack:
            sides = self._obeying_blocks(difference, stack) if difference.part in BLOCKS else self._sides
            example = None
            if found := _disagreeing(sides, calls):
                filters = [lambda calls: _disagreeing(sides, calls)]
                for keep in filters if is_alone else self._isolating(difference, sides, stack):
                    if example := self._simplest(found, keep, sides):
                        break
            tried = sum(
                all(map(is_answer, pair)) for pair in zip(*(s.run(calls) for s in sides), strict=True)
            )
        if example or not tried:
            return Shown(difference, example, "" if example else "A reference gave no answers.")
        return Shown(difference, None, f"None of {tried:,} calls showed it{' alone' * bool(found)}.")

    def _obeying_blocks(self, difference: Difference, stack: ExitStack) -> _Sides:
        """A reference ignores truncation and padding, so a side that has the block runs the library as it comes."""
        others = {name: None for name in BLOCKS if name != difference.part}
        a, b = (
            stack.enter_context(running_copy(profile.with_parts(**others), profile, _as_it_comes))
            if profile.document.get(difference.part)
            else side
            for profile, side in zip((self._a, self._b), self._sides, strict=True)
        )
        return a, b

    def _isolating(self, difference: Difference, sides: _Sides, stack: ExitStack) -> list[_Filter]:
        """Filters for the calls on which this difference is the whole cause, and for those on which it takes part.

        They run a copy of one side in which this difference alone is made.
        """
        assert difference.edit is not None
        start, goal, before, wanted = self._a, self._b, *sides
        if start.is_translated and not goal.is_translated:
            start, goal, before, wanted = goal, start, wanted, before
        edited, set_up = difference.edit(start, goal), registry.as_reference
        if difference.part in BLOCKS:
            edited = edited.with_parts(**{name: None for name in BLOCKS if name != difference.part})
            set_up = _as_it_comes
        after = stack.enter_context(running_copy(edited, start, set_up))
        if start.is_translated:
            before = stack.enter_context(running_copy(start, start))

        def takes_part(calls: Sequence[Call]) -> list[Call]:
            return _disagreeing((before, after), _disagreeing(sides, calls))

        def explains(calls: Sequence[Call]) -> list[Call]:
            calls = takes_part(calls)
            return [c for c, x, y in zip(calls, after.run(calls), wanted.run(calls), strict=True) if x == y]

        def concerned(calls: Sequence[Call]) -> list[Call]:
            texts = ((call, "".join(texts_of(call))) for call in calls)
            return [call for call, text in texts if any(piece in text for piece in difference.focus)]

        # A copy with half of a renumbering also changes texts that have nothing to do with the tokens listed.
        aimed: list[_Filter] = [lambda c: explains(concerned(c)), lambda c: takes_part(concerned(c))]
        return [*aimed, explains, takes_part]

    def _simplest(self, calls: Sequence[Call], keep: _Filter, sides: _Sides) -> Example | None:
        showing = keep(calls)
        if not showing:
            return None
        # Ids on both sides say more than an error on one, and a text says more than ids.
        answered = _answered(sides, showing)
        plain_id = self._a.vocab.get("a", 0)
        best = min(
            answered or showing, key=lambda c: (not c.operation.plain_encode, sort_key((c,), plain_id))
        )

        def test(case: Case) -> bool:
            return bool(keep(_answered(sides, case) if answered else case))

        deadline = time.monotonic() + _SHRINK_SECONDS
        shrinker = Shrinker((best,), test, deadline, self._vocabulary.markers, plain_id)
        shrinker.run()
        (call,), (a, b) = shrinker.best, sides
        return Example(call, (a.run([call])[0], b.run([call])[0]), (a.name(call.op), b.name(call.op)))


def _as_it_comes(backend: Backend) -> Backend:
    return backend


def _disagreeing(sides: _Sides, calls: Sequence[Call]) -> list[Call]:
    a, b = sides
    return [call for call, x, y in zip(calls, a.run(calls), b.run(calls), strict=True) if differ(x, y)]


def _answered(sides: _Sides, calls: Sequence[Call]) -> list[Call]:
    """The calls that fail on neither side."""
    rows = zip(calls, *(side.run(calls) for side in sides), strict=True)
    return [call for call, *outcomes in rows if not any(isinstance(one, Failure) for one in outcomes)]
