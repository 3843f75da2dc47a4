"""The files beside a vocabulary: `tokenizer_config.json`, `config.json` and chat templates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import MAX_ID, Marker, make_marker
from tokfuzz.user_files import read_json, read_text

CONFIG_FILES = (
    "tokenizer_config.json",
    "config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
)
_ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))


@dataclass(frozen=True)
class Configs:
    settings: dict[str, Any]
    """The contents of `tokenizer_config.json`."""
    model: dict[str, Any]
    """The contents of `config.json`."""
    markers: tuple[Marker, ...]
    named_tokens: dict[str, str]
    chat_template: str | None


def read_object(path: Path | None) -> dict[str, Any]:
    data = read_json(path) if path else {}
    if not isinstance(data, dict):
        raise TokfuzzError(f"{path} is malformed: it must hold a JSON object")
    return data


def read_configs(files: Mapping[str, Path]) -> Configs:
    settings = read_object(files.get("tokenizer_config.json"))
    named = {}
    for source in (read_object(files.get("special_tokens_map.json")), settings):
        for role in _ROLES:
            value = source.get(role)
            if isinstance(text := value.get("content") if isinstance(value, dict) else value, str):
                named[role] = text
    markers = _markers(files, settings, set(named.values()))
    return Configs(
        settings, read_object(files.get("config.json")), markers, named, _template(files, settings)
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


def _template(files: Mapping[str, Path], settings: dict[str, Any]) -> str | None:
    if path := files.get("chat_template.jinja"):
        # Normalize line ends as transformers does, which opens this file in text mode.
        return re.sub(r"\r\n?", "\n", read_text(path))
    source = settings if settings.get("chat_template") else read_object(files.get("chat_template.json"))
    template = source.get("chat_template")
    if isinstance(template, list):
        by_name = {str(t.get("name")): t.get("template") for t in template if isinstance(t, dict)}
        template = by_name.get("default")
    return template if isinstance(template, str) else None


def with_usual_roles(configs: Configs, markers: Iterable[Marker]) -> dict[str, str]:
    """The configured named tokens. A role that the configs leave out goes to the marker of the usual spelling."""
    roles = {"<s>": "bos_token", "</s>": "eos_token", "<unk>": "unk_token", "<pad>": "pad_token"}
    return {roles[m.text]: m.text for m in markers if m.text in roles} | configs.named_tokens
