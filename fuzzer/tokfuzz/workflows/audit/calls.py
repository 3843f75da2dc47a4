"""Chooses the calls that a candidate gets for a record. Without `chat`, for example, it encodes the rendered prompt."""

from collections.abc import Sequence
from functools import cache

from tokfuzz.backends import registry
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.rendered_prompts import as_encode_cases
from tokfuzz.model.case import Call, Case, make_call, texts_of

_PLAIN_TEXT = "Hello world"


class CallChooser:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._adds_other_markers = cache(self._test_added_markers)

    def habits(self, spec: str) -> tuple[bool, bool]:
        """What decides a candidate's calls. Candidates with the same value can share the reference's answers."""
        return self._lacks_chat(spec), self._adds_other_markers(spec)

    def cases_for(
        self, spec: str, cases: Sequence[Case], notes: set[str]
    ) -> tuple[list[Case], dict[int, str]]:
        """The calls to send for each of `cases`. If a case cannot be compared, it gets none, and the dict gives the
        reason under its index. What the user must know about the choice is added to `notes`."""
        chosen = list(cases)
        reasons: dict[int, str] = {}
        if self._adds_other_markers(spec):
            notes.add(
                "it adds other special tokens around a text, so texts were encoded with add_special_tokens"
            )
            chosen = [tuple(map(_with_added_markers, case)) for case in cases]
        if not self._lacks_chat(spec):
            return chosen, reasons
        indexes = [i for i, case in enumerate(cases) if any(call.operation.uses_template for call in case)]
        if not indexes:
            return chosen, reasons
        conversations, bench = [chosen[i] for i in indexes], self._bench
        results: Sequence[Case | str]
        if registry.default_reference(bench.tokenizer, bench.candidates[spec].backend, "chat"):
            notes.add(
                "its own chat template was not compared: it encoded the prompts that the model's template gives"
            )
            results = self._rendered(conversations)
        else:
            notes.add(
                "the model has no chat template, so each text of a conversation was compared on its own"
            )
            results = [_as_texts(case) or "the conversation holds no text" for case in conversations]
        for i, result in zip(indexes, results, strict=True):
            if isinstance(result, str):
                chosen[i], reasons[i] = (), result
            else:
                chosen[i] = result
        return chosen, reasons

    def _lacks_chat(self, spec: str) -> bool:
        return bool(self._bench.oracle(spec, "encode")) and not self._bench.oracle(spec, "chat")

    def _test_added_markers(self, spec: str) -> bool:
        """A server adds special tokens, such as BOS, to every text. Plain `encode` would miss a difference in them."""
        if not self._bench.oracle(spec, "add_special_tokens"):
            return False
        plain = Call("encode", _PLAIN_TEXT)
        without, added = Judge(self._bench, spec, "reference").verdicts(
            [(plain,), (_with_added_markers(plain),)]
        )
        return added.diverged and not without.diverged

    def _rendered(self, conversations: Sequence[Case]) -> list[Case | str]:
        rendered = as_encode_cases(self._bench, conversations)
        if not rendered.not_rendered:
            return list(rendered.cases)
        if not rendered.cases and len(rendered.not_rendered) == 1:
            return [reason for reason in rendered.not_rendered for _ in conversations]
        # The result does not say which conversations gave no prompt, so each is rendered again on its own.
        return [result for case in conversations for result in self._rendered([case])]


def _with_added_markers(call: Call) -> Call:
    takes_option = "add_special_tokens" in call.operation.defaults
    return make_call(call.op, call.payload, add_special_tokens=True) if takes_option else call


def _as_texts(case: Case) -> Case:
    return tuple(
        each
        for call in case
        for each in ([Call("encode", t) for t in texts_of(call)] if call.operation.uses_template else [call])
    )
