"""Families for code that cuts a long input, at a size that tokfuzz does not know. Each function does a unit of work.

Their texts repeat a motif, so most are only screened (`Probe.irregular`), which is far cheaper than comparing them.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, product
from math import gcd
from typing import TypeVar

from tokfuzz.engines.batches import compare_all
from tokfuzz.engines.cut_places import CutPlaces, cut_places
from tokfuzz.engines.hypothesis.generator import ENCODE, CallKind, CaseGenerator
from tokfuzz.model.case import Call, Case
from tokfuzz.model.operations import OPERATIONS
from tokfuzz_strategies.boundaries import FILLERS, motif, padding, placed_parts
from tokfuzz_strategies.characters import MEMBERS
from tokfuzz_strategies.parts import Parts, join
from tokfuzz_strategies.places import GLUE, Place, motif_of, repeated
from tokfuzz_strategies.runs import PLAIN_UNITS, unbroken_parts
from tokfuzz_strategies.sizes import LADDER, log_uniform, round_size
from tokfuzz_strategies.tokens import seam

T = TypeVar("T")

_UNIT_BYTES = 600_000
"""How much text a unit of work screens."""
_COMPARED_BYTES = 1_100
"""Screening would miss a cut within its own short texts, so this much of one text in each unit is compared."""
_MOTIF_ODDS = (1, 1.25, 1.5, 40)
"""How much more slowly than the first each of `CutPlaces.motifs` goes through its shifts."""
_SIZE_ODDS = {LADDER[0]: 6, LADDER[1]: 10, LADDER[-1]: 1}
"""How much less time than the largest each size gets. A chunk's edge recurs, so the largest texts serve every size
of chunk. The others are for a buffer that ends only once."""


def _sizes(max_size: int) -> list[int]:
    return sorted({min(size, max_size) for size in LADDER})


def _in_units(steps: Iterable[tuple[int, T]]) -> list[list[tuple[int, T]]]:
    """Groups steps, each with its size in bytes, into units of work. The first is small: it also finds places."""
    units: list[list[tuple[int, T]]] = [[]]
    total = 0
    for step in steps:
        if units[-1] and total + step[0] > _UNIT_BYTES // (8 if len(units) == 1 else 1):
            units.append([])
            total = 0
        units[-1].append(step)
        total += step[0]
    return units


def _call_kind(gen: CaseGenerator) -> CallKind:
    """Mostly `encode`, and otherwise another plain way to encode. Only those can be screened."""
    kind = gen.any_call_kind()
    is_plain = OPERATIONS[kind[0]].plain_encode and not kind[1]
    return kind if is_plain else ENCODE


def _screen(gen: CaseGenerator, texts: Sequence[Parts], call_kind: CallKind) -> None:
    suspects = [join(texts[i]) for i in gen.probe.irregular(call_kind[0], texts)]
    compare_all(gen.singles([join(texts[0])[:_COMPARED_BYTES], *suspects], call_kind), gen.probe)


def spread(length: int, start: int) -> list[int]:
    """The numbers below `length`, in an order whose every beginning is spread evenly among them."""
    stride = next(n for n in count(round(length * 0.382)) if gcd(n, length) == 1)
    return [(start + turn * stride) % length for turn in range(length)]


def _shifts(motifs: Sequence[str], seed: int) -> list[tuple[str, int]]:
    """Every motif at every shift. All advance together, each at its own pace."""
    shifts = sorted(
        (odds * turn / len(text.encode()), rank, text, shift)
        for rank, (text, odds) in enumerate(zip(motifs, _MOTIF_ODDS, strict=False))
        for turn, shift in enumerate(spread(len(text.encode()), seed))
    )
    return [(text, shift) for _, _, text, shift in shifts]


@lru_cache(maxsize=2)
def _shift_plan(motifs: tuple[str, ...], max_size: int, seed: int) -> list[list[tuple[int, tuple[str, int]]]]:
    shifts = _shifts(motifs, seed)
    steps = sorted(
        (odds * size * (turn + 1), min(size + turn, max_size), shift)
        for size, odds in _SIZE_ODDS.items()
        for turn, shift in enumerate(shifts)
    )
    return _in_units(step[1:] for step in steps)


def cuts(gen: CaseGenerator) -> None:
    """Brings each place to every offset, for code that cuts at a fixed size. Then goes on as `mixed_cuts`."""
    plan = _shift_plan(cut_places(gen.vocabulary, gen.probe).motifs, gen.max_size, gen.context.seed)
    if gen.index < len(plan):
        _screen(gen, [repeated(text, shift, size) for size, (text, shift) in plan[gen.index]], ENCODE)
    else:
        mixed_cuts(gen)


def late_cuts(gen: CaseGenerator) -> None:
    """The main motifs in the largest texts, from the end of the plan of `cuts`, so that the two meet.

    A slow backend would need minutes for them at the share of `cuts`. This family has a large share, but it waits
    until the bugs that show at once have had their turn, and it ends after one pass.
    """
    shifts = _shifts(cut_places(gen.vocabulary, gen.probe).motifs[:-1], gen.context.seed)[::-1]
    size, per_unit = min(LADDER[-1], gen.max_size), _UNIT_BYTES // LADDER[-1]
    if due := shifts[gen.index * per_unit : (gen.index + 1) * per_unit]:
        _screen(gen, [repeated(text, shift, size) for text, shift in due], ENCODE)
    else:
        gen.probe.retire_family()


def _random_motif(gen: CaseGenerator, known: CutPlaces) -> str:
    dice = gen.dice
    match dice.below(7):
        case 0 | 1:
            return motif_of(place.text for place in dice.shuffled(known.places))
        case 2:
            # Chunks that overlap are joined wrongly if a piece is longer than their overlap.
            before, after = dice.pick(known.places)
            return motif_of([before + dice.pick((before[-1], after[0])) * log_uniform(dice, 2, 3000) + after])
        case 3:
            # A cut may do other harm than to split a token, so this has the pairs that are not sensitive too.
            members = MEMBERS[: dice.pick((8, 12, len(MEMBERS)))]
            return "".join(dice.shuffled([left + right for left, right in product(members, repeat=2)]))
        case 4 if known.marker_places:
            return motif_of([dice.pick(known.marker_places).text, dice.pick(known.places).text])
    glue, recipe = dice.pick((GLUE, "a", "")), dice.pick((seam, motif))
    return "".join(gen.roll(recipe) + glue for _ in range(dice.pick((1, 3, 20))))


def mixed_cuts(gen: CaseGenerator) -> None:
    """For code that seeks a safe place to cut: a text with only one kind of place, and one with a random mixture."""
    dice, known = gen.dice, cut_places(gen.vocabulary, gen.probe)
    top = min(LADDER[-1], gen.max_size)
    alone = motif_of([known.places[gen.index % len(known.places)].text])
    size = log_uniform(dice, top // 8, gen.max_size if gen.index % 8 == 7 else top)
    texts = [
        repeated(alone, dice.below(64), top),
        repeated(_random_motif(gen, known), dice.below(4096), size),
    ]
    _screen(gen, texts, _call_kind(gen) if gen.index >= len(known.places) or gen.index % 8 == 7 else ENCODE)


def _endings(gen: CaseGenerator, place: Place) -> list[tuple[str, str]]:
    """Pairs of endings for one prefix, whose common start ends at the place: the text grows, shrinks or changes."""
    before, after = place.before, place.after + GLUE
    longer = before + before[-1]
    other = gen.dice.pick(MEMBERS[:8])
    pairs = [(before, before + after), (before + after, before), (longer + after, longer)]
    return [*pairs, (before + other, before + after)]


def _resume(gen: CaseGenerator, steps: Iterable[tuple[int, Place]], call_kind: CallKind) -> None:
    """For each step, two texts in a row that are the same for about so many bytes, up to the place."""
    dice = gen.dice
    pairs = [
        (padding(dice.pick(FILLERS), min(size, gen.max_size - 64) - 7, in_bytes=True), endings)
        for size, place in steps
        for endings in _endings(gen, place)
    ]

    def texts(index: int) -> list[Parts]:
        # A new start each time keeps the texts from meeting what earlier ones have left in a cache.
        start, (filler, endings) = "".join(dice.picks("etaoinshrdlu", 6)), pairs[index]
        return [[(start, 1), *filler, (GLUE + ending, 1)] for ending in endings]

    irregular = gen.probe.irregular(call_kind[0], [text for i in range(len(pairs)) for text in texts(i)])
    cases = [gen.sequence(map(join, texts(i)), call_kind) for i in dict.fromkeys(i // 2 for i in irregular)]
    compare_all([gen.sequence(pairs[0][1], call_kind), *cases], gen.probe)


@lru_cache(maxsize=2)
def _resume_plan(places: tuple[Place, ...], max_size: int) -> list[list[tuple[int, tuple[int, Place]]]]:
    sizes = _sizes(max_size)
    steps = sorted((size * rank, size, place) for rank, place in enumerate(places, 1) for size in sizes)
    # A step has four pairs of texts, but they are mostly plain words, which take less time than a motif.
    return _in_units((4 * size, (size, place)) for _, size, place in steps)


def resumed_prefixes(gen: CaseGenerator) -> None:
    """For a cache that reuses its work on a long common start: each place at the end of that start, at each size."""
    known = cut_places(gen.vocabulary, gen.probe)
    plan = _resume_plan((*known.places, *known.marker_places), gen.max_size)
    steps = [step for _, step in plan[gen.index % len(plan)]]
    _resume(gen, steps, ENCODE if gen.index < len(plan) else _call_kind(gen))


def _across(gen: CaseGenerator, place: Place, offset: int, size: int) -> Parts:
    """Repeats of the place, one of which is at the offset, counted in bytes or in characters."""
    text = motif_of([place.text])
    if text.isascii() or gen.dice.chance(0.5):
        return repeated(text, len(place.before.encode()) - offset, size)
    skipped = text[: (len(place.before) - offset) % len(text)]
    return repeated(text, len(skipped.encode()), size * len(text.encode()) // len(text))


def _of_length(gen: CaseGenerator, size: int) -> Iterator[Case]:
    """Words, a run and one long word that just fit a buffer of that size, and that just do not."""
    dice = gen.dice
    word = join(gen.roll(unbroken_parts, size + 1, size + 1))
    unit = dice.pick((dice.pick(FILLERS), dice.pick(PLAIN_UNITS), word or "a"))
    in_bytes = dice.chance(0.7)
    for length in (size, size - 1, size + 1):
        yield from gen.singles([join(padding(unit, length, in_bytes=in_bytes))])


def thresholds(gen: CaseGenerator) -> None:
    """Aims at the sizes where a backend was seen to change its ways, and at round numbers."""
    dice, known = gen.dice, cut_places(gen.vocabulary, gen.probe)
    places = (*known.places[:2], *known.marker_places, *known.places[2:])
    discovered = gen.probe.thresholds()
    is_discovered = bool(discovered) and dice.chance(0.75)
    size = dice.pick(discovered) if is_discovered else round_size(dice, *gen.sizes(200, LADDER[-1]))
    offset = min(gen.max_size, max(8, int(size * dice.pick((1, 1, 1, 0.5, 0.5, 2, 3, 4)))))
    lengths = [max(size, offset + 8), max(size, 2 * offset), max(size, 2 * offset + 1), max(size, offset)]
    chosen = [
        places[log_uniform(dice, 1, len(places)) - 1] for _ in range(1 + _UNIT_BYTES // 4 // (offset + 500))
    ]
    if dice.chance(0.25):
        steps = [(offset + dice.between(-3, 1), place) for place in chosen[::4]]
        _resume(gen, steps, _call_kind(gen))
    else:
        texts = [_across(gen, place, offset, min(gen.max_size, dice.pick(lengths))) for place in chosen]
        _screen(gen, texts, _call_kind(gen))
    small = (gen.singles([join(gen.roll(placed_parts, *gen.sizes(200, 17_000)))])[0] for _ in count())
    compare_all(_of_length(gen, min(size, gen.max_size - 1)), gen.probe, _UNIT_BYTES // 8)
    compare_all(small, gen.probe, _UNIT_BYTES // 12)


def decode_cuts(op: str, gen: CaseGenerator) -> Iterator[Case]:
    """Long lists of ids, with a character of several ids, a space or a marker wherever a decoder's block may end."""
    dice, known = gen.dice, cut_places(gen.vocabulary, gen.probe)
    rare = "".join(chr(dice.between(0x10000, 0x1FFFF)) for _ in range(dice.pick((1, 2, 5))))
    text = dice.pick((rare, rare + "a", " a . it 's" + rare, *known.motifs))
    (ids,) = gen.probe.encode([text * 2])
    ids, sizes = ids or [0], _sizes(gen.max_size)
    size, shift = sizes[gen.index % len(sizes)], dice.below(len(ids))
    options = {"skip_special_tokens": True} if dice.chance(0.3) else {}
    yield (Call(op, (ids * (size // len(ids) + 2))[shift : shift + size], options),)
