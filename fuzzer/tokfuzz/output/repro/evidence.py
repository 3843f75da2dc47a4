"""What a repro is written from: a confirmed finding, its backends, and the tokenizers that show the bug."""

from dataclasses import dataclass

from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.model.finding import Finding
from tokfuzz.tokenizer.files import Tokenizer


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    """With the outcomes of the replay that has just confirmed it."""
    public: Finding
    """The same finding without the user's paths, addresses and commands. Only this form may be quoted."""
    subject: VersionedBackend
    """The backend that has the bug."""
    subject_name: str
    """What a report calls that backend, such as `riptoken 0.2.4`."""
    reference: VersionedBackend | None
    """None if the check needs no second backend. It may be the `stand_in` of the finding's reference."""
    reference_name: str
    source: Tokenizer
    """The files that the subject reads, before any mutation."""
    whole: Example
    """The bug on the full-size tokenizer."""
    shrunk: Example | None = None
    """The bug on a tokenizer that was cut down to what the bug needs, if one was found."""
