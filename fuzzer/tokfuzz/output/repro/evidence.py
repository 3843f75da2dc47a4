"""What a repro is written from: a confirmed finding, its two parties and the tokenizers that show it."""

from dataclasses import dataclass

from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.model.finding import Finding
from tokfuzz.tokenizer.files import Tokenizer


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    """With the evidence of this run."""
    subject: VersionedBackend
    reference: VersionedBackend | None
    """None for a check that needs no second backend. It may be a stand-in that gives the same outcome."""
    source: Tokenizer
    """The files that the subject reads, before any mutation."""
    whole: Example
    shrunk: Example | None = None
