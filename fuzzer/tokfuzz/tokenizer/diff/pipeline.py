"""Compares what stands around the model: normalizer, pre-tokenizer, post-processor, decoder, truncation, padding."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokfuzz.model.difference import difference
from tokfuzz.model.text import printable, shortened
from tokfuzz.tokenizer.diff.difference import (
    Comparison,
    Difference,
    Edit,
    Item,
    differing_keys,
    first,
    label_of,
    name_of,
    setting_items,
    shown,
)
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.steps import Step, canonical_steps
from tokfuzz.tokenizer.formats.document import SEQUENCE_KEYS
from tokfuzz.tokenizer.formats.patterns import alternatives

BLOCKS = ("truncation", "padding")
_BLOCK_DEFAULTS = {"truncation": {"direction": "Right"}, "padding": {}}
_KNOWN_KEYS = (*SEQUENCE_KEYS, *BLOCKS, "model", "added_tokens")
_LONGEST_PATTERN = 400
_MAX_PROBE_TOKENS = 200_000


def compare_pipelines(a: Profile, b: Profile, result: Comparison) -> None:
    stages = {stage: found for stage in SEQUENCE_KEYS if (found := _stage_difference(a, b, stage))}
    if {"normalizer", "pre_tokenizer"} <= stages.keys() and a.is_translated != b.is_translated:
        # Formats divide the handling of spaces between these two stages as they please, so neither stands alone.
        items = stages["normalizer"].items + stages.pop("pre_tokenizer").items
        summary = "with the pre-tokenizer, it prepares text in other steps"
        edit = _taking("normalizer", "pre_tokenizer")
        stages["normalizer"] = replace(
            stages["normalizer"], summary=summary, items=items, count=len(items), edit=edit
        )
    result.differences += [*stages.values(), *_block_differences(a, b)]
    rest_a, rest_b = (
        {"version": "1.0"} | {k: v for k, v in side.document.items() if k not in _KNOWN_KEYS} | side.extras
        for side in (a, b)
    )
    if a.tokenizer.format == b.tokenizer.format:
        rest_a, rest_b = rest_a | a.native, rest_b | b.native
    else:
        for name, side in (("A", a), ("B", b)):
            if keys := [name_of(key) for key, value in side.native.items() if value is not None]:
                result.not_compared.append(f"{name}'s {_listed(keys)}: the other format has no such setting.")
    for item in setting_items(rest_a, rest_b):
        result.differences.append(Difference("settings", f"{item.name} differs", (item,)))


def _taking(*parts: str) -> Edit:
    return lambda into, source: into.with_parts(**{part: source.document.get(part) for part in parts})


def _stage_difference(a: Profile, b: Profile, stage: str) -> Difference | None:
    steps_a, steps_b = (canonical_steps(side.document, stage) for side in (a, b))
    if a.is_translated or b.is_translated:
        steps_a, steps_b = _for_one_text(steps_a), _for_one_text(steps_b)
    if steps_a == steps_b or stage in a.untranslated | b.untranslated:
        item = Item(stage, a.sources.get(stage), b.sources.get(stage))
        if item.a and item.b and item.a != item.b:
            return Difference(stage, f"A has {item.a}, B has {item.b}", edit=_taking(stage))
        return None
    _, only_a, only_b = difference(steps_a, steps_b)
    names_a, names_b = ([name_of(str(step.get("type"))) for step in only] for only in (only_a, only_b))
    if names_a == names_b:
        pairs = list(zip(names_a, only_a, only_b, strict=True))
        items = first(item for name, x, y in pairs for item in _step_items(name, x, y))
        changed = [f"{name}.{name_of(key)}" for name, x, y in pairs for key in differing_keys(x, y)]
        summary = f"{_listed(changed)} differ{'s' * (len(changed) == 1)}"
    else:
        items = [Item(label_of(stage), _show_steps(steps_a), _show_steps(steps_b))]
        if names_a and names_b:
            summary = f"A has {_listed(names_a)} where B has {_listed(names_b)}"
        else:
            summary = f"only {'A' if names_a else 'B'} has {_listed(names_a or names_b)}"
    if origins := [
        f"{n} has {side.sources[stage]}" for n, side in (("A", a), ("B", b)) if stage in side.sources
    ]:
        summary += f" ({', '.join(origins)})"
    focus = tuple(text for step in (*only_a, *only_b) for text in _literals(step))
    return Difference(stage, summary, tuple(items), len(items), _taking(stage), focus)


def _for_one_text(steps: list[Step]) -> list[Step]:
    """Only a tokenizer.json says how offsets are trimmed, and how a pair of texts is joined."""
    kept = (step for step in steps if step.get("type") != "TrimOffsets" and step.get("single") != "$A")
    return [{key: value for key, value in step.items() if key != "pair"} for step in kept]


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + ", …" * (len(names) > 6)


def _step_items(name: str, a: Step, b: Step) -> Iterator[Item]:
    match a.get("pattern"), b.get("pattern"):
        case {"Regex": str(regex_a)}, {"Regex": str(regex_b)} if regex_a != regex_b:
            start, *branches = difference(alternatives(regex_a), alternatives(regex_b))
            values = (_show_regex("|".join(each)) if each else None for each in branches)
            yield Item(f"{name}.pattern, from alternative {start + 1}", *values)
            a, b = a | {"pattern": None}, b | {"pattern": None}
    yield from setting_items(a, b, f"{name}.")


def _show_regex(pattern: str) -> str:
    return f"/{printable(shortened(pattern, _LONGEST_PATTERN))}/"


def _show_steps(steps: list[Step]) -> str | None:
    return ", ".join(map(_show_step, steps[:12])) + ", …" * (len(steps) > 12) or None


def _show_step(step: Step) -> str:
    settings = [
        f"{name_of(key)}={_show_setting(value)}" for key, value in first(step.items()) if key != "type"
    ]
    return name_of(str(step.get("type"))) + (f"({', '.join(settings)})" if settings else "")


def _show_setting(value: Any) -> str | None:
    match value:
        case {"Regex": str(pattern)}:
            return _show_regex(shortened(pattern, 60))
        case {"String": str(text)}:
            return shown(text)
    return shown(value) or "null"


def _literals(step: Step) -> Iterator[str]:
    """The texts that a step looks for or writes."""
    pattern = step.get("pattern")
    values = [step.get(key) for key in ("content", "prepend", "replacement", "delimiter")]
    for value in (*values, *(pattern.values() if isinstance(pattern, dict) else ())):
        if isinstance(value, str) and 0 < len(value) < 64:
            yield value


def _block_differences(a: Profile, b: Profile) -> Iterator[Difference]:
    for name in BLOCKS:
        block_a, block_b = _block(a, name), _block(b, name)
        if block_a == block_b:
            continue
        if block_a and block_b:
            items = setting_items(block_a, block_b)
            summary = f"{_listed([item.name for item in items])} differ{'s' * (len(items) == 1)}"
        else:
            items = (Item(name, shown(block_a or None), shown(block_b or None)),)
            summary = f"only {'A' if block_a else 'B'} has this block"
        limits = [block.get("max_length") for block in (block_a, block_b)]
        focus = tuple("b" + " a" * n for n in limits if type(n) is int and 0 <= n < _MAX_PROBE_TOKENS)
        yield Difference(name, summary, items, len(items), _taking(name), focus)


def _block(side: Profile, name: str) -> dict[str, Any]:
    block = side.document.get(name)
    if not isinstance(block, dict):
        return {name: block} if block else {}
    return _BLOCK_DEFAULTS[name] | {key: value for key, value in block.items() if value is not None}
