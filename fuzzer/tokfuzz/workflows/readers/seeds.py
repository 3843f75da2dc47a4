"""Recognises the format of a file, and reads its cases as seeds."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case, case_size
from tokfuzz.output.suites import parity, smg, vllm
from tokfuzz.output.suites.parity_schema import FORMAT
from tokfuzz.user_files import parse_json, read_text
from tokfuzz.workflows.readers import prompts, suites

MAX_SEEDS = 1_000_000
MAX_BYTES = 512 * 2**20
"""The most text that one import may hold, counted after [unit, count] parts have been expanded."""

_BY_SUFFIX = {".inp": "llamacpp", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}
_EXPORTED = (parity.FILE_NAME, vllm.FILE_NAME, "*.inp", f"*{smg.SUFFIX}")
_TEXT_READERS = {"jsonl": prompts.read_json_lines, "lines": prompts.read_lines}


class Seed(NamedTuple):
    case: Case
    private: bool


def read_seeds(paths: Sequence[Path], format_name: str | None = None) -> list[Seed]:
    """If a path is a folder, the suites that were exported to that folder are read."""
    seeds: list[Seed] = []
    size = 0
    for path in paths:
        before = len(seeds)
        for seed in chain.from_iterable(_read(file, format_name) for file in _files(path)):
            seeds.append(seed)
            size += case_size(seed.case)
            if len(seeds) > MAX_SEEDS or size > MAX_BYTES:
                limit = f"{MAX_SEEDS:,} seeds or {MAX_BYTES >> 20} MB of text"
                raise TokfuzzError(f"{path} takes this import past the limit of {limit}")
        if len(seeds) == before:
            raise TokfuzzError(f"{path} holds no seeds")
    return seeds


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for pattern in _EXPORTED for file in sorted(path.glob(pattern))]
    if not files:
        raise TokfuzzError(f"{path} is a folder without an exported suite; name the files in it")
    return files


def _read(path: Path, format_name: str | None) -> Iterator[Seed]:
    format_name = format_name or _BY_SUFFIX.get(path.suffix.lower())
    if format_name is None and path.suffix == ".out" and path.with_suffix(".inp").exists():
        raise TokfuzzError(f"{path} holds only ids; import {path.with_suffix('.inp')}")
    content = read_text(path)
    if not content:
        return
    if format_name == "jsonl" and content.lstrip().startswith("["):
        format_name = "json"
    if format_name in (None, "text"):
        yield from (Seed(case, True) for case in prompts.read_whole(content, str(path)))
    elif format_name in _TEXT_READERS:
        yield from (Seed(case, True) for case in _TEXT_READERS[format_name](content, path))
    elif format_name == "llamacpp":
        yield from (Seed(case, False) for case in suites.read_llamacpp(content, path))
    else:
        data = parse_json(content, str(path))
        format_name = _recognise(data, path) if format_name == "json" else format_name
        yield from _read_document(data, path, format_name)


def _read_document(data: Any, path: Path, format_name: str | None) -> Iterator[Seed]:
    if format_name == "parity":
        yield from (Seed(*pair) for pair in suites.read_parity(data, path))
    elif format_name in ("vllm", "smg"):
        read = suites.read_vllm if format_name == "vllm" else suites.read_smg
        yield from (Seed(case, False) for case in read(data, path))
    elif isinstance(data, list):
        for i, record in enumerate(data):
            yield from (Seed(case, True) for case in prompts.read_record(record, f"{path}, item {i + 1}"))
    else:
        yield from (Seed(case, True) for case in prompts.read_record(data, str(path)))


def _recognise(data: Any, path: Path) -> str:
    if suites.is_vllm_snapshot(data):
        raise TokfuzzError(f"{path} is a vLLM snapshot, which holds only ids; import its {vllm.FILE_NAME}")
    if not isinstance(data, dict):
        return "prompts"
    if data.get("format") == FORMAT:
        return "parity"
    if "prefixes" in data and "cases" in data:
        return "vllm"
    if not data or any(k != "body" and isinstance(v, dict) and "messages" in v for k, v in data.items()):
        return "smg"
    if data.keys() & {*prompts.FIELDS, "body"}:
        return "prompts"
    raise TokfuzzError(f"{path} is in no format that tokfuzz knows; --format text reads it as one seed")
