"""The shape of a Python library's adapter, and the tokenizer files that it is given.

An adapter reads like a script. Its `load` opens the tokenizer, defines a function for each operation that the
library offers, and returns its local names:

    @adapter("riptoken")
    def load(files: Files) -> Operations:
        tokenizer = riptoken.CoreBPE(files.ranks, files.specials, files.pattern)

        def encode_ordinary(text: str) -> Any:
            return tokenizer.encode_ordinary(text)

        return locals()

A library that can copy a tokenizer defines `copy_by(source, way)`, where the way is "pickle", "deepcopy" or "save".
One that can add tokens defines `with_tokens(tokens)`, which leaves `tokenizer` as it is. Both give the library's own
object, for `encode_with(source, text, add_special_tokens)` and `decode_with(source, ids, skip_special_tokens)`.

A repro holds only those statements that its case needs. It also leaves out what matters to tokfuzz alone:
calls to functions named `refuse_...`, an `if` that raises NotImplementedError, the handlers of a `try` that all raise,
and whatever depends on `IN_HOST`. Conditions on `files`, on a call's options, and on `hasattr` of an imported
module or class are decided when the repro is written. Comments above the statements of `load` are copied.
A helper may take `files` only if it is one expression, or if `load` ends by returning its result.
"""

import json
import re
from binascii import a2b_base64
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

IN_HOST = True
"""False in a repro. It marks shortcuts and precautions that would only distract the library's maintainer."""

Operations = dict[str, Any]


class Files:
    """The tokenizer under test. Asking for a file that it lacks makes the library "unsupported" on it."""

    may_have_blocks = True
    """Whether `tokenizer.json` sets truncation or padding. Only a repro takes the time to find out."""

    def __init__(self, description: dict[str, Any], options: dict[str, Any]) -> None:
        self.description, self.options = description, options
        self.folder: str = description["folder"]
        self.format: str = description["format"]
        self.pattern: str = description["pattern"]
        self.named_tokens: dict[str, str] = description.get("named_tokens") or {}
        self.tool_use_template: str | None = description.get("tool_use_template")
        self.markers = sorted((one["id"], one["text"], one["special"]) for one in description["markers"])
        self.specials: dict[str, int] = {one["text"]: one["id"] for one in description["markers"]}
        """The id of every marker, whether or not it is flagged special. The name is tiktoken's."""
        self._skippable = {token for token, _, special in self.markers if special}

    def _required(self, field: str, what: str) -> str:
        if not self.description.get(field):
            raise NotImplementedError(f"needs {what}")
        return str(self.description[field])

    @property
    def rank_file(self) -> str:
        return self._required("rank_file", "a rank file")

    @property
    def json_file(self) -> str:
        return self._required("json_file", "a tokenizer.json")

    @property
    def model_file(self) -> str:
        return self._required("model_file", "a SentencePiece model or a Tekken file")

    @property
    def chat_template(self) -> str:
        return self._required("chat_template", "a chat template")

    @property
    def ranks(self) -> dict[bytes, int]:
        words = Path(self.rank_file).read_bytes().split()
        return dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True))

    @property
    def document(self) -> Any:
        return json.loads(Path(self.json_file).read_bytes())

    @property
    def config(self) -> Any:
        path = Path(self.folder, "tokenizer_config.json")
        return json.loads(path.read_bytes()) if path.exists() else {}

    @property
    def model_type(self) -> Any:
        path = Path(self.folder, "config.json")
        return json.loads(path.read_bytes()).get("model_type") if path.exists() else None

    @cached_property
    def markers_to_allow(self) -> Callable[[str], set[str]]:
        """A shortcut that gives all markers for a text, or an empty set if the text cannot hold any.

        Some libraries copy the set of allowed markers on each call, which takes longer than encoding a short text.
        """
        every_marker, no_marker = set(self.specials), set[str]()
        may_hold_one = re.compile("|".join({re.escape(marker[:2]) for marker in every_marker})).search
        return lambda text: every_marker if may_hold_one(text) else no_marker

    def has_file(self, glob: str) -> bool:
        return any(Path(self.folder).glob(glob))

    def has_marker(self, text: str) -> bool:
        return text in self.specials

    def without_special(self, ids: list[int]) -> list[int]:
        """Does the work of `skip_special_tokens` for a library that has no such option."""
        return [token for token in ids if token not in self._skippable]


def adapter(
    distribution: str,
) -> Callable[[Callable[[Files], Operations]], Callable[[dict[str, Any], dict[str, Any]], Any]]:
    """Gives `load` the signature that the host calls, and adds the distribution's version to its result."""
    try:
        release = version(distribution)
    except PackageNotFoundError:  # An exported suite may be run on a build that was never installed.
        release = ""
    return lambda load: (
        lambda tokenizer, options: SimpleNamespace(**load(Files(tokenizer, options)), version=release)
    )
