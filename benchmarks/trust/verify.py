"""Checks that a trial is fair: its bugs are independent, and leave trivial input alone."""

from collections.abc import Iterator

from .oracle import diverges
from .planting import Trial
from .vocabularies import Vocabulary
from .witnesses import chatting, decoding, encoding, in_turn, segmenting

TRIVIAL_TEXTS = ("a", "Hello world", "The answer is 42.", "one two three")
TRIVIAL_CALL = {
    "encode": encoding,
    "encode_ordinary": lambda text: encoding(text, op="encode_ordinary"),
    "encode_segments": lambda text: in_turn(segmenting((text, True)), segmenting((text, False))),
    "decode": decoding,
    "chat": lambda text: chatting(("user", text)),
}


def problems(trial: Trial, vocabulary: Vocabulary) -> Iterator[str]:
    # Each text comes twice, so that a cache has seen it.
    calls = [TRIVIAL_CALL[operation](text) for operation in trial.operations for text in TRIVIAL_TEXTS * 2]
    trivial = in_turn(*calls)(vocabulary)
    if diverges(vocabulary, trial.bugs, trivial):
        yield "the bugs together break trivial input"
    for bug in trial.bugs:
        others = [other for other in trial.bugs if other is not bug]
        witness = bug.witness(vocabulary)
        if diverges(vocabulary, [bug], trivial):
            yield f"{bug.name} breaks trivial input"
        if not diverges(vocabulary, [bug], witness):
            yield f"{bug.name} agrees on its witness"
        elif not diverges(vocabulary, trial.bugs, witness):
            yield f"the other bugs hide {bug.name} on its witness"
        for other in others:
            if diverges(vocabulary, [other], witness):
                yield f"the witness of {bug.name} sets off {other.name}"
