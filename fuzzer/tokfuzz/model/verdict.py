"""What came of comparing one call."""

from typing import NamedTuple

from tokfuzz.model.outcome import Failure, Outcome

DEADLY = ("crash", "timeout")
"""The kinds of failure after which a backend must be started again."""


class Verdict(NamedTuple):
    result: str
    """A field of `Tally`: agreed, diverged, policy, unsupported or not_tested."""
    kind: str = ""
    """The kind of divergence, such as `ids` or `crash`. If the result is `policy`, the policy's name."""
    expected: Outcome | None = None
    actual: Outcome = b""
    """For `unsupported` and `not_tested`, always a `Failure` whose message is the reason."""

    @property
    def diverged(self) -> bool:
        return self.result == "diverged"

    @property
    def reason(self) -> str:
        """Why nothing was compared, in a few words that hold no input. Empty if the call was compared."""
        if self.result not in ("unsupported", "not_tested"):
            return ""
        return self.actual.message if isinstance(self.actual, Failure) else "no answer"
