"""Gives each stage of a document, such as its normalizer, one spelling for all that mean the same."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.document import Document
from tokfuzz.tokenizer.formats.families import GPT2_PATTERN, R50K_PATTERN
from tokfuzz.tokenizer.formats.patterns import SYNONYMS, covers_all_text, for_oniguruma, lexemes

Step = dict[str, Any]

_PLAIN_LEXEME = {other: plain for plain, other in SYNONYMS}
_ESCAPED = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t"})
_FREE_SPACING = re.compile(r"\(\?[a-wyz]*x")


def canonical_steps(document: Document, stage: str) -> list[Step]:
    if stage == "decoder" and not document.get(stage):
        return [{"type": "JoinWithSpaces"}]  # Unlike an empty sequence, which joins tokens with nothing.
    rewrite = _REWRITES[stage]
    return [plain for step in doc.steps(document, stage) for plain in rewrite(_with_plain_pattern(step))]


def canonical_pattern(pattern: str) -> str:
    if _FREE_SPACING.search(pattern):
        return pattern  # With the flag `x`, a line break and its escape mean different things.
    pieces = [piece if piece.startswith("\\") else piece.translate(_ESCAPED) for piece in lexemes(pattern)]
    while _is_one_group(pieces):
        pieces = pieces[3:-1]
    plain = "".join(_PLAIN_LEXEME.get(piece, piece) for piece in pieces)
    # tiktoken rewrote GPT-2's pattern for speed, with the same matches.
    return GPT2_PATTERN if plain == for_oniguruma(R50K_PATTERN) else plain


def _is_one_group(pieces: list[str]) -> bool:
    if pieces[:3] != ["(", "?", ":"]:
        return False
    depth = 0
    for index, piece in enumerate(pieces):
        depth += (piece == "(") - (piece == ")")
        if depth == 0:
            return index == len(pieces) - 1
    return False


def _with_plain_pattern(step: Step) -> Step:
    match step.get("pattern"):
        case {"Regex": str(pattern)} if re.fullmatch(r"[\w ▁]+", pattern):
            return step | {"pattern": {"String": pattern}}
        case {"Regex": str(pattern)}:
            return step | {"pattern": {"Regex": canonical_pattern(pattern)}}
    return step


def _normalizer(step: Step) -> list[Step]:
    match step:
        case {"type": "BertNormalizer"} if step.get("strip_accents") is None:
            return [step | {"strip_accents": step.get("lowercase")}]
        case {"type": "Precompiled", "precompiled_charsmap": str(table)}:
            digest = hashlib.sha256(table.encode(errors="replace")).hexdigest()[:16]
            return [step | {"precompiled_charsmap": f"sha256:{digest}"}]
    return [step]


def _pre_tokenizer(step: Step) -> list[Step]:
    match step.get("type"):
        case "ByteLevel":
            # It does three things in turn. Its `trim_offsets` counts only in a post-processor.
            split = {"type": "Split", "pattern": {"Regex": GPT2_PATTERN}, "behavior": "Isolated"}
            return [
                *([{"type": "AddPrefixSpace"}] if step.get("add_prefix_space") else []),
                *([split] if step.get("use_regex", True) else []),
                {"type": "ByteLevel"},
            ]
        case "Split" if step.get("behavior") == "Isolated" or _removes_nothing(step):
            return [_without(step, "invert") | {"behavior": "Isolated"}]
        case "Metaspace":
            return [{"split": True} | _metaspace(step)]
        case "Punctuation":
            return [{"behavior": "Isolated"} | step]
    return [step]


def _removes_nothing(step: Step) -> bool:
    """Whether a split keeps only the matches, of a pattern that matches all text."""
    match step:
        case {"behavior": "Removed", "invert": True, "pattern": {"Regex": str(pattern)}}:
            with suppress(TokfuzzError):
                return covers_all_text(pattern)
    return False


def _metaspace(step: Step) -> Step:
    scheme = step.get("prepend_scheme", "always") if step.get("add_prefix_space", True) else "never"
    return _without(step, "str_rep", "add_prefix_space") | {"prepend_scheme": scheme}


def _post_processor(step: Step) -> list[Step]:
    trim = {"type": "TrimOffsets", "add_prefix_space": step.get("add_prefix_space")}
    trims = [trim] if step.get("trim_offsets") else []
    match step:
        case {"type": "ByteLevel"}:
            return trims
        case {"type": "BertProcessing", "cls": [cls, cls_id], "sep": [sep, sep_id]}:
            start, end = f"{cls}={cls_id}", f"{sep}={sep_id}"
            return _template([start, "$A", end], [start, "$A", end, "$B:1", f"{end}:1"])
        case {"type": "RobertaProcessing", "cls": [cls, cls_id], "sep": [sep, sep_id]}:
            start, end = f"{cls}={cls_id}", f"{sep}={sep_id}"
            return trims + _template([start, "$A", end], [start, "$A", end, end, "$B", end])
        case {"type": "TemplateProcessing"}:
            with suppress(KeyError, TypeError, ValueError):
                return _template(_pieces(step, "single"), _pieces(step, "pair"))
    return [step]


def _pieces(step: Step, template: str) -> list[str]:
    """The template as words such as `[CLS]=101` and `$B:1`. The type id follows the colon, unless it is 0."""
    words = []
    for piece in step[template]:
        ((kind, about),) = dict(piece).items()
        type_id = f":{about['type_id']}" if about["type_id"] else ""
        if kind == "Sequence":
            words.append(f"${about['id']}{type_id}")
        else:
            entry = step["special_tokens"][about["id"]]
            words += [f"{t}={i}{type_id}" for t, i in zip(entry["tokens"], entry["ids"], strict=True)]
    return words


def _template(single: list[str], pair: list[str]) -> list[Step]:
    if (single, pair) == (["$A"], ["$A", "$B:1"]):
        return []
    return [{"type": "Template", "single": " ".join(single), "pair": " ".join(pair)}]


def _decoder(step: Step) -> list[Step]:
    match step.get("type"):
        case "ByteLevel":
            return [{"type": "ByteLevel"}]  # As a decoder, it reads none of its settings.
        case "Metaspace":
            plain = _without(_metaspace(step), "split")
            return [plain | {"prepend_scheme": "always"} if plain["prepend_scheme"] == "first" else plain]
    return [step]


def _without(step: Step, *keys: str) -> Step:
    return {key: value for key, value in step.items() if key not in keys}


_REWRITES: dict[str, Callable[[Step], list[Step]]] = {
    "normalizer": _normalizer,
    "pre_tokenizer": _pre_tokenizer,
    "post_processor": _post_processor,
    "decoder": _decoder,
}
