"""What a planted bug is, and the trials that are made of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .vocabularies import BUILTIN, Vocabulary
from .witnesses import Witness

# The steps of the backend that a bug can wrap, each with the operation that reaches it.
OPERATION_OF_STEP = {
    "pattern": "encode",  # the split pattern -> the pattern that is used; called once, at loading
    "markers": "encode",  # a text -> texts at even places, and the ids of the markers between them
    "plain": "encode",  # a text between markers -> ids; every operation that gives ids goes through it
    "encode": "encode",  # a whole text -> ids
    "encode_ordinary": "encode_ordinary",  # a whole text -> ids
    "either_encode": "encode_ordinary",  # a whole text, and whether markers are recognised -> ids
    "encode_segments": "encode_segments",  # a list of (text, allow_special) -> ids
    "decode": "decode",  # ids, and skip_special_tokens -> text
    "chat": "chat",  # a Conversation -> ids
    "prompt": "chat",  # a rendered prompt -> ids
}


@dataclass
class Step:
    """A bug's first argument. Calling it runs the step as it would be without that bug."""

    run: Callable
    vocabulary: Vocabulary
    memory: dict = field(default_factory=dict)  # The bug's own, for the life of one backend instance.

    def __call__(self, *arguments):
        return self.run(*arguments)


@dataclass(frozen=True)
class Bug:
    name: str
    step: str
    mistake: Callable
    witness: Witness


def planted(step: str, witness: Witness) -> Callable[[Callable], Bug]:
    """Turns a function into a planted bug, which takes the place of this step."""

    def plant(mistake: Callable) -> Bug:
        kind = mistake.__module__.rpartition(".")[2]
        return Bug(f"{kind}.{mistake.__name__}", step, mistake, witness)

    return plant


@dataclass(frozen=True)
class Trial:
    """A pair, whose first bug gets pinned, or a stack, whose bugs must all be shown."""

    name: str
    kind: str
    tokenizer: str
    bugs: tuple[Bug, ...]

    @property
    def operations(self) -> list[str]:
        """They stay the same in all campaigns of a trial, so that only the bugs differ."""
        return sorted({"encode", *(OPERATION_OF_STEP[bug.step] for bug in self.bugs)})


@dataclass(frozen=True)
class Pair:
    first: Bug
    second: Bug
    tokenizer: str = BUILTIN
