"""The Hypothesis engine. Hypothesis runs the guided families, and seeded dice roll the others for volume."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

from tokfuzz.engines.batches import UNIT_COST, compare_all
from tokfuzz.engines.engine import Context, Engine, Probe
from tokfuzz.engines.hypothesis import (
    call_families,
    corpus_family,
    cut_families,
    guided_families,
    life_families,
    long_families,
    request_families,
    sessions,
    short_families,
    state_families,
)
from tokfuzz.engines.hypothesis.generator import TEXT_OPERATIONS, CaseGenerator
from tokfuzz.model.case import Case
from tokfuzz_strategies import controls, markers, tokens, whitespace, words

_FIRST_UNIT_COST = UNIT_COST // 3
"""Most bugs show on the first few cases of the right family, so the first turn of each is a short one."""
_LATE_SECONDS = 24.0


class _Family(NamedTuple):
    weight: float
    round: Callable[[CaseGenerator], Iterable[Case]]
    """Gives some cases. It is called again and again until the unit of work has cost enough."""
    operation: str | None = None
    """The operation that the family needs. None means that any operation on one text will do."""
    min_size: int = 0
    """The family is left out if texts must be shorter than this."""
    has_plan: bool = False
    """Its units of work each begin with their own part of a plan, so none of them may be smaller than usual."""


class _Guided(NamedTuple):
    """A family that does a whole unit of work itself, such as one run of Hypothesis. See `_Family` for the fields."""

    weight: float
    search: Callable[[CaseGenerator], None]
    operation: str | None = None
    min_size: int = 0


def _for_operation(weight: float, round_: Callable[[str, CaseGenerator], Iterable[Case]], op: str) -> _Family:
    return _Family(weight, partial(round_, op), op)


_FAMILIES: Mapping[str, _Family | _Guided] = {
    "short": _Family(8, short_families.short, "encode"),
    "classes": _Family(4, short_families.classes),
    "words": _Family(4, partial(short_families.of_kind, words.piece)),
    "whitespace": _Family(3, partial(short_families.of_kind, whitespace.whitespace)),
    "controls": _Family(2, partial(short_families.of_kind, controls.control)),
    "markers": _Family(5, partial(short_families.of_kind, markers.marker)),
    "unicode": _Family(6, short_families.unicode),
    "code_points": _Family(4, short_families.code_points, has_plan=True),
    "tokens": _Family(3, partial(short_families.of_kind, tokens.token)),
    "token_blocks": _Family(2, short_families.token_blocks, has_plan=True),
    "focus": _Family(40, long_families.focus),
    "runs": _Family(5, long_families.runs),
    "pieces": _Family(3, long_families.pieces),
    "alignment": _Family(3, long_families.alignment),
    "documents": _Family(2, long_families.documents),
    "medium": _Family(2, long_families.medium, min_size=long_families.SMALL),
    "long_runs": _Family(2.5, long_families.long_runs, min_size=long_families.MEDIUM, has_plan=True),
    "limits": _Family(2, long_families.limits, min_size=long_families.LARGE),
    "cuts": _Guided(22, cut_families.cuts, "encode", long_families.SMALL),
    "late_cuts": _Guided(140, cut_families.late_cuts, "encode", long_families.MEDIUM),
    "mixed_cuts": _Guided(4, cut_families.mixed_cuts, "encode", long_families.SMALL),
    "thresholds": _Guided(2.5, cut_families.thresholds, "encode", long_families.SMALL),
    "resumed_prefixes": _Guided(3, cut_families.resumed_prefixes, "encode", long_families.SMALL),
    "decode_cuts": _Family(1, partial(cut_families.decode_cuts, "decode"), "decode", long_families.SMALL),
    "prefixes": _Family(2, partial(state_families.prefixes, 4, 1000)),
    "long_prefixes": _Family(1, partial(state_families.prefixes, 1000, 70_000), min_size=long_families.SMALL),
    "twins": _Family(3, state_families.twins),
    "corpus": _Family(3, corpus_family.corpus),
    "batch": _for_operation(2, state_families.batches, "encode_batch"),
    "threads": _for_operation(1.5, state_families.batches, "encode_threads"),
    "decode": _for_operation(5, request_families.decode, "decode"),
    "stream": _for_operation(4, request_families.decode, "decode_stream"),
    "segments": _for_operation(3, request_families.segments, "encode_segments"),
    "inputs": _for_operation(3, call_families.inputs, "encode_inputs"),
    "decode_batch": _for_operation(0.7, call_families.decode_batches, "decode_batch"),
    "id_lookups": _for_operation(0.5, call_families.id_lookups, "id_to_token"),
    "token_lookups": _for_operation(0.5, call_families.token_lookups, "token_to_id"),
    "chat": _for_operation(8, request_families.chat, "chat"),
    "mixtures": _Guided(8, guided_families.mixtures),
    "sessions": _Guided(7, sessions.sessions),
    "dialogues": _Guided(5, partial(guided_families.dialogues, "chat"), "chat"),
    "copies": _Guided(2, life_families.copies, "encode_copy"),
    "added_tokens": _Guided(10, life_families.added_tokens, "encode_added"),
}


class HypothesisEngine(Engine):
    """The cases of a unit of work depend only on the seed, family and index (and the corpus, for `corpus`)."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def families(self) -> Mapping[str, float]:
        context = self._context
        weights = {
            name: family.weight
            for name, family in _FAMILIES.items()
            if context.operations & ({family.operation} if family.operation else TEXT_OPERATIONS)
            and context.max_size >= family.min_size
            and (name != "focus" or context.vocabulary.focus)
            and (name != "added_tokens" or context.adds_tokens)
        }
        total = sum(weights.values())
        return {name: weight / total for name, weight in weights.items()}

    def delays(self) -> Mapping[str, float]:
        """How many seconds of search go before the first unit of each family that has to wait."""
        return {"copies": life_families.delay(self._context.vocabulary.size), "late_cuts": _LATE_SECONDS}

    def run(self, family: str, index: int, probe: Probe) -> None:
        gen = CaseGenerator(self._context, family, index, probe)
        if isinstance(row := _FAMILIES[family], _Guided):
            row.search(gen)
        else:
            budget = UNIT_COST if index or row.has_plan else _FIRST_UNIT_COST
            compare_all(chain.from_iterable(map(row.round, repeat(gen))), probe, budget)
