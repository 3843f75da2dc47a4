"""Generalizes a minimal case that adds tokens: is it about their flags, their characters, or any token at all?

Each new list of tokens costs a copy of the tokenizer, so all the characters are tried in one list.
"""

from itertools import compress
from typing import Any

from tokfuzz.backends.client import COPY_SECONDS
from tokfuzz.model.added_tokens import ADDED_TOKENS, AddedToken, added_tokens_in, flags_of
from tokfuzz.model.case import Call
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.text import expression
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import Generalization, cures
from tokfuzz.triage.triggers.added_tokens import known_as, with_added_tokens
from tokfuzz_strategies.characters import MEMBERS, classmates

_UNSEEN = "zqxj"
"""Plain letters that no vocabulary is likely to hold as a token."""
_COMMON = "".join(map(chr, range(1, 0x250)))
_MOST = 0.9


def generalize_added_tokens(call: Call, experiment: Experiment) -> Generalization:
    experiment.deadline += COPY_SECONDS
    tokens = added_tokens_in(call.options)
    token = max(tokens, key=lambda each: (len(flags_of(each)), each["content"]))
    flags = flags_of(token)
    options = {name: value for name, value in call.options.items() if name != ADDED_TOKENS}
    condition, which = (
        _by_content(call, token, experiment)
        if len(tokens) == 1
        else ({"count": len(tokens)}, ", beside another")
    )
    trigger = {
        "type": "added token",
        "flags": flags,
        "options": options,
        "ops": _operations(call),
        **condition,
    }
    if flags and cures(gentler := trigger | {"clears_flags": True}, (call,), experiment):
        trigger = gentler
    subject = "an added token" + f" ({', '.join(flags)})" * bool(flags) + which
    hides = (
        []
        if flags or condition
        else [f"It hides any other difference in {call.op} that needs an added token."]
    )
    return Generalization([trigger], subject, varies=hides)


def _operations(call: Call) -> list[str]:
    """The call's operation. If that encodes, also the one that goes on to decode the same ids."""
    alike = [op for op, operation in OPERATIONS.items() if operation.changed_by == call.operation.changed_by]
    return alike if call.gives_ids else [call.op]


def _by_content(call: Call, token: AddedToken, experiment: Experiment) -> tuple[dict[str, Any], str]:
    """The trigger's condition on the token's text, and the words for it."""
    content = token["content"]

    def show_the_bug(contents: list[str]) -> list[bool | None]:
        changed = with_added_tokens(call, [token | {"content": each} for each in contents])
        with experiment.overtime():
            return experiment.probe_all(
                [(changed.with_payload(call.text.replace(content, c)),) for c in contents]
            )

    if show_the_bug([_UNSEEN])[0]:
        return {}, ""
    own = max(content, key=lambda char: (not char.isascii(), not char.isalnum(), char))
    others = list(dict.fromkeys([own, *_COMMON, *classmates(own), *"".join(MEMBERS)]))
    # If the longer token shows the bug too, the vocabulary's own tokens cannot get in the way of the experiment.
    stem = content.replace(own, own + _UNSEEN, 1)
    if not show_the_bug([stem])[0]:
        if known := known_as(content, experiment.tokens):
            return {"known": known}, f" that is a {known} of the tokenizer already"
        stem = content
    hits = "".join(compress(others, show_the_bug([stem.replace(own, other) for other in others])))
    foreign = [char for char in others if not char.isascii()]
    if not any(map(str.isascii, hits)) and len(hits) > _MOST * len(foreign):
        return {"beyond_ascii": True}, " that is not ASCII"
    if len(hits) > _MOST * len(others):
        return {}, f" such as {expression(content, ascii_only=True)}"
    characters = "".join(sorted({own, *hits}))
    more = f" or another of {len(characters)} characters" * (len(characters) > 1)
    return {"characters": characters}, f" that holds {expression(own, ascii_only=True)}{more}"
