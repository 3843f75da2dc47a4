"""Lists the everyday inputs that might set a finding off, the most natural first."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, islice

from tokfuzz.compare.judge import Judge
from tokfuzz.model.added_tokens import added_tokens_in
from tokfuzz.model.case import Call, Case, call_size, ids_of, map_texts, texts_of
from tokfuzz.model.finding import Finding
from tokfuzz.model.payloads import ID_LISTS, IDS, MESSAGES
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.reach.calls import Example, calls_like, conversations, sessions
from tokfuzz.triage.reach.placing import natural_texts, placed_texts, with_prose_as_filler
from tokfuzz.triage.reach.repertoire import is_everyday
from tokfuzz.triage.reach.short_texts import Labelled, short_texts
from tokfuzz.triage.symptom import main_text
from tokfuzz.triage.triggers import triggers_of
from tokfuzz.triage.triggers.state import Chance
from tokfuzz.triage.triggers.whole_call import Always

_PLACED, _PLACED_IF_COSTLY = 1024, 128
"""How many inputs made from the trigger are tried, and how many if each takes a request or a fresh host."""
_MOST_ITEMS = 1 << 14
"""The most texts in an everyday batch, or messages in a conversation."""
_UNTRIED = Verdict("not_tested")


def is_everyday_call(call: Call) -> bool:
    """Whether a call's texts are everyday. Ids are everyday only if they are known to come from such text."""
    if call.holds(IDS, ID_LISTS) or (
        call.operation.payload_type.holds_items and len(call.payload) > _MOST_ITEMS
    ):
        return False
    return all(map(is_everyday, texts_of(call))) and not added_tokens_in(call.options)


class Examples:
    """Only inputs that hold one of the finding's triggers are listed, since it can explain no others."""

    def __init__(self, finding: Finding, judge: Judge) -> None:
        self._finding, self._call, self._tokens = finding, finding.case[-1], judge.bench.tokens
        self._encoder = judge.bench.oracle(judge.spec, "encode") or judge.host
        self._is_costly = len(finding.case) > 1 or any(
            h.backend.slow_calls for h in (judge.host, self._encoder)
        )
        triggers = triggers_of(finding, self._tokens)
        # Every input holds a trigger of chance, so that one decides only if no other was found.
        has_others = sum(not isinstance(trigger, Chance) for trigger in triggers) > 1
        self._triggers = [t for t in triggers if not (has_others and isinstance(t, Chance))]

    def natural(self) -> Iterator[Example]:
        """Everyday inputs as they are."""
        yield from self._holding(self._requests())
        natural = self._holding(self._carrying(natural_texts(self._finding, self._triggers, self._tokens)))
        yield from natural if len(self._finding.case) == 1 else _spread(list(natural), _PLACED_IF_COSTLY)

    def placed(self) -> Iterator[Example]:
        """Everyday inputs that were made around the trigger."""
        placed = list(
            self._holding(self._carrying(placed_texts(self._finding, self._triggers, self._tokens)))
        )
        yield from _spread(placed, _PLACED_IF_COSTLY if self._is_costly else _PLACED)
        yield from self._holding(self._own_case())

    def _holding(self, examples: Iterable[Example]) -> Iterator[Example]:
        return (example for example in examples if self._holds_a_trigger(example.case))

    def _holds_a_trigger(self, case: Case) -> bool:
        if self._finding.mutation:
            return True  # The changed setting is the trigger.
        seen = Observation(case, _UNTRIED)
        return any(
            t.applies_to(case[-1]) if isinstance(t, Always) else t.matches(seen) for t in self._triggers
        )

    def _like(self, call: Call, texts: Iterable[Labelled]) -> Iterator[Example]:
        return calls_like(call, texts, self._encoder, self._tokens)

    def _requests(self) -> Iterator[Example]:
        """Everyday shapes of a request, and everyday series of requests."""
        call, case = self._call, self._finding.case
        if len(case) > 1:
            size = max(map(call_size, case[-2:])) * (5 if call.holds(IDS) else 1)
            for texts, name in sessions(size + size // 8 + 64, len(case)):
                models = [case[-2]] * (len(texts) - 1) + [call]
                made = [next(self._like(m, [(t, name)]), None) for m, t in zip(models, texts, strict=True)]
                if all(made):
                    yield Example(tuple(example.case[0] for example in made if example), name)
        elif call.holds(MESSAGES):
            yield from conversations(call)

    def _carrying(self, texts: Iterable[Labelled]) -> Iterator[Example]:
        """Each text in a call of its own, and in the place of the minimal case's main text."""
        case, call = self._finding.case, self._call
        if len(case) == 1 and not call.operation.payload_type.holds_items:
            yield from self._like(call, texts)
            return
        mains = dict.fromkeys(main_text(each) for each in (call, case[0]))
        plain = {text for each in case[-2:] for text in texts_of(each) if is_everyday(text)}
        for text, name in texts if len(case) <= 2 and len(call.payload) <= _MOST_ITEMS else ():
            if len(case) == 1:
                yield from self._like(call, [(text, name)])
            for main in mains if not call.holds(IDS) else ():
                yield Example(_swapped(case, main, text, plain), f"the same request with {name}")

    def _own_case(self) -> Iterator[Example]:
        """The minimal case with everyday text in it, and last as it is, if that is everyday input already."""
        case = self._finding.case
        filled = tuple(map_texts(call, with_prose_as_filler) for call in case)
        forms = [Example(filled, "the minimal case with prose as its filler")] if filled != case else []
        if self._call.operation.payload_type.holds_items:
            texts = cycle(short_texts())
            refilled = tuple(map_texts(call, lambda text: text and next(texts)) for call in case)
            forms.append(Example(refilled, "the same request with everyday texts"))
        for example in chain(forms, [Example(case, "the minimal case itself")]):
            if all(map(self._could_be_sent, example.case)):
                yield example

    def _could_be_sent(self, call: Call) -> bool:
        """A model can spell an everyday text with other ids than those that the text is encoded to."""
        if not call.holds(IDS, ID_LISTS):
            return is_everyday_call(call)
        if not {"unknown", "reserved"}.isdisjoint(map(self._tokens.id_class, set(ids_of(call)))):
            return False
        return is_everyday(self._tokens.join(ids_of(call)).decode(errors="surrogateescape"))


def _swapped(case: Case, main: str, text: str, plain: set[str]) -> Case:
    """The case with `text` in place of `main`, and a plain word in place of each text that is not in `plain`."""
    return tuple(
        map_texts(call, lambda old: text if old == main else old if old in plain else "hello")
        for call in case
    )


def _spread(examples: Sequence[Example], most: int) -> Iterator[Example]:
    """The first examples, and an even sample of the others."""
    head = most // 2
    yield from examples[:head]
    yield from islice(examples, head, None, max(1, -(-(len(examples) - head) // head)))
