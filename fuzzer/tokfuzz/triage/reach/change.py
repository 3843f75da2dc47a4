"""Makes the record of an everyday example, with one line on what the backend makes of it."""

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.difference import difference
from tokfuzz.model.display import first_difference, outcome_line, token_source
from tokfuzz.model.finding import Reach
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import END_OF_TEXT
from tokfuzz.model.text import quote, shortened
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.symptom import id_lists

_TOKENS, _CHARACTERS, _LONGEST = 6, 12, 160


def ordinary(seen: Observation, source: str, tokens: TokenTable) -> Reach:
    change = " becomes ".join(shortened(side, _LONGEST) for side in _sides(seen, tokens))
    return Reach("ordinary", source, seen.case, change)


def _sides(seen: Observation, tokens: TokenTable) -> list[str]:
    """The expected and the actual outcome where they first differ. A failure stands alone."""
    op, expected, actual = seen.call.op, seen.verdict.expected, seen.verdict.actual
    if isinstance(actual, Failure) or expected is None:
        return [outcome_line(actual, op)]
    index = first_difference(expected, actual) or 0
    if isinstance(expected, str) and isinstance(actual, str):
        return [quote(text[max(0, index - _CHARACTERS) : index + _CHARACTERS]) for text in (expected, actual)]
    if (lists := id_lists(seen.call, seen.verdict)) is None:
        return [outcome_line(outcome, op, index) for outcome in (expected, actual)]
    # One token on each side shows where a missing or an extra token belongs.
    parts = zip(lists, difference(*lists)[1:], strict=True)
    shown = [ids[max(0, index - 1) : index + min(len(part) + 1, _TOKENS)] for ids, part in parts]
    spelled = [
        " | ".join(token_source(tokens.text_of(token)) for token in ids if token != END_OF_TEXT) or "nothing"
        for ids in shown
    ]
    # Two tokens can have one spelling, such as a word and the same letters inside a word.
    return spelled if spelled[0] != spelled[1] else [f"{spelled[0]} {shown[0]}", str(shown[1])]
