"""Shrinking passes on lists, counts and text. Each takes a value that passes `test`, and returns a simpler one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tokfuzz.model.characters import class_members, coarse_class, fine_class
from tokfuzz.model.text import Part, byte_length, from_parts, has_surrogate, to_parts
from tokfuzz.triage.order import USUAL, unusual_characters
from tokfuzz.triage.triggers.base import fill

S = TypeVar("S", bound=Sequence[Any])
TextTest = Callable[[str], bool]

_ROUNDS = 4
_LARGE, _MARGIN = 1 << 14, 7
_HUGE = 1 << 17
"""From this size on, each test takes so long that only the promising ones are made."""
_ROUND_NUMBERS = sorted({*(1 << bit for bit in range(6, 24)), *(10**power for power in range(2, 8))})
_SHORT = 64
"""Text up to this length is shrunk character by character; a longer one by its runs."""
_FEW_BYTES = 24
_FILLERS = ("a", " ", "a ", ".", "a.")
_DENSE_FILLERS = ("a1", "a.")
"""In most vocabularies, one of these takes a token for each character."""
_FEW_CHARACTERS = 12
_MOST_STRETCHES = 256
_STEPS = 32
"""A length is sought from below in so many steps at a time, and then again between the last two of them."""
_SIMPLEST = {
    "letter": "bcstA",
    "digit": "10",
    "punctuation": ".!-",
    "whitespace": "\n\t",
    "CR": "\n",
    "control": "\x00\x01",
    "mark": "\u0300\u0301",
}


def delete(items: S, test: Callable[[S], bool], *, finest: int = 1) -> S:
    """Delete stretches, from half the list down to `finest` items. It serves every kind of list."""
    size = max(1, len(items) // 2)
    while size >= finest and items:
        start = 0
        while start < len(items):
            candidate: S = items[:start] + items[start + size :]  # type: ignore[operator]
            if test(candidate):
                items = candidate
            else:
                start += size
        if size == 1:
            break
        size = min((size + 1) // 2, max(1, len(items) // 2))
    return items


def lower(count: int, test: Callable[[int], bool], *, least: int = 0) -> int:
    """The smallest count found that passes. A bug may skip some counts, so a few below the bisected one are tried."""
    for small in range(least, min(count, least + 3)):
        if test(small):
            return small
    count, floor = _bracket(count, test) if count > _LARGE else (count, least + 2)
    while count > floor + 1:
        # Most thresholds lie far below the first count, so search the exponent first.
        while count > 4 * floor:
            middle = int((count * floor) ** 0.5)
            count, floor = (middle, floor) if test(middle) else (count, middle)
        while count > floor + 1:
            middle = (count + floor) // 2
            count, floor = (middle, floor) if test(middle) else (count, middle)
        below = next((n for n in _below(count) if n > least + 2 and test(n)), None)
        if below is None:
            break
        count, floor = below, max(least + 2, below // 2 - 1)
    return count


def _bracket(count: int, test: Callable[[int], bool]) -> tuple[int, int]:
    """A count that passes, and a smaller one that does not. Round numbers are tried first, because large cases
    are slow to run and most limits in libraries are round."""
    rounds = [r for r in _ROUND_NUMBERS if r + _MARGIN < count]
    floor = 2
    while rounds:
        middle = len(rounds) // 2
        if test(rounds[middle] + _MARGIN):
            count, rounds = rounds[middle] + _MARGIN, rounds[:middle]
        else:
            floor, rounds = rounds[middle] + _MARGIN, rounds[middle + 1 :]
    if count > _HUGE and count - _MARGIN in _ROUND_NUMBERS:
        # A call just over a library's limit fails quickly, while a call just under it is the slowest of all.
        # Counting down by one makes only one such slow call, where bisecting would make several.
        limit = count - _MARGIN
        start = limit + 1 if test(limit + 1) else count
        below = next((n for n in range(start - 1, limit - _MARGIN, -1) if not test(n)), None)
        return (below + 1, below) if below else (limit - _MARGIN + 1, floor)
    if count - 2 * _MARGIN > floor and not test(count - 2 * _MARGIN):
        floor = count - 2 * _MARGIN
    return count, floor


def _below(count: int) -> Iterator[int]:
    """Smaller counts that are worth a try. There are fewer for a large count, whose tests are slow."""
    steps = [2]
    if count < _HUGE:
        steps += [3, 4, count // 2, count // 2 - 1, count // 4 + 1]
    if count < _LARGE:
        steps += [1 << bit for bit in range(2, count.bit_length())]
    if count < 1 << 13:
        steps += [*range(5, 16), count * 3 // 4, count // 8 + 1, count // 16 + 1]
    return (count - step for step in sorted(set(steps), reverse=True) if step > 0)


def shrink_text(text: str, test: TextTest) -> str:
    if not text or test(""):
        return ""
    for _ in range(_ROUNDS):
        before = text
        if len(text) > _HUGE and (run := _main_run(text)) and test(run):
            text = _shrink_runs(run, test)
            if len(text) > _HUGE:
                break
        if len(text) > _SHORT:
            text = delete(text, test, finest=max(1, len(text) // 4))
        if byte_length(text) > _FEW_BYTES:
            text = _fill_literals(_shrink_runs(text, test), test)
        if byte_length(text) > _FEW_BYTES:
            text = _shrink_runs(text, test)
        text = _simplify(_shrink_literals(text, test), test)
        text = _densify(text, test) if byte_length(text) > _FEW_BYTES else _trade_unusual(text, test)
        if text == before:
            break
    return text


def _main_run(text: str) -> str:
    """The run of one character that makes up most of the text, or "" if there is none."""
    unit, count = max(to_parts(text), key=lambda part: part[1])
    return unit * count if len(unit) == 1 and 2 * count > len(text) else ""


def smallest_stretch(text: str, test: TextTest) -> str:
    """A short stretch of the text that passes, for a test that costs a restart whenever it passes.

    Deleting halves would pass about every other time. Here the shortest stretches go first, so most tests fail.
    """
    if len(text) > _HUGE:
        return text
    size = 1
    while size < len(text):
        starts = [*range(0, len(text) - size, max(1, size // 2)), len(text) - size]
        stretches = dict.fromkeys(text[start : start + size] for start in starts)
        hit = next(filter(test, stretches), None) if len(stretches) <= _MOST_STRETCHES else None
        text, size = (text, 2 * size) if hit is None else (hit, 1)
    too_short = len(text) // 2
    while len(text) > too_short + 1:
        step = -(-(len(text) - too_short) // _STEPS)
        while too_short + step < len(text) and not test(text[: too_short + step]):
            too_short += step
        text = text[: too_short + step]
    return text


def _with(parts: Sequence[Part], index: int, *new: Part) -> str:
    return from_parts((*parts[:index], *new, *parts[index + 1 :]))


def _shrink_runs(text: str, test: TextTest) -> str:
    parts = list(to_parts(text))
    parts = delete(parts, lambda kept: test(from_parts(kept)), finest=max(1, len(parts) // 32))
    for i in sorted(range(len(parts)), key=lambda i: -len(parts[i][0]) * parts[i][1])[:8]:
        unit, count = parts[i]
        if count == 1:
            continue
        if count > _HUGE:  # A huge run of another unit may meet a slow path, and use up all the time.
            count = lower(count, lambda n: test(_with(parts, i, (unit, n))))  # noqa: B023
        size = byte_length(unit) * count
        for simpler in (*_FILLERS, *dict.fromkeys(unit[:8])):
            if simpler == unit:
                break
            same_size = simpler * (size // byte_length(simpler))
            if test(_with(parts, i, (same_size, 1))):
                unit, count = parts[i] = (simpler, size // byte_length(simpler))
                break
        parts[i] = (unit, lower(count, lambda n: test(_with(parts, i, (unit, n)))))  # noqa: B023
    return _join_neighbours(parts, test)


def _join_neighbours(parts: list[Part], test: TextTest) -> str:
    """Tries to extend each run over the part beside it, which works if only the total size matters."""
    i = 0
    while i + 1 < min(len(parts), 16):
        size = byte_length(from_parts(parts[i : i + 2]))
        units = [unit for unit, count in parts[i : i + 2] if count > 1 and size % byte_length(unit) == 0]
        for unit in units:
            joined = [*parts[:i], (unit, size // byte_length(unit)), *parts[i + 2 :]]
            if test(from_parts(joined)):
                parts = joined
                break
        else:
            i += 1
    return from_parts(parts)


def _fill_literals(text: str, test: TextTest) -> str:
    """Overwrite long stretches with filler of the same byte length, which keeps every position."""
    parts = to_parts(text)
    if len(parts) < 6 and all(len(unit) <= _SHORT // 4 for unit, _ in parts):
        return text
    if run := _as_one_wide_run(text, test):
        return run
    pieces = [text]
    for _ in range(40):
        rough = [i for i, piece in enumerate(pieces) if len(piece) > 8 and not _is_filler(piece)]
        if not rough or len(rough) > 24:
            break
        for i in reversed(rough):
            piece = pieces[i]
            for filler in dict.fromkeys((*_FILLERS, piece[0] if piece[0].isascii() else "a")):
                filled = fill(filler, byte_length(piece))
                if test("".join([*pieces[:i], filled, *pieces[i + 1 :]])):
                    pieces[i] = filled
                    break
            else:
                middle = len(piece) // 4 * 2
                pieces[i : i + 1] = [piece[:middle], piece[middle:]]
    return "".join(pieces)


def _as_one_wide_run(text: str, test: TextTest) -> str | None:
    """A run of one multi-byte character, for a bug that needs some byte position to fall inside a character.

    The run is tried as it is and shifted by one byte, so that the position is inside a character in one of the two.
    """
    size = byte_length(text)
    if size < _LARGE or text.isascii() or any(test(fill(filler, size)) for filler in _FILLERS):
        return None
    ((wide, _),) = Counter(char for char in text if not char.isascii()).most_common(1)
    return next(filter(test, (lead + wide * (size // byte_length(wide) + 1) for lead in ("", "a"))), None)


def _is_filler(piece: str) -> bool:
    return piece == fill(piece[:2], len(piece))


def _shrink_literals(text: str, test: TextTest) -> str:
    if len(text) <= _SHORT:
        return delete(text, test)
    parts = list(to_parts(text))
    for i, (unit, count) in enumerate(parts[:16]):
        if len(unit) > 1:
            finest = max(1, len(unit) // _SHORT)
            parts[i] = (delete(unit, lambda u: test(_with(parts, i, (u, count))), finest=finest), count)  # noqa: B023
    return from_parts(parts)


def _simplify(text: str, test: TextTest) -> str:
    """Move each character, in all its places at once, toward the simplest member of its class."""
    for char in list(dict.fromkeys(text[:4096] + text[-_SHORT:]))[:_SHORT]:
        for simpler in _simpler(char):
            if test(candidate := text.replace(char, simpler)):
                text = candidate
                break
    return text


def _densify(text: str, test: TextTest) -> str:
    """Tries filler that takes a token for each character: the shortest text that reaches a limit on ids."""
    size = byte_length(text)
    for filler in _DENSE_FILLERS if size < _HUGE else ():
        # Filler must be shorter than the text to be simpler, unless it replaces unusual characters.
        length = size * 9 // 8 if unusual_characters(text) else size * 15 // 16
        if text != fill(filler, size) and test(fill(filler, length)):
            return fill(filler, lower(length, lambda n: test(fill(filler, n))))  # noqa: B023
    return text


def _trade_unusual(text: str, test: TextTest) -> str:
    """Replaces an unusual character by a usual one, and adds one more character to keep the bug.

    For example, a wrong split may show on " ²" and on "  1", but not on " 1", where no token spans the cut.
    """
    if len(text) > _FEW_CHARACTERS:
        return text
    for char in dict.fromkeys(unusual_characters(text)):
        for usual in (c for c in _SIMPLEST.get(coarse_class(char), "")[:2] if c in USUAL):
            plain = text.replace(char, usual)
            for i in range(len(plain) + 1):
                for extra in dict.fromkeys(plain[max(0, i - 1) : i] + " a"):
                    if test(candidate := plain[:i] + extra + plain[i:]):
                        return candidate
    return text


def _simpler(char: str) -> Iterator[str]:
    order = "a " + _SIMPLEST.get(coarse_class(char), "")
    if char in USUAL:
        yield from (c for c in order if c in USUAL[: USUAL.index(char)])
    else:
        yield from order[: order.index(char)] if char in order else order
    if not char.isascii():
        yield "a" * byte_length(char)
        members = class_members()
        same_category = (members.get(fine_class(char)[:2] + width, "")[:2] for width in "234*")
        yield from sorted(c for c in "".join(same_category) if c < char)
        # In UTF-16, a bug may be about any lone surrogate, or about any character that takes two.
        if (first := "\ud800" if has_surrogate(char) else "\U00010000") < char:
            yield first
