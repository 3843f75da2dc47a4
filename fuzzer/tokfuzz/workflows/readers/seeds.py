"""Reads the files given to `import` as seeds: a test suite in one of the exported formats, or else prompts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case, case_size
from tokfuzz.output.suites import parity, smg, vllm
from tokfuzz.output.suites.parity_schema import FORMAT
from tokfuzz.user_files import parse_json
from tokfuzz.workflows.readers import suites
from tokfuzz.workflows.readers.json_rows import BLANK, has_a_value_on_each_line
from tokfuzz.workflows.readers.left_out import left_out_note
from tokfuzz.workflows.readers.records import EMPTY_LIST, FormatName, PromptFile
from tokfuzz.workflows.readers.source import Source

MAX_SEEDS = 1_000_000
MAX_BYTES = 512 * 2**20
"""The most text that one import may hold, counted after [unit, count] parts have been expanded."""

SuiteFormat = Literal["parity", "vllm", "llamacpp", "smg"]
_EXPORTED = (parity.FILE_NAME, vllm.FILE_NAME, "*.inp", f"*{smg.SUFFIX}")


class Seed(NamedTuple):
    case: Case
    private: bool


def read_seeds(
    paths: Sequence[Path],
    format_name: SuiteFormat | FormatName | None = None,
    field: str | None = None,
    note: Progress = silent,
) -> list[Seed]:
    """Reads seeds from prompt files and suites. A folder stands for the suites that were exported to it.

    `note` is called with a message about each thing that was left out.
    """
    seeds: list[Seed] = []
    size = 0
    for path in paths:
        before = len(seeds)
        for file in _files(path):
            for seed in _read(file, format_name, field, note):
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


def _read(path: Path, format_name: Any, field: str | None, note: Progress) -> Iterator[Seed]:
    if format_name is None and path.suffix == ".out" and path.with_suffix(".inp").exists():
        raise TokfuzzError(f"{path} holds only ids; import {path.with_suffix('.inp')}")
    source = Source(path)
    if source.is_empty:
        return iter(())
    if format_name == "llamacpp" or (format_name is None and source.suffix == ".inp"):
        cases = suites.read_llamacpp(source.whole(), path)
        return _marked(cases, path, published=suites.has_llamacpp_ids(path))
    if format_name in get_args(SuiteFormat):
        return _read_suite(parse_json(source.whole(), str(path)), path, format_name)
    if format_name is None and field is None and source.suffix == ".json":
        document = _sole_object(source)
        if suite_format := _suite_format(document, path):
            return _read_suite(document, path, suite_format)
    return _read_prompts(PromptFile(source, field, format_name, keep_parts=True), note)


def _read_prompts(file: PromptFile, note: Progress) -> Iterator[Seed]:
    left_out: Counter[str] = Counter()
    for record in file.records():
        if record.problem not in (None, EMPTY_LIST):
            raise TokfuzzError(f"{record.place(file.path)}: {record.problem}")
        left_out.update(record.left_out)
        for case in [record.calls] if record.is_case else [(call,) for call in record.calls]:
            yield Seed(case, True)
    if file.note:
        note(file.note)
    if left_out:
        note(left_out_note(file.path, left_out))


def _sole_object(source: Source) -> dict[str, Any] | None:
    """The file's content if it is one JSON object, as every suite is. The prompts' reader reports any fault."""
    head = source.head()
    if not "".join(head).lstrip(BLANK).startswith("{") or has_a_value_on_each_line(head, named_so=False):
        return None
    try:
        return parse_json(source.whole(), "")  # type: ignore[no-any-return]
    except TokfuzzError:
        return None


def _suite_format(document: dict[str, Any] | None, path: Path) -> SuiteFormat | None:
    if document is None:
        return None
    if suites.is_vllm_snapshot(document):
        raise TokfuzzError(f"{path} is a vLLM snapshot, which holds only ids; import its {vllm.FILE_NAME}")
    if document.get("format") == FORMAT:
        return "parity"
    if "prefixes" in document and "cases" in document:
        return "vllm"
    return "smg" if suites.has_smg_ids(document) else None


def _read_suite(data: Any, path: Path, suite_format: SuiteFormat) -> Iterator[Seed]:
    if suite_format == "parity":
        return (Seed(*pair) for pair in suites.read_parity(data, path))
    if suite_format == "vllm":
        return _marked(suites.read_vllm(data, path), path, published=True)
    return _marked(suites.read_smg(data, path), path, published=suites.has_smg_ids(data))


def _marked(cases: Iterator[Case], path: Path, published: bool) -> Iterator[Seed]:
    """These formats cannot mark a case, so an export of private cases leaves a file beside them that says so."""
    private = not published or (path.parent / suites.PRIVATE_MARK).exists()
    return (Seed(case, private) for case in cases)
