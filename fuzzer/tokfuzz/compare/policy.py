"""The one list of documented differences of policy. They are counted, and are findings only when strict.

A policy excuses one thing in a call, such as an unknown id. It gives the same call without that thing, on which the
backend must agree with the reference. It also says how far the answer to the original call may differ.
`verdict.py` runs these experiments.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tokfuzz.compare.flawed_ids import REPLACEMENT, FlawedIds
from tokfuzz.compare.leeway import Json, fits
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, map_texts, texts_of
from tokfuzz.model.outcome import Failure, Outcome, outcome_to_json
from tokfuzz.model.payloads import IDS, NOTHING
from tokfuzz.model.results import unpack
from tokfuzz.model.text import has_surrogate

OutcomeLookup = Callable[[Call], Outcome]
"""Looks up the outcome of a call that an excuse has asked for."""

REFUSED_ARGUMENTS = "arguments that the reference refuses"
"""Such a call has no right answer, so it is excused even when strict."""
_MOST_SPECIAL_TOKENS = 8
"""A post-processor is taken to add no more than this."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_IMAGE_PAD = "<|media_pad|>"
PLAIN_CONVERSATION = Call("chat", [{"role": "user", "content": "Hi"}])


@dataclass(frozen=True)
class Excuse:
    """A policy that may cover a difference on one call."""

    policy: str
    rest: Call | None = None
    """The call without the thing that the policy is about. The backend must agree on it."""
    asks: Sequence[Call] = ()
    """Calls for the reference, from whose answers `leeway` is made."""
    leeway: Callable[[OutcomeLookup], Json] | None = None
    """How far the backend's answer may stray, as `leeway.py` describes. None if any answer will do."""
    alone: Sequence[Call] = ()
    """Each unknown id as a call of its own."""
    whole: Call | None = None
    """A stream's ids as one `decode`."""
    sanity_call: Call | None = None
    """A plain call that the reference must answer. If that fails too, the original call counts as not tested."""
    proven: bool = False
    """The two outcomes themselves show that all the rest agrees, so no experiment is needed."""


def _flawed_ids(call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable) -> Excuse | None:
    """Covers unknown ids, reserved ids under `skip_special_tokens`, a stream's tail and invalid UTF-8.

    One call often has several of these flaws, so they are judged together. The first flaw names the policy.
    """
    if not call.holds(IDS) or call.operation.looks_up:
        return None
    flaws = FlawedIds(call, tokens)
    stops_short = isinstance(expected, str) and isinstance(actual, str) and expected.startswith(actual)
    present = {
        "unknown ids": flaws.unknown,
        "skipping reserved ids": flaws.reserved,
        "a stream's tail": flaws.has_tail and (stops_short or actual is None or not flaws.has_invalid_bytes),
        "invalid UTF-8": flaws.has_invalid_bytes,
    }
    policy = next((name for name, found in present.items() if found), None)
    if policy is None:
        return None
    known, rest = call.with_payload(flaws.known), call.with_payload(flaws.rest)

    def around(text: Outcome, *, beside_rest: bool = False) -> Json:
        leeway: Json = {"may_raise": flaws.has_invalid_bytes}
        if isinstance(text, str):
            leeway |= {"text": text, "loose": dict(flaws.loose(beside_rest=beside_rest))}
            leeway["tail"] = 0 if beside_rest else flaws.tail()
        return leeway

    def leeway(reference: OutcomeLookup) -> Json:
        text = reference(known)
        return around(text) if isinstance(text, str) else around(reference(rest), beside_rest=True)

    whole = known._replace(op="decode") if call.operation.streams and flaws.has_invalid_bytes else None
    proven = (
        isinstance(actual, str)
        and known == call
        and flaws.loose().keys() <= {REPLACEMENT}
        and fits(around(expected), {"text": actual})
    )
    alone = [call.with_payload([token]) for token in flaws.unknown]
    return Excuse(policy, rest, [known, rest], leeway, alone, whole, proven=proven)


def _lone_surrogates(
    call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable
) -> Excuse | None:
    """A library may raise on a lone surrogate, drop it, replace it, or replace each of its three bytes.

    Some libraries first join neighbouring surrogates into one character.
    """
    if not any(map(has_surrogate, texts_of(call))):
        return None

    def replaced(filler: str) -> Call:
        return map_texts(call, lambda text: _SURROGATE.sub(filler, text))

    joined = map_texts(call, lambda text: text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    readings = [*map(replaced, ("", "?", REPLACEMENT, REPLACEMENT * 3)), joined]
    if isinstance(actual, Failure):
        return Excuse("lone surrogates", readings[0])

    def leeway(reference: OutcomeLookup) -> Json:
        outcomes = [o for o in dict.fromkeys(map(reference, readings)) if not isinstance(o, Failure)]
        return {"may_raise": True, "answers": [outcome_to_json(outcome, call.op) for outcome in outcomes]}

    return Excuse("lone surrogates", readings[0], readings, leeway)


def _image_anchor(call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable) -> Excuse | None:
    """If a message quotes Kimi's image pad, a server may give the pad's control id, which marks where an image goes."""
    if not call.operation.uses_template or not isinstance(expected, bytes) or not isinstance(actual, bytes):
        return None
    pad = next((token for token, marker in tokens.markers.items() if marker.text == _IMAGE_PAD), None)
    ours, theirs = unpack(expected), unpack(actual)
    quoted = sum(text.count(_IMAGE_PAD) for text in texts_of(call))
    if pad is None or not 0 < theirs.count(pad) - ours.count(pad) <= quoted:
        return None
    others = tokens.control_ids - {pad}
    same_markers = [t for t in theirs if t in others] == [t for t in ours if t in others]
    if not same_markers or tokens.join(theirs) != tokens.join(ours):
        return None
    return Excuse("a quoted image anchor", map_texts(call, lambda text: text.replace(_IMAGE_PAD, "")))


def _invalid_conversation(
    call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable
) -> Excuse | None:
    """The model's chat template refuses the conversation, so there are no right ids."""
    if not call.operation.uses_template or not isinstance(expected, Failure):
        return None
    return Excuse("conversations that the reference refuses", sanity_call=PLAIN_CONVERSATION)


def _refused_arguments(
    call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable
) -> Excuse | None:
    """The reference refuses the arguments, such as a stride that is longer than the window."""
    if not call.operation.may_refuse or not isinstance(expected, Failure) or _are_valid(call):
        return None
    if expected.kind != "error" and not _names_an_option(call, expected):
        return None
    if isinstance(actual, Failure) and actual.kind not in ("error", expected.kind):
        # A crash is a way to refuse only if it is the reference's way, and a hang never is. A call that was not made
        # must not count as compared.
        return None
    return Excuse(REFUSED_ARGUMENTS, sanity_call=Call(call.op, call.operation.payload_type.trivial))


def _are_valid(call: Call) -> bool:
    """Whether the arguments go together whatever the texts' numbers of tokens, so that no library may refuse them."""
    length, stride, strategy = map(call.option, ("max_length", "stride", "truncation_strategy"))
    if not length:
        return call.options.keys().isdisjoint(("stride", "overflow", "truncation_strategy"))
    if strategy == "only_second" or length % (call.option("pad_multiple") or 1):
        return False
    if len(call.payload) > 1 and (strategy == "only_first" or stride or call.option("overflow")):
        return False
    return bool(length > stride + _MOST_SPECIAL_TOKENS)


def _names_an_option(call: Call, outcome: Outcome | None) -> bool:
    """tokenizers refuses some arguments by a panic, whose message quotes the argument's name."""
    return isinstance(outcome, Failure) and any(f"`{name}`" in outcome.message for name in call.options)


def _size_with_gaps(
    call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable
) -> Excuse | None:
    """If some ids stand for no token, a vocabulary's size is either its number of tokens or its range of ids."""
    if not call.holds(NOTHING):
        return None
    used = sum(bool(tokens.bytes_of(token)) for token in range(len(tokens)))
    return (
        Excuse("gaps in the vocabulary")
        if {expected, actual} == {used, len(tokens)} and used < len(tokens)
        else None
    )


_POLICIES = (_size_with_gaps, _flawed_ids, _lone_surrogates, _image_anchor, _invalid_conversation)


def excuse_for(call: Call, expected: Outcome, actual: Outcome | None, tokens: TokenTable) -> Excuse | None:
    """The policy that may cover this difference, or any difference if `actual` is None.

    A hang is never policy. Nor is a panic or an abort, unless the reference too refuses the arguments that way.
    """
    if refusal := _refused_arguments(call, expected, actual, tokens):
        return refusal
    if any(isinstance(o, Failure) and o.kind != "error" for o in (expected, actual)):
        return None
    return next(filter(None, (policy(call, expected, actual, tokens) for policy in _POLICIES)), None)


def policy_of(call: Call, expected: Outcome, actual: Outcome, tokens: TokenTable) -> str | None:
    """The policy that covers this difference, as far as the two outcomes alone can tell.

    A policy that only an experiment could rule out is returned too. `verdict.verdicts_of` runs that experiment.
    """
    excuse = excuse_for(call, expected, actual, tokens)
    if excuse is None:
        return None
    if excuse.leeway and call in excuse.asks and isinstance(expected, str):
        leeway = excuse.leeway(lambda _: expected)
        return excuse.policy if fits(leeway, outcome_to_json(actual, call.op)) else None
    return excuse.policy
