"""The trigger of a bug that needs a token to be added at run time."""

from tokfuzz.model.added_tokens import ADDED_TOKENS, AddedToken, added_tokens_in, flags_of
from tokfuzz.model.case import Call, Case
from tokfuzz.model.text import utf8
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Removal, Trigger


def with_added_tokens(call: Call, tokens: list[AddedToken]) -> Call:
    options = {name: value for name, value in call.options.items() if name != ADDED_TOKENS}
    return call._replace(options=options | {ADDED_TOKENS: tokens} if tokens else options)


class AddedTokens(Trigger):
    """An added token with all of `flags`. It may also have to hold one of `characters`, to be `beyond_ascii`, or to
    be `known` to the vocabulary already. It is taken out by not adding such tokens."""

    removal = Removal.DROP

    def _is_in(self, seen: Observation) -> bool:
        return any(map(self._fits, added_tokens_in(seen.call.options)))

    def _fits(self, token: AddedToken) -> bool:
        data, content = self.data, token["content"]
        return (
            set(data["flags"]) <= set(flags_of(token))
            and not ("characters" in data and set(content).isdisjoint(data["characters"]))
            and not (data.get("beyond_ascii") and content.isascii())
            and not (data.get("known") and not self.tokens.is_token(utf8(content)))
        )

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        def others(call: Call) -> list[AddedToken]:
            return [token for token in added_tokens_in(call.options) if not self._fits(token)]

        return [tuple(with_added_tokens(call, others(call)) for call in seen.case)]
