"""Shrinks the tokens that a case adds. Each step costs a copy of the tokenizer, so there are few steps."""

from collections.abc import Callable

from tokfuzz.model.added_tokens import AddedToken, added_tokens_in, flags_of
from tokfuzz.model.case import Case, map_texts, texts_of
from tokfuzz.triage.shrink_passes import delete
from tokfuzz.triage.triggers.added_tokens import with_added_tokens

_MOST_TOKENS, _MOST_CHARACTERS = 3, 6
"""With more tokens than this, their flags and texts stay. Only so many of their characters are made plainer."""


def shrink_added_tokens(case: Case, test: Callable[[Case], bool]) -> None:
    """All the calls that add the same tokens change together, and a token's text changes in the calls' texts too."""
    tokens = next(filter(None, (added_tokens_in(call.options) for call in reversed(case))))

    def holds(changed: list[AddedToken], change: Callable[[str], str] = str) -> bool:
        nonlocal case, tokens
        changed = [token | {"content": change(token["content"])} for token in changed]
        contents = {token["content"] for token in changed} - {""}
        calls = (with_added_tokens(c, changed) if added_tokens_in(c.options) == tokens else c for c in case)
        trial = tuple(map_texts(call, change) for call in calls)
        if shows := 0 < len(contents) == len(changed) and test(trial):
            case, tokens = trial, changed
        return shows

    def holds_replacing(old: str, new: str) -> bool:
        return holds(tokens, lambda text: text.replace(old, new))

    def characters() -> list[str]:
        return list(dict.fromkeys("".join(token["content"] for token in tokens)))

    texts = "".join(text for call in case for text in texts_of(call)).casefold()
    holds([token for token in tokens if token["content"].casefold() in texts])
    delete(tokens, holds)
    if len(tokens) > _MOST_TOKENS:
        return
    for i, flag in [(i, flag) for i, token in enumerate(tokens) for flag in flags_of(token)]:
        holds(
            [*tokens[:i], {key: value for key, value in tokens[i].items() if key != flag}, *tokens[i + 1 :]]
        )
    # Tokens that are needed together overlap, so the shortest one changes within the others too.
    shortest = min(range(len(tokens)), key=lambda i: len(tokens[i]["content"]))
    if not holds_replacing(tokens[shortest]["content"], "a"):
        delete(tokens[shortest]["content"], lambda kept: holds_replacing(tokens[shortest]["content"], kept))
    for char in characters()[:_MOST_CHARACTERS]:
        holds_replacing(char, "a")
