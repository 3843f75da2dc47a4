"""Families whose values Hypothesis generates, and improves toward more behaviours. Each value gives a batch."""

from hypothesis import strategies as st

from tokfuzz.engines.hypothesis.explore import explore
from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, splices, variants
from tokfuzz.model.case import Case, make_call, map_texts, texts_of
from tokfuzz_strategies.conversations import Json, conversations
from tokfuzz_strategies.dice import strategy
from tokfuzz_strategies.mixes import FRAGMENTS, fragment

_SPLICES = 500
_REWORDINGS = 16


def mixtures(gen: CaseGenerator) -> None:
    """Fragments that together meet many behaviours, in other orders and with small changes."""

    def cases_of(pieces: list[str]) -> list[Case]:
        text = "".join(pieces)
        return gen.singles([text, *variants(gen.dice, text), *splices(gen.dice, pieces, _SPLICES)])

    explore(gen, st.lists(strategy(fragment, gen.vocabulary), min_size=3, max_size=10), cases_of)


def dialogues(op: str, gen: CaseGenerator) -> None:
    """Conversations with many features at once, each also with one of its texts replaced."""
    dice = gen.dice

    def cases_of(request: Json) -> list[Case]:
        options = {name: value for name, value in request.items() if name != "messages"}
        call = make_call(op, request["messages"], **options)
        pool = atoms(gen, [dice.pick(FRAGMENTS)], _REWORDINGS)
        changes = [
            {},
            *(
                {old: new}
                for old, new in zip(dice.picks(texts_of(call) or [""], len(pool)), pool, strict=True)
            ),
        ]
        return [(map_texts(call, lambda t: change.get(t, t)[: gen.max_size]),) for change in changes]  # noqa: B023

    explore(gen, conversations(gen.vocabulary, family=gen.context.family), cases_of)
