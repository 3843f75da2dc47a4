"""Shrinks the tokens that a case adds. Each step costs a copy of the tokenizer, so there are few steps."""

from collections.abc import Callable

from tokfuzz.model.added_tokens import AddedToken, added_tokens_in, flags_of
from tokfuzz.model.case import Case, map_texts, texts_of
from tokfuzz.triage.shrink_passes import delete
from tokfuzz.triage.triggers.added_tokens import with_added_tokens

_MOST_TOKENS = 3
"""The flags and texts of more tokens than this are left as they are."""


def shrink_added_tokens(case: Case, test: Callable[[Case], bool]) -> None:
    """All the calls that add the same tokens change together, and a token's text changes in the calls' texts too."""
    tokens = next(filter(None, (added_tokens_in(call.options) for call in reversed(case))))

    def holds(changed: list[AddedToken], old: str = "", new: str = "") -> bool:
        nonlocal case, tokens
        calls = (with_added_tokens(c, changed) if added_tokens_in(c.options) == tokens else c for c in case)
        trial = tuple(map_texts(call, lambda text: text.replace(old, new)) for call in calls)
        if shows := bool(changed) and test(trial):
            case, tokens = trial, changed
        return shows

    def holds_as(index: int, token: AddedToken) -> bool:
        contents = [each["content"] for each in tokens]
        if not token["content"] or token["content"] in contents[:index] + contents[index + 1 :]:
            return False
        return holds([*tokens[:index], token, *tokens[index + 1 :]], contents[index], token["content"])

    def shrink_one(index: int) -> None:
        for flag in flags_of(tokens[index]):
            holds_as(index, {key: value for key, value in tokens[index].items() if key != flag})

        def holds_with(content: str) -> bool:
            return holds_as(index, tokens[index] | {"content": content})

        delete(list(tokens[index]["content"]), lambda kept: holds_with("".join(kept)))
        for char in list(dict.fromkeys(tokens[index]["content"]))[:4]:
            holds_with(tokens[index]["content"].replace(char, "a"))

    texts = "".join(text for call in case for text in texts_of(call)).casefold()
    holds([token for token in tokens if token["content"].casefold() in texts])
    delete(tokens, holds)
    for index in range(len(tokens) if len(tokens) <= _MOST_TOKENS else 0):
        shrink_one(index)
