"""The trigger of a bug that needs a token to be added at run time."""

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.added_tokens import ADDED_TOKENS, AddedToken, added_tokens_in, flags_of
from tokfuzz.model.case import Call, Case
from tokfuzz.model.text import utf8
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Removal, Trigger


def with_added_tokens(call: Call, tokens: list[AddedToken]) -> Call:
    options = {name: value for name, value in call.options.items() if name != ADDED_TOKENS}
    return call._replace(options=options | {ADDED_TOKENS: tokens} if tokens else options)


def known_as(content: str, tokens: TokenTable) -> str:
    """Gives "marker" or "token" if the tokenizer already has one with this text, and otherwise empty."""
    if any(marker.text == content for marker in tokens.markers.values()):
        return "marker"
    return "token" if tokens.is_token(utf8(content)) else ""


class AddedTokens(Trigger):
    """An added token with all of `flags`. It may also have to hold one of `characters`, to be `beyond_ascii`, or to
    be `known` already (see `known_as`). At least `count` tokens must be added.

    It is taken out by not adding such tokens. With `clears_flags`, they are added without `flags`, so that a second
    bug in adding them still shows.
    """

    removal = Removal.DROP

    def _is_in(self, seen: Observation) -> bool:
        added = added_tokens_in(seen.call.options)
        return len(added) >= self.data.get("count", 1) and any(map(self._fits, added))

    def _fits(self, token: AddedToken) -> bool:
        data, content = self.data, token["content"]
        return (
            set(data["flags"]) <= set(flags_of(token))
            and not ("characters" in data and set(content).isdisjoint(data["characters"]))
            and not (data.get("beyond_ascii") and content.isascii())
            and not (data.get("known") and known_as(content, self.tokens) != data["known"])
        )

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        def others(call: Call) -> list[AddedToken]:
            added = added_tokens_in(call.options)
            if self.data.get("clears_flags"):
                return [self._without_flags(token) if self._fits(token) else token for token in added]
            return [token for token in added if not self._fits(token)]

        return [tuple(with_added_tokens(call, others(call)) for call in seen.case)]

    def _without_flags(self, token: AddedToken) -> AddedToken:
        return {name: value for name, value in token.items() if name not in self.data["flags"]}
