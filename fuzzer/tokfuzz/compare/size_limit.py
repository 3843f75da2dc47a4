"""Keeps every call within the size that the user allows, whichever stage makes the call."""

from collections.abc import Sequence

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.model.case import Call, Case, call_size
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.payloads import IDS, TEXT
from tokfuzz.model.text import cut_to_bytes
from tokfuzz.tokenizer.files import Tokenizer

TOO_LARGE = Failure("unsupported", "input larger than --max-size")


class _StandIn(Call):
    """A trivial call that keeps the place of one that is too large, so that a batch's indexes stay as they are."""


class LimitedHost(Host):
    """Answers `TOO_LARGE` for a call above `max_size`, which the backend never sees."""

    def __init__(self, backend: Backend, tokenizer: Tokenizer, max_size: int) -> None:
        super().__init__(backend, tokenizer)
        self._max_size = max_size

    def send(self, calls: Sequence[Call], budget: float | None = None, cases: Sequence[Case] = ()) -> None:
        if not fits(calls, self._max_size):
            calls = [
                c if fits([c], self._max_size) else _StandIn(c.op, c.operation.payload_type.trivial)
                for c in calls
            ]
        super().send(calls, budget, cases)

    def receive(self, *, timeout: float | None = None, max_deaths: int | None = None) -> list[Outcome]:
        calls = self.outstanding or ()
        outcomes = super().receive(timeout=timeout, max_deaths=max_deaths)
        for index, call in enumerate(calls[: len(outcomes)]):
            if isinstance(call, _StandIn):
                outcomes[index] = TOO_LARGE
        return outcomes


def fits(calls: Sequence[Call], max_size: int | None) -> bool:
    return max_size is None or all(call_size(call) <= max_size for call in calls)


def cut_to_fit(cases: Sequence[Case], max_size: int) -> list[Case]:
    """Generated cases with each long text or list of ids cut short. A case that is still too large is left out."""

    def cut(call: Call) -> Call:
        if call.holds(TEXT):
            return call.with_payload(cut_to_bytes(call.text, max_size))
        return call.with_payload(call.ids[:max_size]) if call.holds(IDS) else call

    shorter = (case if fits(case, max_size) else tuple(map(cut, case)) for case in cases)
    return [case for case in shorter if fits(case, max_size)]
