"""Mutates and crosses inputs by their calls and parts. libFuzzer's own mutations are applied to a part's unit."""

import string
from collections.abc import Callable, Iterator
from random import Random

from tokfuzz.engines.atheris.dictionary import Dictionary
from tokfuzz.engines.atheris.inputs import (
    COUNTING_LETTER,
    FLAGS,
    MAX_CALLS,
    MAX_INPUT,
    NEXT_ITEM,
    SHARES,
    Codec,
    Draft,
    characters,
    size_of,
    write,
)
from tokfuzz.engines.atheris.sizes import Sizes
from tokfuzz.model.text import utf8

MutateBytes = Callable[[bytes, int], bytes]
"""libFuzzer's own mutator. It takes the data and the largest size that the result may have."""

_GROWTH = 16
_MAX_PARTS = 12
_LONGEST_SCANNED = 48
_LONGEST_RUN_UNIT = 8
_REDRAW_OPERATION = 0.25
"""The chance that a call on a list gets a new operation. Lists show more behaviours than single texts do, so
their costly operations would otherwise take over the corpus."""


class Mutator:
    def __init__(
        self,
        codec: Codec,
        dictionary: Dictionary,
        sizes: Sizes,
        random: Random,
        mutate_bytes: MutateBytes,
        *,
        traced: bool,
    ) -> None:
        """`traced` says that libFuzzer sees the targets' comparisons, so its own mutations are picked more often."""
        self._codec = codec
        self._dictionary = dictionary
        self._sizes = sizes
        self._random = random
        self._mutate_bytes = mutate_bytes
        self._notable_lengths = dictionary.lengths + dictionary.numbers
        self._operations = [op for op in codec.operations for _ in range(SHARES[op])]
        shares = {
            self._bytes_of_unit: 30 if traced else 6,
            self._bytes_of_input: 1,
            self._insert_word: 10,
            self._replace_unit: 5,
            self._insert_part: 5,
            self._change_character: 3,
            self._draw_count: 5,
            self._nudge_count: 2,
            self._align: 2,
            self._start_run: 3,
            self._vary_repeats: 2,
            self._delete_part: 4,
            self._copy_part: 1,
            self._change_operation: 2,
            self._branch_call: 1,
            self._single_call: 3,
            self._start_over: 1,
        }
        self._mutations = [mutation for mutation, share in shares.items() for _ in range(share)]

    def mutate(self, data: bytes) -> bytes:
        drafts = self._codec.read(data)
        draft = self._random.choice(drafts)
        if (draft.takes_ids or draft.takes_items) and self._random.random() < _REDRAW_OPERATION:
            self._change_operation(drafts, draft, 0)
        self._random.choice(self._mutations)(drafts, draft, self._random.randrange(len(draft.parts)))
        return self._finish(drafts)

    def cross(self, data: bytes, other: bytes) -> bytes:
        """Join the beginning of a call in `data` to the end of a call in `other`."""
        random, drafts = self._random, self._codec.read(data)
        draft, donor = random.choice(drafts), random.choice(self._codec.read(other))
        if draft.takes_ids == donor.takes_ids:
            head = draft.parts[: random.randint(0, len(draft.parts))]
            draft.parts = (head + donor.parts[random.randrange(len(donor.parts)) :])[:_MAX_PARTS]
        else:
            drafts = [*drafts, donor][-MAX_CALLS:]
        return self._finish(drafts)

    def insertions(self, data: bytes) -> Iterator[bytes]:
        """Copies of the last call, its runs shortened, with each ASCII character inserted at each position in
        turn.

        Hand-written scanners compare one byte at a time, and libFuzzer learns nothing from such comparisons.
        """
        last = self._codec.read(data)[-1]
        text = characters(b"".join([unit * min(count, 2) for unit, count in last.parts]))
        if len(text) <= _LONGEST_SCANNED and not last.takes_ids:
            for position in reversed(range(len(text) + 1)):
                for char in string.printable:
                    unit = utf8(text[:position] + char + text[position:])
                    yield self._finish([Draft(last.op, last.flags, [(unit, 1)])])

    def admit(self, data: bytes) -> bytes:
        """Prepare an input from the campaign's corpus: it is shortened if the budget of sizes requires that."""
        return self._finish(self._codec.read(data))

    def _finish(self, drafts: list[Draft]) -> bytes:
        self._sizes.ration(drafts)
        return write(drafts)

    def _word(self, draft: Draft) -> bytes:
        if draft.takes_ids:
            return self._dictionary.id()
        if draft.takes_items and self._random.random() < 0.25:
            return NEXT_ITEM
        word = self._dictionary.word()
        if len(word) > 2 and self._random.random() < 0.1:
            cut = self._boundary(word)
            return self._random.choice((word[:cut], word[cut:]))
        return word

    def _boundary(self, unit: bytes) -> int:
        """A random position in the UTF-8 bytes that is not inside a character."""
        position = self._random.randint(0, len(unit))
        while position < len(unit) and unit[position] & 0xC0 == 0x80:
            position += 1
        return position

    def _count(self, unit: bytes) -> int:
        length = self._sizes.draw(self._notable_lengths)
        # A library may count its limit in bytes or in characters, so the length is sometimes taken as characters.
        return max(1, length // max(1, len(unit))) if len(unit) > 4 or self._random.random() < 0.7 else length

    def _set(self, drafts: list[Draft], draft: Draft, index: int, unit: bytes, count: int) -> None:
        """Change a part, usually also in the other calls that begin with the same parts, so that they still do."""
        twins = [draft]
        if len(drafts) > 1 and self._random.random() < 0.8:
            twins = [other for other in drafts if other.parts[: index + 1] == draft.parts[: index + 1]]
        for twin in twins:
            twin.parts[index] = (unit, count)

    def _bytes_of_unit(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        unit, count = draft.parts[index]
        self._set(drafts, draft, index, self._mutate_bytes(unit or b" ", len(unit) + _GROWTH), count)

    def _bytes_of_input(self, drafts: list[Draft], _draft: Draft, _index: int) -> None:
        drafts[:] = self._codec.read(self._mutate_bytes(write(drafts), MAX_INPUT))

    def _insert_word(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        unit, count = draft.parts[index]
        position = self._boundary(unit)
        self._set(drafts, draft, index, unit[:position] + self._word(draft) + unit[position:], count)

    def _replace_unit(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        self._set(drafts, draft, index, self._word(draft), draft.parts[index][1])

    def _insert_part(self, _drafts: list[Draft], draft: Draft, index: int) -> None:
        unit = self._word(draft)
        count = self._random.choice((1, 1, 1, 2, 3, 0)) or self._count(unit)
        draft.parts.insert(index + self._random.randrange(2), (unit, count))
        del draft.parts[_MAX_PARTS:]

    def _change_character(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        """Swap a character's case or pick a nearby code point. Unicode tables differ at the ends of ranges."""
        unit, count = draft.parts[index]
        if text := characters(unit):
            position = self._random.randrange(len(text))
            step = self._random.choice((0, 1, -1, self._random.randint(-64, 64)))
            char = chr((ord(text[position]) + step) % 0x110000) if step else text[position].swapcase()
            self._set(drafts, draft, index, utf8(text[:position] + char + text[position + 1 :]), count)

    def _draw_count(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        unit = draft.parts[index][0]
        self._set(drafts, draft, index, unit, self._count(unit))

    def _nudge_count(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        unit, count = draft.parts[index]
        count = self._random.choice((1, count + 1, count - 1, count * 2, count + self._random.randint(-8, 8)))
        self._set(drafts, draft, index, unit, max(1, count))

    def _align(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        """Stretch a run so that the text up to some later part, or all of it, has a drawn length."""
        unit = draft.parts[index][0]
        end = self._random.randint(index + 1, len(draft.parts))
        others = draft.parts[:index] + draft.parts[index + 1 : end]
        room = self._sizes.draw(self._notable_lengths) - size_of(others)
        self._set(drafts, draft, index, unit, max(1, room // max(1, len(unit))))

    def _start_run(self, _drafts: list[Draft], draft: Draft, index: int) -> None:
        unit = draft.parts[index][0]
        start = self._boundary(unit)
        length = self._random.choice((1, 1, 1, 2, _LONGEST_RUN_UNIT))
        run = utf8(characters(unit[start:])[:length])
        rest = unit[start + len(run) :]
        run = run or self._word(draft)
        parts = [(unit[:start], 1), (run, self._count(run)), (rest, 1)]
        draft.parts[index : index + 1] = [part for part in parts if part[0]] or parts[:1]
        del draft.parts[_MAX_PARTS:]

    def _vary_repeats(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        """Make every repeat another word. One word that is repeated never fills a cache."""
        unit = draft.parts[index][0]
        position, letters = self._boundary(unit), COUNTING_LETTER * self._random.randint(1, 4)
        unit = self._random.choice((b" ", b" ", b"")) + unit[:position] + letters + unit[position:]
        self._set(drafts, draft, index, unit, self._count(unit))

    def _delete_part(self, _drafts: list[Draft], draft: Draft, index: int) -> None:
        if len(draft.parts) > 1:
            del draft.parts[index]
        else:
            unit, count = draft.parts[0]
            start, end = sorted((self._boundary(unit), self._boundary(unit)))
            draft.parts[0] = (unit[:start] + unit[end:], count)

    def _copy_part(self, _drafts: list[Draft], draft: Draft, index: int) -> None:
        draft.parts.insert(self._random.randint(0, len(draft.parts)), draft.parts[index])
        del draft.parts[_MAX_PARTS:]

    def _change_operation(self, _drafts: list[Draft], draft: Draft, _index: int) -> None:
        took_ids = draft.takes_ids
        draft.op = self._random.choice(self._operations)
        draft.flags = self._random.choice((0, self._random.randrange(FLAGS)))
        if draft.takes_ids != took_ids:
            draft.parts = [(self._word(draft), 1) for _ in range(self._random.randint(1, 4))]

    def _branch_call(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        """Add a call with the same beginning as this one and a different ending, before it or after it."""
        random = self._random
        if random.random() < 0.5:
            draft.parts += [(self._word(draft), random.randint(1, 3)) for _ in range(random.randint(1, 2))]
            index = len(draft.parts) - 1
        tail = [(self._word(draft), 1) for _ in range(random.randrange(3))]
        branch = Draft(draft.op, draft.flags, draft.parts[: max(1, index)] + tail)
        drafts.insert(drafts.index(draft) + random.randrange(2), branch)
        del drafts[:-MAX_CALLS]

    def _single_call(self, drafts: list[Draft], draft: Draft, index: int) -> None:
        if len(drafts) == 1:
            self._insert_word(drafts, draft, index)
        drafts[:] = [draft]

    def _start_over(self, drafts: list[Draft], _draft: Draft, _index: int) -> None:
        draft = Draft(self._random.choice(self._operations), 0, [])
        for _ in range(self._random.randint(1, 3)):
            self._insert_part(drafts, draft, 0)
        drafts[:] = [draft]
