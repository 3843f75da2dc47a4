"""Puts what experiments showed into words: a title, the likely stage, the harm and the other backends' votes."""

import unicodedata
from collections.abc import Mapping

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.added_tokens import ADDED_TOKENS
from tokfuzz.model.case import Call, Case, call_size
from tokfuzz.model.difference import difference
from tokfuzz.model.finding import Explanation, Harm, Mutation
from tokfuzz.model.operations import OUTPUT
from tokfuzz.model.outcome import NOT_COMPARED, Failure, Outcome
from tokfuzz.model.payloads import ID_LISTS, IDS, TEXT
from tokfuzz.model.results import COUNT, WORD_IDS
from tokfuzz.model.text import expression, printable
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.generalize.generalization import Generalization
from tokfuzz.triage.pieces import is_within_a_piece
from tokfuzz.triage.symptom import LONG, id_lists, main_text, spells_other_text, symptom

_PROBLEMS = {
    "ids": "ids differ",
    "text": "text differs",
    "offsets": "offsets differ",
    "count": "the token count differs",
    "span_count": "gives more or fewer positions than tokens",
    "span_range": "offsets are out of range",
    "span_order": "positions are out of order",
    "span_text": "offsets do not cover their token's text",
    "error": "raises an error",
    "crash": "crashes",
    "timeout": "hangs",
    "slow": "time grows faster than the text",
    "roundtrip": "text does not survive a round trip",
    "control": "gives a control id",
}
_SYMPTOMS = {
    "reordered": "The same ids come in another order.",
    "resplit": "The same text is cut into other tokens.",
    "control": "A marker's id appears where the text is plain.",
    "marker": "A marker is not given its id.",
    "missing": "Part of the output is missing.",
    "extra": "The output has something extra.",
    "changed": "The output stands for other text.",
}
_FAILURES = {
    "crash": Harm.CRASH_OR_HANG,
    "timeout": Harm.CRASH_OR_HANG,
    "error": Harm.ERROR,
    "slow": Harm.SLOWNESS,
}
_EXOTIC_SIZE = 4096


def title(
    library: str, call: Call, verdict: Verdict, found: Generalization, mutation: Mutation | None
) -> str:
    problem = _PROBLEMS[verdict.kind]
    if verdict.kind == call.operation.result_type.divergence_kind and call.operation.result_type is WORD_IDS:
        problem = "word ids differ"
    if verdict.kind == "ids" and OUTPUT in call.options:
        problem = f"values of {call.options[OUTPUT]} differ"
    if verdict.kind == "error" and not isinstance(verdict.actual, Failure):
        problem = "accepts what the reference refuses"
    if verdict.kind == "slow" and not call.holds(TEXT):
        problem = "time grows faster than the input"
    if not call.operation.plain_encode or (found.only_op and call.operation.simpler):
        problem += f" in {call.op}"
    options = [
        f"{k}={v}" if k in call.operation.choices else k
        for k, v in call.options.items()
        if k not in (OUTPUT, ADDED_TOKENS)
    ]
    if options and not call.operation.uses_template:
        problem += f" with {', '.join(options)}"
    setting = f", given {mutation.description}" if mutation else ""
    if mutation and mutation.replaces_vocabulary:
        setting += " (latent)"
    drift = " (Unicode-table drift)" if found.drift and verdict.kind == "ids" else ""
    return f"{library}: {problem} for {found.subject}{drift}{setting}"


def explain(case: Case, verdict: Verdict, found: Generalization, tokens: TokenTable) -> Explanation:
    call = case[-1]
    how = symptom(call, verdict, tokens)
    sentence = _SYMPTOMS.get(how, "")
    if verdict.kind == "count" and call.operation.result_type is not COUNT:
        sentence = "Only token counts could be compared, which is weaker evidence than ids."
    if call.operation.uses_template and (lists := id_lists(call, verdict)):
        sentence = describe_chat(*lists, tokens)
    harm, stage = _harm(call, verdict, how, found, tokens), _stage(call, verdict, how, tokens)
    return Explanation(harm, stage, sentence, found.boundary, tuple(found.varies))


def describe_chat(expected: list[int], actual: list[int], tokens: TokenTable) -> str:
    """Where two prompts first differ, and what that suggests."""
    index, removed, added = difference(expected, actual)

    def text(ids: list[int]) -> str:
        return expression(tokens.join(ids).decode(errors="replace"), limit=160)

    removed, added = list(removed), list(added)
    if tokens.join(expected) == tokens.join(actual):
        if len(removed) * 2 > len(expected) and not tokens.control_ids.intersection(removed + added):
            return "The text is the same but the ids differ throughout, which suggests other tokenizer files."
        return (
            f"The text is the same but is cut otherwise from token {index}, at {text(removed)}. "
            "That suggests a prompt encoded as one string, where the model encodes it piece by piece."
        )
    block = removed or added
    one_sided = not removed or not added
    if one_sided and len(block) == 1 and block[0] in tokens.markers and set(expected[:index]) <= set(block):
        how = "missing" if removed else "doubled" if expected[:1] == block else "extra"
        return f"At the start, {text(block)} is {how}, which suggests BOS handling."
    if index + len(removed) == len(expected) and index:
        return (
            f"The tail differs from token {index}: {text(added)} in place of {text(removed)}. "
            "That suggests the generation prompt."
        )
    if one_sided:
        how = "is missing" if removed else "is extra"
        return f"A block of {len(block)} token{'s' * (len(block) > 1)} {how} at token {index}: {text(block)}."
    if len(removed) * 10 > len(expected) * 8 and len(set(removed) & set(added)) * 4 < len(set(removed)):
        return "The ids differ throughout, which suggests other tokenizer files."
    return f"From token {index}, the prompt has {text(added)} in place of {text(removed)}."


def _harm(call: Call, verdict: Verdict, how: str, found: Generalization, tokens: TokenTable) -> Harm:
    if verdict.kind in _FAILURES:
        return _FAILURES[verdict.kind]
    if found.drift:
        return Harm.UNICODE_TABLE_DRIFT
    if how == "control":
        return Harm.CONTROL_ID_FROM_PLAIN_TEXT
    if verdict.kind in ("text", "roundtrip") or spells_other_text(call, verdict, tokens):
        return Harm.TEXT_LOST_OR_CHANGED
    exotic = call_size(call) > _EXOTIC_SIZE or not all(map(_is_ordinary, main_text(call)))
    return Harm.OTHER_IDS_ON_EXOTIC_TEXT if exotic else Harm.OTHER_IDS_ON_ORDINARY_TEXT


def _is_ordinary(char: str) -> bool:
    return char in " \t\r\n" or (unicodedata.category(char)[0] in "LNPS" and ord(char) < 0x20000)


def _stage(call: Call, verdict: Verdict, how: str, tokens: TokenTable) -> str:
    text = main_text(call)
    if call.operation.looks_up:
        return ""
    if call.holds(IDS, ID_LISTS):
        return "decode"
    if call.operation.uses_template:
        return "template"
    if how in ("control", "marker") or any(marker.text in text for marker in tokens.markers.values()):
        return "markers"
    lists = id_lists(call, verdict)
    if not lists or not call.holds(TEXT):
        return ""
    if how not in ("resplit", "reordered"):
        return "template" if call.options else "normalize" if call_size(call) < LONG else ""
    # A wrong cut inside a long run comes from code that splits long input into chunks, and not from merging.
    merges = how == "reordered" or (call_size(call) < 4 * LONG and is_within_a_piece(call, verdict, tokens))
    return "merge" if merges else "split"


def votes(outcomes: Mapping[str, Outcome], backend: str, reference: str, verdict: Verdict) -> str:
    """Says whether each other backend answered the last call like the reference, or like the faulty backend."""
    sides: dict[str, list[str]] = {}
    # Some calls, such as a batch, are compared with the backend's own plain calls.
    right = "Right" if backend == reference else f"With {reference}"
    for spec, outcome in outcomes.items():
        if spec in (backend, reference) or (isinstance(outcome, Failure) and outcome.kind in NOT_COMPARED):
            continue
        if outcome == verdict.expected:
            side = right
        elif outcome == verdict.actual:
            side = f"With {backend}"
        elif isinstance(outcome, Failure):
            side = "Failing"
        else:
            side = "With neither" if verdict.expected is not None else "Answering"
        sides.setdefault(side, []).append(spec)
    sentence = " ".join(f"{side}: {', '.join(specs)}." for side, specs in sides.items())
    if backend != reference and len(sides.get(f"With {backend}", ())) > len(sides.get(right, ())):
        sentence += " The reference may be the odd one out."
    return printable(sentence)
