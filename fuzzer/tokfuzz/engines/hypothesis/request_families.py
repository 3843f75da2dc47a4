"""Families whose input is not one text: ids, segments and conversations."""

from collections.abc import Iterator
from typing import Any

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, splices
from tokfuzz.model.case import Call, Case, make_call, map_texts
from tokfuzz_strategies.controls import control
from tokfuzz_strategies.conversations import conversation
from tokfuzz_strategies.ids import id_list, known_id, unknown_id
from tokfuzz_strategies.markers import whole_marker
from tokfuzz_strategies.mixes import FRAGMENTS, fragment
from tokfuzz_strategies.parts import join
from tokfuzz_strategies.realistic import line
from tokfuzz_strategies.runs import run_parts
from tokfuzz_strategies.segments import segment_list
from tokfuzz_strategies.sizes import log_uniform, size
from tokfuzz_strategies.unicode import oddity
from tokfuzz_strategies.whitespace import whitespace
from tokfuzz_strategies.words import punctuation

_SKIPS: tuple[dict[str, Any], ...] = ({}, {"skip_special_tokens": True})
_LONGEST = {"decode": 70_000, "decode_stream": 5_000}


def _encoded(unit: CaseGenerator) -> list[list[int]]:
    """Real id lists, also cut and interrupted inside a character."""
    dice = unit.dice
    pool = atoms(
        unit, [dice.pick((oddity, oddity, punctuation, control, whitespace)), dice.pick(FRAGMENTS)], 24
    )
    texts = [*pool, *splices(dice, pool, 60), unit.roll(line), unit.roll(line)]
    lists = [ids for ids in unit.probe.encode([text[: unit.max_size] for text in texts]) if ids]
    for ids in dice.picks(lists, 40 if lists else 0):
        cut = dice.below(len(ids) + 1)
        head, tail = ids[:cut], ids[cut:]
        lists.append(
            dice.pick((head, tail, [*head, unit.roll(known_id), *tail], head + tail[1:], tail + head))
        )
    return lists


def decode(op: str, unit: CaseGenerator) -> Iterator[Case]:
    dice, count = unit.dice, max(1, unit.vocabulary.size)
    pool = [unit.roll(known_id) for _ in range(dice.pick((4, 12, 30)))]
    lists = [unit.draw(id_list, 64), *[[id_] for id_ in pool], *_encoded(unit)]
    lists += [dice.picks(pool, length) for length in dice.picks((2, 2, 3, 3, 4, 6, 12, 30), 60)]
    lists += [[id_] * log_uniform(dice, 2, 64) for id_ in pool[:6]]
    start, unknown = dice.below(count), unit.roll(unknown_id)
    lists += [list(range(start, min(count, start + 256))), [unknown], [pool[0], unknown, pool[-1]]]
    if dice.chance(0.5):
        length, repeated = size(dice, 64, _LONGEST[op]), dice.pick(lists) or pool
        # The shift moves characters of several ids across the edges of blocks.
        lists.append((pool[: dice.below(4)] + repeated * (length // len(repeated) + 1))[:length])
    if dice.chance(0.5):
        # Whole text whose characters take several ids each, so that any block edge falls inside one.
        (wide,) = unit.probe.encode([dice.pick(("", "a", "ab ")) + chr(dice.between(0x10000, 0x1FFFF))])
        length = size(dice, 64, _LONGEST[op])
        lists.append(wide * (length // max(1, len(wide))))
    calls = [
        Call(op, ids[: unit.max_size], skip)
        for ids, skip in zip(lists, dice.picks(_SKIPS, len(lists)), strict=True)
    ]
    yield from zip(calls)
    for first, second in zip(dice.picks(calls[:-1], 4), dice.picks(calls[:-1], 4), strict=True):
        yield first, Call(op, first.payload, _SKIPS[not first.options]), second


def _clipped(unit: CaseGenerator, call: Call) -> Call:
    if len(str(call)) <= unit.max_size:
        return call
    return map_texts(call, lambda text: text[: unit.max_size])


def segments(unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    pool = ["", *atoms(unit, [whole_marker, dice.pick(FRAGMENTS)], 16)]
    lists = [unit.draw(segment_list), *[unit.roll(segment_list) for _ in range(30)]]
    lists += [[{**part, "allow_special": not part["allow_special"]} for part in parts] for parts in lists]
    choices = [{"text": text, "allow_special": allow} for text in pool for allow in (False, True)]
    lists += [dice.picks(choices, length) for length in (*dice.picks(range(1, 6), 100), size(dice, 1, 600))]
    long = {"text": join(unit.roll(run_parts, *unit.sizes(64, 60_000))), "allow_special": dice.chance(0.5)}
    lists.append([dice.pick(choices), long, dice.pick(choices)])
    for parts in lists:
        yield (Call("encode_segments", [{**part, "text": part["text"][: unit.max_size]} for part in parts]),)


def _chat_call(request: dict[str, Any]) -> Call:
    return make_call("chat", request["messages"], **{k: v for k, v in request.items() if k != "messages"})


def chat(unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    for make in (unit.draw, *[unit.roll] * 40):
        request = make(conversation, unit.context.family)
        call = _clipped(unit, _chat_call(request))
        yield (call,)
        if dice.chance(0.1):
            # The next turn, and the same messages under the default options, for caches of prompts.
            turn = [{"role": role, "content": unit.roll(fragment)} for role in ("assistant", "user")]
            longer = call.payload + turn[call.payload[-1]["role"] == "assistant" :]
            yield call, Call("chat", call.payload), _clipped(unit, Call("chat", longer))
