"""Compares what transformers reads beside the vocabulary: named tokens, `tokenizer_config.json` and code."""

import ast
from dataclasses import replace
from typing import Any

from tokfuzz.tokenizer.diff.config_settings import RELATIVE_TO_DOCUMENT, TOKEN_LISTS, settings_of
from tokfuzz.tokenizer.diff.difference import (
    Comparison,
    Difference,
    Edit,
    Item,
    differing_keys,
    name_of,
    setting_items,
    shown,
)
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.formats.configs import read_object
from tokfuzz.tokenizer.formats.patterns import parse_module

_CLASS_KEYS = ("tokenizer_class", "auto_map")


def compare_configs(a: Profile, b: Profile, result: Comparison) -> None:
    _compare_named_tokens(a, b, result)
    _compare_settings(a, b, result)
    _compare_code(a, b, result)


def _compare_named_tokens(a: Profile, b: Profile, result: Comparison) -> None:
    roles = differing_keys(a.named_tokens, b.named_tokens)
    for name, side, other in (("A", a, "B"), ("B", b, "A")):
        # A file without configs says nothing, and a model's class has defaults that its files do not show.
        has_defaults = not _has_config(side) or (_model_type(side) and not side.named_tokens)
        if has_defaults and (unstated := [role for role in roles if role not in side.named_tokens]):
            listed = ", ".join(map(name_of, unstated))
            result.not_compared.append(f"{other}'s {listed}: the files of {name} name no such token.")
            roles = [role for role in roles if role not in unstated]
    for role in roles:
        item = Item(name_of(role), shown(a.named_tokens.get(role)), shown(b.named_tokens.get(role)))
        result.differences.append(
            Difference("named_tokens", f"{item.name} differs", (item,), 1, _naming(role))
        )


def _has_config(side: Profile) -> bool:
    """An `added_tokens.json` alone is read into `config`, but says nothing of the other settings."""
    only_added = "tokenizer_config.json" not in side.tokenizer.ref.hashes and set(side.config or ()) == {
        "added_tokens_decoder"
    }
    return side.config is not None and not only_added


def _naming(role: str) -> Edit:
    return lambda into, source: replace(
        into, named_tokens=_taken(into.named_tokens, source.named_tokens, role)
    )


def _configuring(key: str) -> Edit:
    return lambda into, source: replace(into, config=_taken(into.config or {}, source.config or {}, key))


def _taken(into: dict[str, Any], source: dict[str, Any], key: str) -> dict[str, Any]:
    return {k: v for k, v in into.items() if k != key} | ({key: source[key]} if key in source else {})


def _model_type(side: Profile) -> Any:
    """The setting of `config.json` by which transformers picks a class if `tokenizer_config.json` names none."""
    path = side.tokenizer.folder / "config.json"
    model = read_object(path if path.exists() else None)
    return model.get("tokenizer_class") or model.get("model_type")


def _compare_settings(a: Profile, b: Profile, result: Comparison) -> None:
    settings = {a: settings_of(a), b: settings_of(b)}
    if not any("tokenizer_class" in each for each in settings.values()):
        for side in (a, b):
            settings[side]["model_type in config.json"] = _model_type(side)
    for key in (*RELATIVE_TO_DOCUMENT, *a.named_tokens):
        if _as_written(a, key) == _as_written(b, key):  # Only the documents differ, which is listed already.
            for each in settings.values():
                each.pop(key, None)
    keys = differing_keys(settings[a], settings[b])
    for name, side, other in (("A", a, b), ("B", b, a)):
        own = [key for key in keys if settings[side].get(key) is not None]
        # The class must change with the format, and one that is not named is chosen outside these files.
        unstated = [key for key in own if settings[other].get(key) is None]
        chosen = [key for key in own if key in _CLASS_KEYS or key.startswith("model_type")]
        if a.tokenizer.format == b.tokenizer.format:
            chosen = [key for key in chosen if key in unstated and key != "auto_map"]
        if left_out := own if _has_config(side) and not _has_config(other) else chosen:
            listed = ", ".join(f"{name_of(key)}={shown(settings[side][key])}" for key in left_out[:8])
            more = ", …" * (len(left_out) > 8)
            result.not_compared.append(f"What transformers makes of {name}'s {listed}{more}.")
            for key in left_out:
                settings[side].pop(key)
    for key in differing_keys(settings[a], settings[b]):
        items = setting_items({key: settings[a].get(key)}, {key: settings[b].get(key)})
        summary = f"{name_of(key)} differs, which transformers reads and the reference does not"
        result.differences.append(Difference("config", summary, items, 1, _configuring(key)))


def _as_written(side: Profile, key: str) -> list[Any]:
    return [(side.config or {}).get(name) for name in (TOKEN_LISTS if key in TOKEN_LISTS else (key,))]


def _compare_code(a: Profile, b: Profile, result: Comparison) -> None:
    code_a, code_b = _modules(a), _modules(b)
    if code_a and code_b:
        for name in differing_keys(code_a, code_b):
            item = Item(name_of(name), *(s.tokenizer.ref.hashes.get(name, "")[:12] or None for s in (a, b)))
            result.differences.append(Difference("code", f"{item.name} differs; it was not run", (item,)))
    elif code := code_a or code_b:
        listed = ", ".join(map(name_of, code))
        result.not_compared.append(f"{'A' if code_a else 'B'}'s own code ({listed}), apart from its pattern.")


def _modules(side: Profile) -> dict[str, str]:
    """The tokenizer's Python files, without their comments and layout.

    A `configuration*.py` belongs to the model, unless one of the other files imports it.
    """
    hashes = {name: digest for name, digest in side.tokenizer.ref.hashes.items() if name.endswith(".py")}
    trees = {name: parse_module(side.tokenizer.folder / name) for name in hashes}
    code = {name: ast.dump(tree) if tree else hashes[name] for name, tree in trees.items()}
    own = {name: text for name, text in code.items() if not name.startswith("configuration")}
    named = " ".join(own.values())
    return own | {name: text for name, text in code.items() if repr(name.removesuffix(".py")) in named}
