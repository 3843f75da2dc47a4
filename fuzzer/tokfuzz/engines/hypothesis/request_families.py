"""Families whose input is not one text: ids, segments and conversations."""

from collections.abc import Iterator

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, splices
from tokfuzz.model.case import Call, Case, Options, make_call, map_texts
from tokfuzz.model.operations import OPERATIONS, PROMPT_IDS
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
from tokfuzz_strategies.words import contraction, punctuation

_SKIPS: tuple[Options, ...] = ({}, {"skip_special_tokens": True})


def encoded_texts(gen: CaseGenerator) -> list[list[int]]:
    """The reference's ids for some texts, and copies that are cut or interrupted, perhaps inside a character."""
    dice = gen.dice
    kind = dice.pick((oddity, oddity, punctuation, contraction, control, whitespace))
    pool = atoms(gen, [kind, dice.pick(FRAGMENTS)], 24)
    texts = [*pool, *splices(dice, pool, 60), gen.roll(line), gen.roll(line)]
    lists = [ids for ids in gen.probe.encode([text[: gen.max_size] for text in texts]) if ids]
    for ids in dice.picks(lists, 40 if lists else 0):
        cut = dice.below(len(ids) + 1)
        head, tail = ids[:cut], ids[cut:]
        interrupted = [*head, gen.roll(known_id), *tail]
        lists.append(dice.pick((head, tail, interrupted, head + tail[1:], tail + head)))
    return lists


def decode(op: str, gen: CaseGenerator) -> Iterator[Case]:
    dice, count = gen.dice, max(1, gen.vocabulary.size)
    longest = 5_000 if OPERATIONS[op].streams else 70_000
    pool = [gen.roll(known_id) for _ in range(dice.pick((4, 12, 30)))]
    lists = [gen.roll(id_list, 64), *[[id_] for id_ in pool], *encoded_texts(gen)]
    lists += [dice.picks(pool, length) for length in dice.picks((2, 2, 3, 3, 4, 6, 12, 30), 60)]
    lists += [[id_] * log_uniform(dice, 2, 64) for id_ in pool[:6]]
    start, unknown = dice.below(count), gen.roll(unknown_id)
    lists += [list(range(start, min(count, start + 256))), [unknown], [pool[0], unknown, pool[-1]]]
    if dice.chance(0.5):
        length, repeated = size(dice, 64, longest), dice.pick(lists) or pool
        # A few ids in front shift the rest, so that characters of several ids straddle a decoder's blocks.
        lists.append((pool[: dice.below(4)] + repeated * (length // len(repeated) + 1))[:length])
    if dice.chance(0.5):
        # Repeat a character that takes several ids, so that a decoder's blocks mostly end inside a character.
        (wide,) = gen.probe.encode([dice.pick(("", "a", "ab ")) + chr(dice.between(0x10000, 0x1FFFF))])
        length = size(dice, 64, longest)
        lists.append(wide * (length // max(1, len(wide))))
    calls = [
        Call(op, ids[: gen.max_size], skip)
        for ids, skip in zip(lists, dice.picks(_SKIPS, len(lists)), strict=True)
    ]
    if OPERATIONS[op].streams and PROMPT_IDS in gen.context.operations:
        # A prompt is the ids of a text, so it ends on a whole character.
        texts = [gen.roll(dice.pick((line, fragment, oddity, whole_marker)))[:200] for _ in range(12)]
        prompts = [ids for ids in gen.probe.encode(texts) if ids]
        calls = [
            Call(op, call.payload, {**call.options, PROMPT_IDS: dice.pick(prompts)})
            if prompts and dice.chance(0.5)
            else call
            for call in calls
        ]
    yield from zip(calls)
    for first, second in zip(dice.picks(calls[:-1], 4), dice.picks(calls[:-1], 4), strict=True):
        yield first, Call(op, first.payload, _SKIPS[not first.options]), second


def _clipped(gen: CaseGenerator, call: Call) -> Call:
    if len(str(call)) <= gen.max_size:
        return call
    return map_texts(call, lambda text: text[: gen.max_size])


def segments(op: str, gen: CaseGenerator) -> Iterator[Case]:
    dice = gen.dice
    pool = ["", *atoms(gen, [whole_marker, dice.pick(FRAGMENTS)], 16)]
    lists = [gen.roll(segment_list) for _ in range(31)]
    lists += [[{**part, "allow_special": not part["allow_special"]} for part in parts] for parts in lists]
    choices = [{"text": text, "allow_special": allow} for text in pool for allow in (False, True)]
    lists += [dice.picks(choices, length) for length in (*dice.picks(range(1, 6), 100), size(dice, 1, 600))]
    long = {"text": join(gen.roll(run_parts, *gen.sizes(64, 60_000))), "allow_special": dice.chance(0.5)}
    lists.append([dice.pick(choices), long, dice.pick(choices)])
    for parts in lists:
        yield (Call(op, [{**part, "text": part["text"][: gen.max_size]} for part in parts]),)


def chat(op: str, gen: CaseGenerator) -> Iterator[Case]:
    dice = gen.dice
    for _ in range(40):
        request = gen.roll(conversation, gen.context.family)
        call = _clipped(gen, make_call(op, request.pop("messages"), **request))
        yield (call,)
        if dice.chance(0.1):
            # For prompt caches: repeat the messages with default options, then with the conversation's next turn.
            turn = [{"role": role, "content": gen.roll(fragment)} for role in ("assistant", "user")]
            longer = call.messages + turn[call.messages[-1]["role"] == "assistant" :]
            yield call, Call(op, call.payload), _clipped(gen, Call(op, longer))
