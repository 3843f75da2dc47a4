"""Compares the type of the model and its settings, such as the unknown token and byte fallback."""

from collections.abc import Callable
from typing import Any

import regex

from tokfuzz.tokenizer.diff.difference import Comparison, Difference, Edit, first, setting_items
from tokfuzz.tokenizer.diff.merges import Merger, starts_from_characters, texts_holding
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.byte_level import ALPHABET, UTF8_BYTES

_DEFAULTS = {
    "BPE": {"fuse_unk": False, "byte_fallback": False, "ignore_merges": False},
    "Unigram": {"byte_fallback": False},
}
_OFF_IF_EMPTY = ("dropout", "continuing_subword_prefix", "end_of_word_suffix")
_FOR_UNKNOWN_TEXT = ("unk_token", "fuse_unk", "byte_fallback")
_RARE_TEXTS = ("\U00013000", "\U00013000\U00013001", "\x04", "\x04\x06", "☃")
_MATCH_SECONDS = 0.1
_MAX_WORD = 100_000


def compare_model_settings(a: Profile, b: Profile, result: Comparison) -> None:
    if "model" in a.untranslated | b.untranslated:
        return
    settings_a, settings_b = _settings(a), _settings(b)
    if settings_a["type"] != settings_b["type"]:
        items = setting_items(settings_a, settings_b)
        result.differences.append(Difference("model", "the type differs", items, len(items), _taking_model))
        return
    # Between two files that both state a setting, it always counts. Otherwise it counts if it has an effect.
    both_state_it = not (a.is_translated or b.is_translated)
    for name in settings_a | settings_b:
        values = [settings_a.get(name), settings_b.get(name)]
        items = setting_items({name: values[0]}, {name: values[1]})
        if not items or name in a.untranslated | b.untranslated:
            continue
        focus = _affected_texts(a, b, name, values)
        if focus is None and not both_state_it:
            result.ignored.append(f"The model's {name} differs, but no text is affected.")
            continue
        summary = f"{items[0].name} differs" + ", though no text is affected" * (focus is None)
        result.differences.append(Difference("model", summary, items, 1, _taking(name), tuple(focus or ())))


def _settings(side: Profile) -> dict[str, Any]:
    kind = doc.model_type(side.document)
    stated = {
        name: value
        for name, value in side.model.items()
        if name not in ("vocab", "merges") and value is not None and (value or name not in _OFF_IF_EMPTY)
    }
    rows, number = side.model["vocab"], stated.get("unk_id")
    if isinstance(rows, list) and isinstance(number, int) and 0 <= number < len(rows):
        stated["unk_token"] = rows[stated.pop("unk_id")][0]
    return {"type": kind} | _DEFAULTS.get(kind, {}) | stated


def _affected_texts(a: Profile, b: Profile, name: str, values: list[Any]) -> list[str] | None:
    """Texts on which the setting is likely to show, or None if it is sure to show on none."""
    if name in _FOR_UNKNOWN_TEXT:
        if _knows_all_text(a) and _knows_all_text(b):
            return None
        lacking = [bytes([byte]) for byte in UTF8_BYTES if a.is_byte_level and ALPHABET[byte] not in a.vocab]
        return [*_RARE_TEXTS, *(text * 2 for byte in lacking for text in texts_holding(byte))]
    if name == "ignore_merges":
        merging = b if values[0] else a
        if not starts_from_characters(merging):
            return []
        merger, is_piece = Merger(merging), piece_test(merging)
        unreached = (t for t in merging.vocab if len(t) > 1 and not merger.last_merge(t))
        tokens = first(token for token in unreached if is_piece(merging.bytes_of(token)))
        return [merging.bytes_of(token).decode(errors="ignore") for token in tokens] or None
    return ["a" * (limit + 1) for limit in values if type(limit) is int and 0 <= limit < _MAX_WORD]


def _knows_all_text(side: Profile) -> bool:
    """Whether every character has a token, so that nothing is ever unknown."""
    settings = _settings(side)
    return (
        settings["type"] == "BPE"
        and "ByteLevel" in doc.step_types(side.document, "pre_tokenizer")[-1:]
        and not any(name in settings for name in _OFF_IF_EMPTY)
        and all(ALPHABET[byte] in side.vocab for byte in UTF8_BYTES)
    )


def piece_test(side: Profile) -> Callable[[bytes], bool]:
    """A test of whether the pre-tokenizer may hand these bytes to the model as one piece. In doubt, it may."""
    pattern = doc.pattern_of(side.document)
    splits = [step for step in doc.steps(side.document, "pre_tokenizer") if step.get("type") == "Split"]
    isolates = all(step.get("behavior") == "Isolated" for step in splits)
    prefixes = any(step.get("add_prefix_space") for step in doc.steps(side.document, "pre_tokenizer"))

    def may_be_piece(data: bytes) -> bool:
        text = data.decode(errors="ignore")
        if text.encode() != data:
            return not side.is_byte_level
        if pattern is None or not isolates or prefixes or regex.search(r"\(\?(=|<)", pattern):
            return True
        try:
            # A piece is a whole match, or a stretch without any.
            whole = regex.fullmatch(pattern, text, regex.V1, timeout=_MATCH_SECONDS)
            return bool(whole or not regex.search(pattern, text, regex.V1, timeout=_MATCH_SECONDS))
        except (regex.error, TimeoutError):
            return True

    return may_be_piece


def _taking(name: str) -> Edit:
    def edit(into: Profile, source: Profile) -> Profile:
        key = "unk_id" if name == "unk_token" and isinstance(into.model["vocab"], list) else name
        model = {setting: value for setting, value in into.model.items() if setting != key}
        return into.with_parts(model=model | ({key: source.model[key]} if key in source.model else {}))

    return edit


def _taking_model(into: Profile, source: Profile) -> Profile:
    return into.with_parts(model=source.model)
