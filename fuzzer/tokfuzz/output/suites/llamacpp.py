"""llama.cpp's vocabulary tests: raw texts in `NAME.inp`, and a line of ids for each in `NAME.out`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.case_json import case_from_json
from tokfuzz.model.outcome import unpack
from tokfuzz.output.suites.suite import Export, Fixture, Suite, differs_as, foreign_obstacle

_MARK = "__ggml_vocab_test__"
_SEPARATOR = f"\n{_MARK}\n"
# As editors leave it. A CR before it belongs to the text, unless the separator's own line ends with one.
_SAVED_SEPARATOR = re.compile(rf"\n{_MARK}[ \t]*\n|(?:\r\n|\n|\r){_MARK}[ \t]*(?:\r\n?|\Z)")


def write(suites: Sequence[Suite]) -> Export:
    export = Export()
    for suite in suites:
        needs_markers = differs_as(suite, "encode_ordinary")
        ids: dict[str, list[int]] = {}
        for fixture in suite.fixtures:
            outcome = fixture.answers[0].outcome
            if export.admits(suite, fixture, _obstacle(suite, fixture, needs_markers)):
                assert isinstance(outcome, bytes)
                ids[fixture.case[0].payload] = unpack(outcome)
        if not suite.tokenizer.mutation:
            # At the start of the file, U+FEFF would be taken for a byte order mark.
            texts = sorted(ids, key=lambda text: text.startswith("\ufeff"))
            name = f"ggml-vocab-{suite.key}.gguf"
            export.files[f"{name}.inp"] = "".join(text + _SEPARATOR for text in texts).encode()
            export.files[f"{name}.out"] = "".join(" ".join(map(str, ids[t])) + "\n" for t in texts).encode()
    return export


def _obstacle(suite: Suite, fixture: Fixture, needs_markers: set[str]) -> str | None:
    if obstacle := foreign_obstacle(suite, fixture, ("encode", "encode_ordinary")):
        return obstacle
    text = fixture.case[0].payload
    if len(fixture.case) > 1:
        return "it has several calls, and the format keeps no order"
    if fixture.name in needs_markers:
        return "it needs markers or add_special_tokens"
    return "it holds the separator" if _MARK in text else None


def read(content: str, path: Path) -> Iterator[Case]:
    *texts, rest = _SAVED_SEPARATOR.split(content)
    if not texts:
        raise TokfuzzError(f"{path} has no line {_MARK}; --format text reads it as one seed")
    for number, text in enumerate([*texts, rest] if rest.strip() else texts, 1):
        yield case_from_json({"calls": [{"op": "encode_ordinary", "text": text}]}, f"{path}, text {number}")
