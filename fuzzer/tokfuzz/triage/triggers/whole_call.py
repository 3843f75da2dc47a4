"""Triggers that lie in what a call asks for, whatever its text."""

from collections import Counter

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case, message_features
from tokfuzz.model.case_json import case_key
from tokfuzz.model.difference import difference
from tokfuzz.model.payloads import Message
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.json_arguments import with_arguments_respelled, without_values
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.symptom import id_lists, row_faults
from tokfuzz.triage.triggers.base import Removal, Trigger, meets


def edit_of(call: Call, verdict: Verdict, tokens: TokenTable) -> dict[str, int]:
    """How many more of each character the actual output spells than the expected one."""
    if lists := id_lists(call, verdict):
        _, removed, added = difference(*lists)
        texts = [tokens.join(ids).decode("latin-1") for ids in (removed, added)]
    elif isinstance(verdict.expected, str) and isinstance(verdict.actual, str):
        texts = [verdict.expected, verdict.actual]
    else:
        return {}
    counts = Counter(texts[1])
    counts.subtract(texts[0])
    return {char: count for char, count in sorted(counts.items()) if count}


def is_repeated(edit: dict[str, int], observed: dict[str, int]) -> bool:
    """Whether `observed` is `edit` made once or several times, as for each message, and nothing else."""
    if observed.keys() != edit.keys():
        return False
    factors = {observed[char] / count for char, count in edit.items()}
    return len(factors) == 1 and min(factors) >= 1


class Always(Trigger):
    """Every call that meets the conditions. Only its `options` can be taken out, or the one
    parameter that `drop` names. Without `pair`, each text gets a call of its own.

    With `edit` (see `edit_of`), the bug always makes that same change to the output, and a call matches only if
    its output differs in nothing else. So a second change to a chat template is still reported.

    With `rows`, a model's input must differ in that way (see `row_faults`). A call that `meets` any entry of `unless`
    does not match, since the bug was never seen on such calls.
    """

    removal = Removal.DROP

    def applies_to(self, call: Call) -> bool:
        return super().applies_to(call) and not any(
            meets(call, needs) for needs in self.data.get("unless", ())
        )

    def _is_in(self, seen: Observation) -> bool:
        if "rows" in self.data and seen.verdict.diverged:
            return self.data["rows"] in row_faults(seen.call, seen.verdict)
        edit = self.data.get("edit")
        return not edit or is_repeated(edit, edit_of(seen.call, seen.verdict, self.tokens))

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        call, drop = seen.call, self.data.get("drop")
        if drop in call.options:
            return [
                (*seen.case[:-1], call._replace(options={k: v for k, v in call.options.items() if k != drop}))
            ]
        if drop:
            return [seen.with_payload([text]) for text in call.payload]
        return [(*seen.case[:-1], Call(call.op, call.payload))] if self.data.get("options") else []


class OwnCase(Trigger):
    """A finding's minimal case itself, known by its `key`. Nothing is left of it to retest."""

    removal = Removal.DROP

    def _is_in(self, seen: Observation) -> bool:
        return bool(len(seen.call.payload) == self.data["length"] and case_key(seen.case) == self.data["key"])

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        return []


class Conversation(Trigger):
    """A conversation with certain `features`. It is taken out by dropping the feature that `remove` names, by
    setting the options in `patch`, by writing tool arguments in JSON strings in the style `respell`, or by
    replacing the kind of value that `argument` names."""

    removal = Removal.DROP

    def _is_in(self, seen: Observation) -> bool:
        return self.without(seen) != [seen.case]

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        call = seen.call
        if "patch" in self.data:
            return [(*seen.case[:-1], Call(call.op, call.payload, {**call.options, **self.data["patch"]}))]
        if style := self.data.get("respell"):
            return [
                seen.with_payload([with_arguments_respelled(message, style) for message in call.messages])
            ]
        if kind := self.data.get("argument"):
            return [seen.with_payload([without_values(message, kind) for message in call.messages])]
        feature = self.data["remove"]
        messages = [m for message in call.messages if (m := _without_feature(message, feature))]
        options = {name: value for name, value in call.options.items() if not feature.startswith(name)}
        return [(*seen.case[:-1], Call(call.op, messages or [{"role": "user", "content": "a"}], options))]


def _without_feature(message: Message, feature: str) -> Message | None:
    if feature not in message_features(message):
        return message
    if feature.startswith("role="):
        return None
    if feature.startswith("content.type="):
        kind = feature.removeprefix("content.type=")
        return message | {"content": [part for part in message["content"] if part["type"] != kind]}
    if feature.startswith("content"):
        return message | {"content": "".join(part.get("text", "") for part in message.get("content") or ())}
    return {key: value for key, value in message.items() if key != feature}
