"""Runs a case in this process, to tell which planted bug is at work on it."""

from collections.abc import Sequence

from .backend import Backend
from .planting import Bug
from .vocabularies import Vocabulary

UNSUPPORTED = "unsupported"
ERROR = "error"


def _joined(text: str | list) -> str:
    """A case may give a text as a list of [unit, count] parts."""
    return text if isinstance(text, str) else "".join(unit * count for unit, count in text)


def _outcome(backend: Backend, call: dict) -> object:
    arguments = {key: value for key, value in call.items() if key != "op"}
    if arguments.pop("add_special_tokens", False) or not hasattr(backend, call["op"]):
        return UNSUPPORTED
    if "text" in arguments:
        arguments["text"] = _joined(arguments["text"])
    if "segments" in arguments:
        arguments["segments"] = [each | {"text": _joined(each["text"])} for each in arguments["segments"]]
    try:
        return getattr(backend, call["op"])(**arguments)
    except NotImplementedError:
        return UNSUPPORTED
    except RuntimeError:
        # Planted bugs raise only this. Any other exception is a fault of the benchmark, and must be seen.
        return ERROR


def outcomes(vocabulary: Vocabulary, bugs: Sequence[Bug], case: dict) -> list:
    """The outcome of each call, on one fresh backend with these bugs."""
    backend = Backend(vocabulary, bugs)
    return [_outcome(backend, call) for call in case["calls"]]


def diverges(vocabulary: Vocabulary, bugs: Sequence[Bug], case: dict, baseline: Sequence[Bug] = ()) -> bool:
    """Whether these bugs give other outcomes than the baseline, which by default is the faithful backend."""
    both = zip(outcomes(vocabulary, bugs, case), outcomes(vocabulary, baseline, case), strict=True)
    return any(actual != expected and UNSUPPORTED not in (actual, expected) for actual, expected in both)
