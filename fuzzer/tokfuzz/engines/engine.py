"""What an engine is to a campaign, and what a campaign offers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tokfuzz.model.case import Case
from tokfuzz_strategies.vocabulary import Vocabulary

BEHAVIOURS = 1 << 16
"""Behaviours are numbered below this."""


@dataclass(frozen=True)
class Subject:
    """A backend that atheris holds in its own process, only to read its coverage."""

    adapter: str
    tokenizer: dict[str, Any]
    options: dict[str, Any]
    native_path: str | None = None
    """A folder that holds an instrumented build. Without one, Python bytecode is instrumented."""


@dataclass(frozen=True)
class Context:
    vocabulary: Vocabulary
    operations: frozenset[str]
    """Those that some backend can be compared on. `add_special_tokens` is listed as if it were one."""
    seed: int
    corpus: Sequence[Case]
    """Shared by all engines and workers. It grows between units of work."""
    max_size: int = 2_200_000
    """No text is longer than this many characters."""
    family: str | None = None
    """The tokenizer's family, where chat has rules of its own."""
    subjects: tuple[Subject, ...] = ()


class Probe(Protocol):
    """Runs cases on every backend and records what differs. An engine never sees an outcome."""

    def compare(self, cases: Sequence[Case], *, private: bool = False) -> None:
        """Compare a batch. The cost per case is lowest with hundreds of short ones."""

    def observe(self, case: Case) -> Sequence[int]:
        """Compare one case and return its behaviours."""

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The reference's ids, to make decode cases from. Empty where it fails."""

    def keep(self, case: Case) -> None:
        """Add a case to the corpus for coverage that only the engine can see."""

    def count_edges(self, edges: int) -> None:
        """Report how many edges of the subjects have been covered so far."""

    def expired(self) -> bool:
        """True once the unit of work should end."""


class Engine(Protocol):
    """Constructed from a `Context`, once in each worker."""

    def families(self) -> Mapping[str, float]:
        """The kinds of input on offer, each with its share of time before anything is learned."""

    def run(self, family: str, index: int, probe: Probe) -> None:
        """Do unit `index` of a family: about a tenth of a second's work for two fast backends."""

    def close(self) -> None: ...
