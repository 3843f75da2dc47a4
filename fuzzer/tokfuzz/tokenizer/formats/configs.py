"""The files beside a vocabulary: `tokenizer_config.json`, `config.json` and chat templates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import MAX_ID, Marker, make_marker
from tokfuzz.user_files import read_json, read_text

TOOL_USE_FILE = "additional_chat_templates/tool_use.jinja"
CONFIG_FILES = (
    "tokenizer_config.json",
    "config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    TOOL_USE_FILE,
)


@dataclass(frozen=True)
class Configs:
    settings: dict[str, Any]
    """The contents of `tokenizer_config.json`."""
    model: dict[str, Any]
    """The contents of `config.json`."""
    markers: tuple[Marker, ...]
    named_tokens: dict[str, str]
    templates: dict[str, str]
    """The chat templates by name. A model that has only one calls it `default`."""


def read_object(path: Path | None) -> dict[str, Any]:
    data = read_json(path) if path else {}
    if not isinstance(data, dict):
        raise TokfuzzError(f"{path} is malformed: it must hold a JSON object")
    return data


def read_configs(files: Mapping[str, Path]) -> Configs:
    settings = read_object(files.get("tokenizer_config.json"))
    named = _named_tokens(read_object(files.get("special_tokens_map.json"))) | _named_tokens(settings)
    markers = _markers(files, settings, set(named.values()))
    return Configs(
        settings, read_object(files.get("config.json")), markers, named, _templates(files, settings)
    )


def _markers(files: Mapping[str, Path], settings: dict[str, Any], named: set[str]) -> tuple[Marker, ...]:
    declared = settings.get("added_tokens_decoder")
    try:
        if declared:
            return tuple(make_marker(t["content"], int(i), t.get("special")) for i, t in declared.items())
        added = read_object(files.get("added_tokens.json"))
        listed = settings.get("additional_special_tokens") or ()
        return tuple(make_marker(text, i, text in named or text in listed) for text, i in added.items())
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        path = files["tokenizer_config.json" if declared else "added_tokens.json"]
        raise TokfuzzError(
            f"{path} is malformed: each added token needs its text and an id below {MAX_ID:,}"
        ) from error


def _named_tokens(config: dict[str, Any]) -> dict[str, str]:
    """A template gets every key that ends in `_token`, and `extra_special_tokens` if that is a mapping."""
    named = {key: value for key, value in config.items() if key.endswith("_token")}
    for key in ("model_specific_special_tokens", "extra_special_tokens"):
        named |= config[key] if isinstance(config.get(key), dict) else {}
    texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in named.items()}
    return {key: text for key, text in texts.items() if isinstance(text, str)}


def _templates(files: Mapping[str, Path], settings: dict[str, Any]) -> dict[str, str]:
    """Templates in files of their own replace all those in the config, as in transformers."""
    paths = {"default": files.get("chat_template.jinja"), "tool_use": files.get(TOOL_USE_FILE)}
    if any(paths.values()):
        # Normalize line ends as transformers does, which opens these files in text mode.
        return {name: re.sub(r"\r\n?", "\n", read_text(path)) for name, path in paths.items() if path}
    source = settings if settings.get("chat_template") else read_object(files.get("chat_template.json"))
    found = source.get("chat_template")
    if isinstance(found, list):
        found = {str(entry.get("name")): entry.get("template") for entry in found if isinstance(entry, dict)}
    by_name = found if isinstance(found, dict) else {"default": found}
    return {name: template for name, template in by_name.items() if isinstance(template, str)}


def with_usual_roles(configs: Configs, markers: Iterable[Marker]) -> dict[str, str]:
    """The configured named tokens. A role that the configs leave out goes to the marker of the usual spelling."""
    roles = {"<s>": "bos_token", "</s>": "eos_token", "<unk>": "unk_token", "<pad>": "pad_token"}
    return {roles[m.text]: m.text for m in markers if m.text in roles} | configs.named_tokens
