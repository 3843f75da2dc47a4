"""Families for the calls around plain encoding: pairs, truncation and padding, batch decoding, and lookups."""

import math
from collections.abc import Iterator
from typing import Any

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms
from tokfuzz.engines.hypothesis.request_families import encoded_texts
from tokfuzz.model.case import Call, Case, make_call
from tokfuzz.model.operations import OPERATIONS, OUTPUT
from tokfuzz.model.text import has_surrogate
from tokfuzz.tokenizer.formats.byte_level import spell
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.ids import known_id, unknown_id
from tokfuzz_strategies.markers import marker, whole_marker
from tokfuzz_strategies.mixes import FRAGMENTS, fragment
from tokfuzz_strategies.realistic import line
from tokfuzz_strategies.sizes import log_uniform, round_size, size

_LONGEST_INPUT = 5_000
"""In tokens. Models that take pairs have windows of some hundreds or thousands."""
_MOST_WINDOWS, _LARGEST_PAIR = 12, 100_000
"""Overflow gives every window of one text with every window of the other, so their number is kept small, and so
is the product of a pair's lengths."""


def inputs(op: str, gen: CaseGenerator) -> Iterator[Case]:
    """Lengths are chosen around the texts' own numbers of tokens, since that is where the arithmetic can slip."""
    dice, operation = gen.dice, OPERATIONS[op]
    offered = {
        name for name in operation.optional_parameters if operation.feature(name) in gen.context.operations
    }
    texts = [
        "",
        *atoms(gen, [whole_marker, dice.pick(FRAGMENTS)], 6),
        *(gen.roll(line)[:120] for _ in range(10)),
    ]
    if dice.chance(0.3):
        texts.append(f"{gen.roll(line)[:40]} " * (size(dice, 64, _LONGEST_INPUT) // 8))
    texts = [text[: gen.max_size // 2] for text in texts]
    counted = list(zip(texts, map(len, gen.probe.encode(texts)), strict=True))
    calls = []
    for _ in range(60):
        payload, counts = zip(*dice.picks(counted, 1 + ("pair" in offered and dice.chance(0.5))), strict=True)
        if math.prod(counts) > _LARGEST_PAIR:
            continue
        options = _truncation(dice, counts) if dice.chance(0.6) else {}
        if dice.chance(0.4):
            options |= _padding(gen, options.get("max_length", 0), sum(counts))
        options["add_special_tokens"] = dice.chance(0.5)
        options[OUTPUT] = dice.pick(("ids", *operation.choices[OUTPUT]))
        calls.append(make_call(op, list(payload), **{k: v for k, v in options.items() if k in offered}))
    yield from zip(calls)
    # These libraries keep truncation and padding as settings, which may leak into the next call.
    yield dice.pick(calls), Call(op, dice.pick(calls).payload)


def _length_near(dice: Dice, counts: tuple[int, ...]) -> int:
    total = sum(counts)
    edge = dice.pick(
        (total, dice.pick(counts), 2 * min(counts), dice.below(total + 1), round_size(dice, 1, total + 8))
    )
    # A post-processor adds up to four special tokens.
    return max(1, edge + dice.between(-1, 5))


def _truncation(dice: Dice, counts: tuple[int, ...]) -> dict[str, Any]:
    choices, length = OPERATIONS["encode_inputs"].choices, _length_near(dice, counts)
    # A library may make all the windows even if it is not asked for them.
    length = max(length, max(counts) // _MOST_WINDOWS)
    options: dict[str, Any] = {"max_length": length, "truncation_side": dice.pick(choices["truncation_side"])}
    if dice.chance(0.4):
        options["truncation_strategy"] = dice.pick(choices["truncation_strategy"][: 1 + len(counts)])
    if dice.chance(0.4):
        widest = max(1, (length - max(counts) // _MOST_WINDOWS) // len(counts) ** 2)
        options |= {"overflow": True, "stride": dice.pick((0, log_uniform(dice, 1, widest)))}
    return options


def _padding(gen: CaseGenerator, max_length: int, total: int) -> dict[str, Any]:
    dice = gen.dice
    length = max_length if max_length and dice.chance(0.7) else _length_near(dice, (total,))
    multiple = dice.pick((1, 2, 3, 8, 64, length))
    options = dice.pick(
        (
            {"pad_to": length},
            {"pad_to": length},
            {"pad_multiple": multiple},
            {"pad_to": length, "pad_multiple": multiple},
        )
    )
    pad_id = dice.pick((0, dice.pick(gen.vocabulary.special_ids[:4] or [0])))
    return {**options, "pad_id": pad_id, "padding_side": dice.pick(("right", "left"))}


def decode_batches(op: str, gen: CaseGenerator) -> Iterator[Case]:
    """Some lists end inside a character that the next one completes, as if they had been joined."""
    dice, lists = gen.dice, [[], *encoded_texts(gen), *([gen.roll(known_id)] for _ in range(8))]
    for count in (0, *dice.picks((1, 2, 2, 3, 5), 24), size(dice, 2, 300)):
        batch = [ids[:64] for ids in dice.picks(lists, count)]
        if batch and dice.chance(0.3):
            cut = dice.below(len(batch[0]) + 1)
            batch[:1] = batch[0][:cut], batch[0][cut:]
        yield (make_call(op, batch, skip_special_tokens=dice.chance(0.4)),)


def id_lookups(op: str, gen: CaseGenerator) -> Iterator[Case]:
    start = gen.dice.below(gen.vocabulary.size)
    lists = [[gen.roll(kind)] for kind in (unknown_id, *[known_id] * 30)]
    lists.append(list(range(start, min(gen.vocabulary.size + 1, start + min(128, gen.max_size)))))
    yield from ((Call(op, ids),) for ids in lists)
    if "vocab_size" in gen.context.operations:
        yield (Call("vocab_size", []),)


def token_lookups(op: str, gen: CaseGenerator) -> Iterator[Case]:
    """The vocabulary spells a token in one of several ways, and the other spellings are near misses."""
    dice, vocabulary = gen.dice, gen.vocabulary
    tokens = dice.picks(vocabulary.tokens or ["a"], 40)
    texts = [
        way for t in tokens for way in (t, spell(t.encode()), t.replace(" ", "▁"), f"##{t}", t.swapcase())
    ]
    texts += [
        "",
        f"<0x{dice.below(256):02X}>",
        *(gen.roll(kind) for kind in (whole_marker, marker, fragment) * 4),
    ]
    texts = [text for text in dict.fromkeys(texts) if not has_surrogate(text)]
    yield from gen.singles(texts, (op, {}))
