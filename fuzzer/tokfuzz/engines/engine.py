"""The interface between a campaign and its engines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tokfuzz.model.case import Case
from tokfuzz.model.text import Part
from tokfuzz_strategies.vocabulary import Vocabulary

BEHAVIOURS = 1 << 16
"""A behaviour is a feature of a case and its outcome, such as its size class. Each has a number below this."""

Handlers = Mapping[str, Callable[[Any, dict[str, Any]], object]]
"""For each operation of a loaded backend, a function of a call's payload and options."""


@dataclass(frozen=True)
class CoverageTarget:
    """A second copy of a backend, which atheris loads into its own process only to see what code each case runs."""

    load: Callable[[], Handlers]
    """Loads the backend. It is pickled and called in atheris' process."""
    is_users_python: bool
    """Whether it runs a Python file of the user's, whose bytecode is then instrumented."""
    native_path: str | None = None
    """The folder of a build with instrumented native code. It goes first on `sys.path`."""


@dataclass(frozen=True)
class Context:
    vocabulary: Vocabulary
    operations: frozenset[str]
    """The operations on which some backend can be compared. The option `add_special_tokens` is listed too."""
    seed: int
    corpus: Sequence[Case]
    """The interesting cases so far, from all engines and workers. The list grows between units of work."""
    max_size: int = 2_200_000
    """No text is longer than this many characters."""
    family: str | None = None
    """The model family, such as `kimi_k3`. Some families accept conversations that others do not."""
    coverage_targets: tuple[CoverageTarget, ...] = ()
    all_alone: bool = False
    """No backend is compared with another, so only crashes and broken invariants can be found."""
    adds_tokens: bool = False
    """Whether cases may add tokens. A bug that needs one does not affect the model as it is."""


class Probe(Protocol):
    """Runs cases on every backend and records what differs. An engine never sees an outcome."""

    def compare(self, cases: Sequence[Case], *, private: bool = False) -> None:
        """Compare a batch of cases. Batches of hundreds of short cases are the most efficient."""

    def observe(self, case: Case) -> Sequence[int]:
        """Compare one case and return its behaviours."""

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The reference's ids for each text, from which to make decode cases. A text that fails gets no ids."""

    def irregular(self, op: str, texts: Sequence[Sequence[Part]]) -> Sequence[int]:
        """Screen long texts that repeat a motif, without the reference. Returns the indexes of those that must be
        compared, because some backend's ids for them do not follow from its ids for fewer repeats."""

    def thresholds(self) -> Sequence[int]:
        """Measure the backends a little further, and return the sizes at which one has changed its ways so far."""

    def keep(self, case: Case) -> None:
        """Add a case to the corpus, because it reached new code in a coverage target."""

    def count_edges(self, edges: int) -> None:
        """Report how many edges (branches of code) in the coverage targets have been reached so far."""

    def retire_family(self) -> None:
        """Tell the campaign that this unit's family has no more cases."""

    def expired(self) -> bool:
        """True once the unit of work should end."""


class Engine(Protocol):
    """Generates cases. Each worker constructs its own engines from a `Context`."""

    def families(self) -> Mapping[str, float]:
        """The families of input that it can generate, each with its share of time at the start of a campaign."""

    def run(self, family: str, index: int, probe: Probe) -> None:
        """Do a family's unit of work number `index`. It takes about a tenth of a second with two fast backends."""

    def close(self) -> None:
        """End the engine's processes, if it has any."""
