"""What an ecosystem is asked when a repro is written, and the program that it gives back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.ecosystems.literals import value_of
from tokfuzz.model.case import Call, Case, ids_of, texts_of
from tokfuzz.model.finding import Check
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.files import Tokenizer

TOKENIZER_VARIABLES = frozenset(
    {"ranks", "pattern", "specials", "chat_template", "tool_use_template", "named_tokens"}
    | {"folder", "rank_file", "json_file", "model_file"}
)
"""The variables that describe the tokenizer in `repro.py`. The script defines those that a program uses."""


@dataclass(frozen=True)
class VersionedBackend:
    backend: Backend
    version: str


@dataclass(frozen=True)
class Example:
    """A case and a tokenizer, with the verdict that they gave."""

    tokenizer: Tokenizer
    case: Case
    verdict: Verdict
    control_ids: frozenset[int]


@dataclass(frozen=True)
class ReproProgram:
    """One backend's part of `repro.py`, and any files that go beside that script."""

    files: Mapping[str, str]
    """The text of each file by name, with the main program first. It is empty if Python makes the calls."""
    driver: str
    """Python code that makes the calls, or runs the files that do, and sets `actual`.

    It may use the tokenizer's variables, the `payload_names` and the helpers of `output/repro/harness.py`.
    """
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The command-line arguments that the driver needs: a placeholder for each, and its value on this machine."""
    sets_expected: bool = False
    """The driver sets `expected` too. For a reference, it sets only `expected`."""
    imports: Sequence[str] = ()
    setup: Sequence[str] = ()
    """Blocks of Python code that load the backend."""
    requirements: Sequence[str] = ()
    """The Python packages that the script must install, starting with the pinned backend."""
    python: str | None = None
    """The interpreter to run the script with, if no requirement can install the backend."""
    can_import_reference: bool = True
    running: Callable[[], AbstractContextManager[Mapping[str, str]]] = lambda: nullcontext({})
    """Starts what the script talks to, for as long as tokfuzz runs the script. It gives some `arguments` values."""


@dataclass(frozen=True)
class ReproRequest:
    backend: Backend
    version: str
    title: str
    check: Check
    example: Example
    embedded: bool
    """The repro carries the example's tokenizer, so its user needs no tokenizer files."""
    seconds: int
    """A program that takes longer than this counts as hung."""
    goes_beyond_a_policy: bool = False
    """A policy lets a fixed library differ from the reference here, so only this wrong answer shows the bug."""
    is_flaky: bool = False
    earlier_calls_may_fail: bool = False
    """A call before the last may raise an error, which the program must then ignore."""
    as_reference: bool = False
    """The backend is the reference, so the program only computes the expected outcome of the last call."""

    @property
    def library(self) -> str:
        return self.backend.implementation

    @property
    def expected(self) -> Outcome | None:
        expected = self.example.verdict.expected
        return None if isinstance(expected, Failure) else expected

    @property
    def control_ids(self) -> list[int]:
        """The ids of control markers in the actual outcome."""
        return sorted(self.example.control_ids.intersection(value_of(self.example.verdict.actual, "encode")))


def payload_names(case: Case) -> list[str]:
    """`text` for one call; `text1`, `text2` and so on for several."""
    numbers = range(1, len(case) + 1) if len(case) > 1 else [""]
    return [f"{call.operation.payload_type.name}{number}" for call, number in zip(case, numbers, strict=True)]


def skipped_ids(call: Call, tokenizer: Tokenizer) -> list[int]:
    """The ids that a repro must drop before it decodes, if the library cannot skip special tokens itself."""
    if not call.option("skip_special_tokens"):
        return []
    return sorted({marker.id for marker in tokenizer.markers if marker.special} & {*ids_of(call)})


def specials_of(example: Example) -> dict[str, int]:
    """The markers' ids, without the hundreds of reserved ones that the case does not touch."""
    texts = [text for call in example.case for text in texts_of(call)]
    decoded = {token for call in example.case for token in ids_of(call)}
    return {
        m.text: m.id
        for m in example.tokenizer.markers
        if not m.reserved or m.id in decoded or any(m.text in text for text in texts)
    }
