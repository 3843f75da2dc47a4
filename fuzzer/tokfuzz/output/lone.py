"""Says what was checked on a backend whose ids were compared with nothing."""

from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport

_INVARIANTS = {
    "growth": "growth of time",
    "roundtrip": "round trips",
    "control": "control ids from plain text",
    "equivalent": "ordinary text and segments against encode",
    "spans": "offsets against its own tokens",
    "cold": "warm against cold",
}


def checked_alone(backend: BackendReport) -> list[str]:
    """The checks that at least one call has met. Empty for a backend that was compared with another."""
    if not backend.alone:
        return []
    ran = [op for op, tally in backend.tallies.items() if tally.agreed + tally.diverged + tally.policy]
    own_calls = [
        f"{op} against {'single calls' if OPERATIONS[op].against_itself else OPERATIONS[op].baseline}"
        for op in ran
        if OPERATIONS[op].baseline
    ]
    invariants = [words for check, words in _INVARIANTS.items() if backend.invariants.get(check)]
    return [*["crashes", "hangs", "errors on valid input"] * bool(ran), *invariants, *own_calls]


def lone_sentences(backend: BackendReport) -> str:
    checked = ", ".join(checked_alone(backend)) or "nothing"
    missed = ", ".join(words for check, words in _INVARIANTS.items() if not backend.invariants.get(check))
    text = f"Its ids were compared with nothing, so they may be wrong. Checked alone: {checked}."
    return f"{text} Not checked: {missed}." if missed else text
