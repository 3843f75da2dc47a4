"""Generalizes a minimal batch, list of segments or conversation: is it about one text, or about the structure?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tokfuzz.model.case import Call, Case, features_of, map_texts, texts_of
from tokfuzz.model.payloads import MESSAGES, SEGMENTS, Payload, texts_in
from tokfuzz.triage.experiment import Experiment, Probed
from tokfuzz.triage.generalize.generalization import ORDINARY_TEXTS, Generalization, cures
from tokfuzz.triage.generalize.items import flipped, generalize_items
from tokfuzz.triage.generalize.text import generalize_text
from tokfuzz.triage.generalize.tool_arguments import by_tool_arguments, leaves_a_refusal
from tokfuzz.triage.symptom import effect
from tokfuzz.triage.triggers.in_text import place_of
from tokfuzz.triage.triggers.whole_call import edit_of, is_repeated

_CHAT_CURES: tuple[dict[str, Any], ...] = (
    {"add_generation_prompt": False},
    {"chat_template_kwargs": {"thinking": False}},
    {"chat_template_kwargs": {"enable_thinking": False}},
)


def generalize_list(call: Call, experiment: Experiment) -> Generalization:
    if not call.payload:  # It has no text to vary, so the bug would seem to show on any text.
        return Generalization([], "an empty list")
    if call.holds(MESSAGES) and (in_arguments := by_tool_arguments(call, experiment)):
        return in_arguments
    with experiment.overtime():
        needed = _needed_texts(call, experiment)
    count = len(call.payload)
    is_split = effect(call, experiment.verdict, experiment.tokens) == "resplit"
    # A wrong split between two items shows only on texts that form a token together. Such a text seems to be
    # needed, but the cause is the structure, so it is not generalized as a text.
    stands_alone = len(needed) == 1 and texts_of(call).count(needed[0]) == 1
    is_the_cause = stands_alone and (call.holds(MESSAGES) or (needed[0] and not is_split))
    if is_the_cause or len(needed) == count == 1:
        found = _by_text(call, needed[0], experiment)
        if found.type != "any":
            return found
    if call.holds(MESSAGES) and (found_in_chat := _by_features(call, experiment)):
        return found_in_chat
    if count > 1:
        return generalize_items(call, experiment)
    if needed:
        return _by_text(call, max(needed, key=len), experiment)
    return _any_call(call, experiment)


def _swap(call: Call, old: str, new: str) -> Case:
    return (map_texts(call, lambda text: new if text == old else text),)


def _needed_texts(call: Call, experiment: Experiment) -> list[str]:
    """The texts of the call that cannot be replaced by ordinary words without losing the bug."""
    texts = list(dict.fromkeys(texts_of(call)))[:16]
    return [t for t in texts if not all(experiment.diverges(_swap(call, t, word)) for word in ORDINARY_TEXTS)]


def _by_text(call: Call, text: str, experiment: Experiment) -> Generalization:
    found = generalize_text(text, lambda new: _swap(call, text, new), experiment)
    conditions: dict[str, Any] = {"items": len(call.payload)} if len(call.payload) > 1 else {}
    elsewhere = _in_other_places(call, text, experiment)
    # A place that gave no answer is left out too, since a second bug there would be taken for this one.
    if unaffected := [place for place, shows in elsewhere.items() if not shows]:
        conditions["not_in"] = unaffected
    if harmless := [place for place, shows in elsewhere.items() if shows is False]:
        found.varies.append(f"The same text agrees in: {', '.join(harmless)}.")
    found.triggers = [trigger | conditions for trigger in found.triggers]
    if call.holds(MESSAGES) and features_of(call) and found.type != "any":
        found.subject += f" in a conversation with {', '.join(sorted(features_of(call)))}"
    return found


def _in_other_places(call: Call, text: str, experiment: Experiment) -> dict[str, Probed]:
    """Whether the same text sets off the bug in each other role, or in the other kind of segment."""
    holders = {place_of(item) for item in call.items if text in texts_in(item)}
    lists: Mapping[str, Payload]
    if call.holds(SEGMENTS):
        segments = [flipped(s) if s["text"] == text else s for s in call.segments]
        lists = {place_of(s): segments for s in segments if s["text"] == text}
    elif call.holds(MESSAGES) and holders:
        user = {"role": "user", "content": "a"}
        lists = {
            "system": [{"role": "system", "content": text}, user],
            "user": [user | {"content": text}],
            "assistant": [user, {"role": "assistant", "content": text}, user],
        }
    else:
        return {}
    cases = {place: (call.with_payload(items),) for place, items in lists.items() if place not in holders}
    return {place: experiment.shows_a_new_bug(case) for place, case in cases.items()}


def _by_features(call: Call, experiment: Experiment) -> Generalization | None:
    features = sorted(features_of(call))
    if not features and len(call.payload) > 1:
        return None
    listed = ", ".join(features)
    subject = f"a conversation with {listed}" if features else _which_conversations(call, experiment)
    if len(call.payload) > 1:
        subject += f" of {len(call.payload)} messages or more"
    if len(call.payload) > 1 and all(feature.startswith("role=") for feature in features):
        # It may be the order of the roles that matters, or their number.
        found = generalize_items(call, experiment)
        if cures(found.triggers[0], (call,), experiment):
            return replace(found, subject=subject)
    removals: list[dict[str, Any]] = [{"remove": f} for f in sorted(features, key=lambda f: "role=" in f)]
    candidates = [{"type": "conversation", **cure} for cure in removals + [{"patch": p} for p in _CHAT_CURES]]
    if trigger := _first_cure(candidates, call, experiment):
        varies = [f"It agrees with {trigger['patch']}."] if "patch" in trigger else []
        return Generalization([trigger], subject, varies=varies)
    return replace(_any_call(call, experiment), subject=subject)


def _first_cure(triggers: list[dict[str, Any]], call: Call, experiment: Experiment) -> dict[str, Any] | None:
    """A removal that leaves a refused conversation explains nothing else, so it is the last choice. It is still
    safer than a trigger on any call."""
    last_choice = None
    for trigger in triggers:
        if cures(trigger, (call,), experiment):
            if not leaves_a_refusal(trigger, call, experiment):
                return trigger
            if "remove" in trigger:
                last_choice = last_choice or trigger
    return last_choice


def _other_conversations(call: Call) -> list[Case]:
    question, answer = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Because."}
    system = {"role": "system", "content": "Be brief."}
    lists = ([question], [system, question], [question, answer, question])
    return [(call.with_payload(messages),) for messages in lists]


def _which_conversations(call: Call, experiment: Experiment) -> str:
    results = [experiment.diverges(case) for case in _other_conversations(call)]
    if all(results):
        return "every conversation tried"
    if results == [True, False, True]:
        return "a conversation without a system message"
    return "a single user message"


def _any_call(call: Call, experiment: Experiment) -> Generalization:
    """The trigger for a bug that shows on every call. If the bug always makes the same edit to the output, the
    trigger records that edit, so that it does not explain other differences."""
    tokens = experiment.tokens
    edit = edit_of(call, experiment.verdict, tokens)
    others = _other_conversations(call) if call.holds(MESSAGES) else []
    others += [(map_texts(call, lambda _: word),) for word in ORDINARY_TEXTS]  # noqa: B023
    seen = filter(None, map(experiment.observe, others))
    if edit and all(is_repeated(edit, edit_of(other.call, other.verdict, tokens)) for other in seen):
        return Generalization([{"type": "any", "edit": edit}], "any text")
    warning = f"It hides any other difference in {call.op}."
    return Generalization([{"type": "any"}], "any text", varies=[warning])
