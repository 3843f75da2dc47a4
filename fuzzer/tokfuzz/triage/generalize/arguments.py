"""Generalizes a minimal call on a text or a pair with truncation or padding, and a minimal batch of ids."""

from typing import Any

from tokfuzz.model.case import Call, call_size, ids_of, texts_of
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.argument_limits import SMALL, limits_of, ordinary_text
from tokfuzz.triage.generalize.generalization import Generalization, cures, size_trigger
from tokfuzz.triage.generalize.ids import CLASS_NAMES
from tokfuzz.triage.generalize.text import generalize_text
from tokfuzz.triage.triggers.base import optional_arguments

_MOST_GENERAL = ("add_special_tokens", "max_length", "pad_to", "pad_multiple", "pair")
"""Dropping one of these leaves the least of a call to retest, so any other parameter is dropped first."""


def needs_of(call: Call) -> dict[str, Any]:
    """What a call must be given to be like this one, as `triggers.base.meets` reads it."""
    return {
        name: value if name in call.operation.choices or (type(value) is int and value >= SMALL) else None
        for name, value in optional_arguments(call).items()
    }


def by_dropping(call: Call, experiment: Experiment, subject: str) -> Generalization:
    """The trigger for a bug that the call's optional parameters set off, whatever the input."""
    needs = needs_of(call)
    names = sorted(needs, key=lambda name: _MOST_GENERAL.index(name) if name in _MOST_GENERAL else -1)
    for trigger in ({"type": "any", "needs": needs, "drop": name} for name in names):
        if cures(trigger, (call,), experiment):
            return Generalization([trigger], subject, varies=[f"It agrees without {trigger['drop']}."])
    return Generalization([{"type": "any"}], subject, varies=[f"It hides any other difference in {call.op}."])


def generalize_arguments(call: Call, experiment: Experiment) -> Generalization:
    texts = texts_of(call)
    for index, text in enumerate(texts):

        def rebuild(new: str, index: int = index) -> tuple[Call]:
            return (call.with_payload([*texts[:index], new, *texts[index + 1 :]]),)

        # With truncation, only a text's number of tokens may matter, so ordinary texts of many lengths are tried.
        (own,) = experiment.judge.host.run([Call("encode", text)])
        count = len(own) // 4 if isinstance(own, bytes) else 1
        counts = {*range(1, 9), *range(max(1, count - 2), count + 3)}
        probes = [rebuild(ordinary_text(n)) for n in sorted(counts)]
        with experiment.overtime():
            if any(experiment.probe_all([*probes, *((_with_more_room(probe),) for (probe,) in probes[:2])])):
                continue
        place = f" as the {('first', 'second')[index]} of a pair" * (len(texts) > 1)
        if not text and place:
            traits = [["empty"] * (i == index) for i in range(len(texts))]
            return Generalization([{"type": "items", "traits": traits}], f"an empty text{place}")
        found = generalize_text(text, rebuild, experiment)
        if found.type != "any":
            found.subject += place
            return found
    # The special tokens may only stand in for the words that shrinking took out of the texts.
    options = {name: value for name, value in call.options.items() if name != "add_special_tokens"}
    with_words = Call(call.op, [ordinary_text(2)] * len(texts), options)
    needs_no_special = options != call.options and experiment.probe((with_words,))
    found = _by_parameters(call, experiment)
    if needs_no_special:
        found.triggers += _by_parameters(with_words, experiment).triggers
    return found


def _by_parameters(call: Call, experiment: Experiment) -> Generalization:
    subject = ("this tokenizer", "ordinary text", "a pair of texts")[len(texts_of(call))]
    found = by_dropping(call, experiment, subject)
    if call.operation.may_refuse:
        found.triggers[0] |= limits_of(call, experiment)
    return found


def _with_more_room(call: Call) -> Call:
    """A minimal case pads an empty text, and a word needs a greater length before it is padded too."""
    return call._replace(options={k: v + 4 if type(v) is int else v for k, v in call.options.items()})


def generalize_id_lists(call: Call, experiment: Experiment) -> Generalization:
    """The shrinker has already put the plain id wherever any id will do."""
    tokens, plain, batch = experiment.tokens, experiment.plain_id, call.items
    for token in dict.fromkeys(token for token in ids_of(call) if token != plain):
        kind = tokens.id_class(token)
        slot = (
            {"classes": [kind], "spaced": tokens.bytes_of(token).startswith(b" ")}
            if kind == "ordinary"
            else {"classes": [kind]}
        )
        trigger = {"type": "ids in a batch", "slot": slot, "plain_id": plain}
        if cures(trigger, (call,), experiment):
            return Generalization([trigger], f"a batch with {CLASS_NAMES[kind]}")
    if len(batch) > 1 or batch == [[]]:
        traits = [[] if ids else ["empty"] for ids in batch]
        subject = f"a batch of {len(batch):,} lists or more" if all(batch) else "a batch with an empty list"
        return Generalization([{"type": "items", "traits": traits}], subject)
    if (size := call_size(call)) > 1:
        return Generalization([size_trigger("listed ids", size)], f"a list of {size:,} ids or more")
    return Generalization([{"type": "any"}] * bool(batch), "any batch" if batch else "an empty batch")
