"""The seed corpus that ships with tokfuzz."""

from importlib.util import find_spec
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.case_json import FORMAT_VERSION, case_from_json
from tokfuzz.user_files import parse_json, read_text


def load_seeds(folder: Path | None = None) -> list[Case]:
    """The cases of every `.jsonl` file in a folder, by default the shipped one."""
    return [case for path in sorted((folder or _shipped()).glob("*.jsonl")) for case in _read(path)]


def _shipped() -> Path:
    # An editable install also holds a copy of the seeds, but that copy may be out of date.
    checkout = Path(__file__).resolve().parents[3]
    if (checkout / "fuzzer" / "tokfuzz").is_dir() and (checkout / "corpus" / "seeds").is_dir():
        return checkout / "corpus" / "seeds"
    spec = find_spec("tokfuzz_seeds")
    if spec is None or not spec.submodule_search_locations:
        raise TokfuzzError("the seed corpus is missing from this installation; reinstall tokfuzz")
    return Path(next(iter(spec.submodule_search_locations)))


def _read(path: Path) -> list[Case]:
    # Not `splitlines`, which also splits at characters that JSON strings may hold.
    numbered = enumerate(read_text(path).split("\n"), 1)
    lines = [(line, f"{path}, line {number}") for number, line in numbered if line.strip()]
    if not lines or parse_json(*lines[0]) != {"version": FORMAT_VERSION}:
        raise TokfuzzError(f'{path} must start with the line {{"version": {FORMAT_VERSION}}}')
    return [case_from_json(parse_json(line, where), where) for line, where in lines[1:]]
