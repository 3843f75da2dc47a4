"""The real libraries into which faults are planted: tiktoken for a rank file, tokenizers for a tokenizer.json.

Both are built from a *source*, a dictionary that a slip may edit first. For tokenizers it is the file itself.
"""

import json
import re
from binascii import a2b_base64
from pathlib import Path


def read_source(folder: Path) -> dict:
    """Reads the files that a backend is given, which need not be those of the real vocabulary."""
    if not (folder / "tiktoken.model").exists():
        return json.loads((folder / "tokenizer.json").read_bytes())
    # A rank file holds neither its pattern nor its markers, so they are looked up as for any library.
    from tokfuzz.tokenizer.load import load_tokenizer

    described = load_tokenizer(str(folder)).for_host()
    words = (folder / "tiktoken.model").read_bytes().split()
    return {
        "ranks": dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True)),
        "pattern": described["pattern"],
        "added_tokens": [
            {"content": marker["text"], "id": marker["id"], "special": marker["special"]}
            for marker in described["markers"]
        ],
    }


class Library:
    """A fault replaces `encode(text, markers)` or `decode(ids, skip)` on the instance."""

    def __init__(self, source: dict) -> None:
        self.source = source
        self.markers = {token["content"]: token["id"] for token in source["added_tokens"]}
        longest_first = sorted(self.markers, key=len, reverse=True)
        self.marker_regex = re.compile("(" + ("|".join(map(re.escape, longest_first)) or "(?!)") + ")")


class RankLibrary(Library):
    def __init__(self, source: dict) -> None:
        import tiktoken

        super().__init__(source)
        self._skippable = {token["id"] for token in source["added_tokens"] if token["special"]}
        self._encoding = tiktoken.Encoding(
            "planted", pat_str=source["pattern"], mergeable_ranks=source["ranks"], special_tokens=self.markers
        )
        self._all_markers = set(self.markers)

    def encode(self, text: str, markers: bool = True) -> list[int]:
        if markers and self.marker_regex.search(text):
            return self._encoding.encode(text, allowed_special=self._all_markers, disallowed_special=())
        return self._encoding.encode_ordinary(text)

    def decode(self, ids: list[int], skip: bool = False) -> str:
        return self._encoding.decode(
            [token for token in ids if token not in self._skippable] if skip else ids
        )


class JsonLibrary(Library):
    def __init__(self, source: dict) -> None:
        from tokenizers import Tokenizer

        super().__init__(source)
        self.tokenizer = Tokenizer.from_str(json.dumps(source))
        self.plain = Tokenizer(self.tokenizer.model)
        for part in ("normalizer", "pre_tokenizer"):
            if getattr(self.tokenizer, part) is not None:
                setattr(self.plain, part, getattr(self.tokenizer, part))

    def encode(self, text: str, markers: bool = True) -> list[int]:
        return (self.tokenizer if markers else self.plain).encode(text, add_special_tokens=False).ids

    def decode(self, ids: list[int], skip: bool = False) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=skip)


def library_of(source: dict) -> Library:
    return RankLibrary(source) if "ranks" in source else JsonLibrary(source)
