"""Reads `tokfuzz.toml`: settings for all campaigns at the top, and a `[[campaign]]` table for each tokenizer."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tokfuzz.campaign.settings import Settings, parse_duration
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.report import FAIL_ON
from tokfuzz.sizes import parse_size
from tokfuzz.user_files import read_text

FILE_NAME = "tokfuzz.toml"
FORMAT_VERSION = 1
_TEXT, _TEXTS, _SWITCH = "a string that is not empty", "a list of strings", "true or false"
_NUMBER, _DURATION, _PATH = "an integer", 'a duration such as "10m"', "a path"
_SIZE, _GATE = 'a size such as 4096 or "64k"', '"any" or "ordinary"'
_FILES_OPTION = re.compile(r"(?<=,files=)\.[^,]*")
_KEYS = {
    "tokenizer": _TEXT,
    "backends": _TEXTS,
    "reference": _TEXT,
    "time": _DURATION,
    "workers": _NUMBER,
    "seed": _NUMBER,
    "engines": _TEXTS,
    "families": _TEXTS,
    "mutate_tokenizer": _SWITCH,
    "dir": _PATH,
    "pins": _PATH,
    "pattern": _TEXT,
    "strict": _SWITCH,
    "native_coverage": _SWITCH,
    "stop_on_finding": _SWITCH,
    "stop_when_idle": _DURATION,
    "scheduler": _TEXT,
    "fail_on": _GATE,
    "max_size": _SIZE,
}


def load_campaigns(path: Path | None, flags: dict[str, Any]) -> list[Settings]:
    """Flags override the file. A tokenizer on the command line selects its `[[campaign]]` tables, if it has any."""
    if path is None and not Path(FILE_NAME).is_file():
        return [Settings(**flags)]
    path = path or Path(FILE_NAME)
    shared, tables = read_config(path)
    if "tokenizer" in flags:
        tables = [t for t in tables if _same_source((shared | t).get("tokenizer"), flags["tokenizer"])]
    return [Settings(**shared | table | flags) for table in tables or [{}]]


def _same_source(first: str | None, second: str) -> bool:
    return first is not None and Path(first).resolve() == Path(second).resolve()


def read_config(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    try:
        data = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise TokfuzzError(f"{path} is not valid TOML: {error}") from error
    except RecursionError:
        raise TokfuzzError(f"{path} is nested too deeply") from None
    if (version := data.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise TokfuzzError(f"{path}: version {version!r} needs a newer tokfuzz")
    tables = data.pop("campaign", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise TokfuzzError(f"{path}: write each campaign as a [[campaign]] table")
    shared = _table(data, path, f"{path}", ["campaign", "version"])
    return shared, [_table(table, path, f"{path}, campaign {n}", []) for n, table in enumerate(tables, 1)]


def _table(table: dict[str, Any], path: Path, where: str, other_keys: list[str]) -> dict[str, Any]:
    settings = {}
    for spelled, value in table.items():
        key = spelled.replace("-", "_")
        if key == "trust_remote_code":
            raise TokfuzzError(f"{where}: a file cannot allow a model's code; pass --trust-remote-code")
        if key not in _KEYS:
            close = get_close_matches(key, [*_KEYS, *other_keys], 1, 0.5)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(_KEYS)}"
            raise TokfuzzError(f"{where}: unknown key {spelled!r}; {hint}")
        try:
            settings[key] = _value(key, value, path.parent)
        except (ValueError, TokfuzzError):
            raise TokfuzzError(f"{where}: {spelled} must be {_KEYS[key]}, not {value!r:.40}") from None
    return settings


def _value(key: str, value: Any, base: Path) -> Any:
    kind = _KEYS[key]
    if kind == _DURATION and type(value) in (str, int, float):
        return parse_duration(str(value))
    if kind == _SIZE and type(value) in (str, int):
        return parse_size(str(value))
    if kind == _GATE and value in FAIL_ON:
        return value
    if kind == _PATH and isinstance(value, str):
        return base / Path(value).expanduser()
    if kind == _TEXT and isinstance(value, str) and value.strip():
        if key == "tokenizer" and value != "builtin" and base != Path() and (base / value).exists():
            return str(base / value)
        return _located(value, base) if key in ("tokenizer", "reference") else value
    if kind == _TEXTS and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [_located(item, base) if key == "backends" else item for item in value]
    if (kind, type(value)) in ((_SWITCH, bool), (_NUMBER, int)):
        return value
    raise ValueError(key)


def _located(name: str, base: Path) -> str:
    """Read `name`, or a path in it as in `files=./copy` or `lib@../fork`, as relative to the file's folder `base`."""
    if base == Path():
        return name
    head, comma, options = name.partition(",")
    library, _, checkout = head.partition("@")
    is_path = (
        head.startswith(".") or head.endswith((".py", ".gguf")) or ("/" in head and (base / head).exists())
    )
    if is_path and ":" not in head:
        head = str(base / head)
    elif checkout.startswith("."):
        head = f"{library}@{(base / checkout).absolute()}"
    return head + _FILES_OPTION.sub(lambda path: str((base / path[0]).absolute()), comma + options)
