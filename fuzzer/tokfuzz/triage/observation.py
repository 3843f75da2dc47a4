"""A case together with its verdict, and with the calls that the backend had served before it."""

from typing import NamedTuple

from tokfuzz.backends.journal import Batches
from tokfuzz.model.case import Call, Case
from tokfuzz.model.payloads import Payload
from tokfuzz.model.verdict import Verdict


class Observation(NamedTuple):
    case: Case
    verdict: Verdict
    earlier: Batches = ()
    """What the same instance of the backend had served before the case."""

    @property
    def call(self) -> Call:
        return self.case[-1]

    def with_payload(self, payload: Payload) -> Case:
        """The case with another payload in its last call."""
        return (*self.case[:-1], self.call.with_payload(payload))

    def history(self) -> Case:
        return tuple(call for batch in self.earlier for call in batch)

    def recent(self, count: int) -> Case:
        """The last few calls before the case."""
        calls: Case = ()
        for batch in reversed(self.earlier):
            calls = (*batch[-count:], *calls)
            if len(calls) >= count:
                break
        return calls[-count:]
