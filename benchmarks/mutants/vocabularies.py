"""The real vocabularies of the benchmark, as the draws and the witnesses see them."""

from functools import cache, cached_property
from pathlib import Path

import real_vocabularies

from tokfuzz.tokenizer.load import load_tokenizer

from .libraries import library_of, read_source
from .slips import BYTE_LEVEL_PATTERN

RANKS = ("kimi", "llama3")
BYTE_LEVEL = (*RANKS, "gpt2", "smollm2")
NORMALIZING = ("bert", "t5")
ALL = (*BYTE_LEVEL, *NORMALIZING)


@cache
def folder_of(name: str) -> Path:
    """What tokfuzz is given. A folder loads faster than a model of the Hub, which is asked for its revision."""
    source = real_vocabularies.source_of(name)
    return Path(source) if Path(source).is_dir() else load_tokenizer(source).folder


class Vocabulary:
    def __init__(self, name: str) -> None:
        self.name = name
        self.source = read_source(folder_of(name))
        self.pattern = self.source.get("pattern", BYTE_LEVEL_PATTERN)
        self.library = library_of(self.source)
        self.markers = list(self.library.markers)

    @cached_property
    def tokens(self) -> list[str]:
        """By id, spelled as in the file, or in Latin-1 for a rank file."""
        if "ranks" in self.source:
            return [token.decode("latin-1") for token in self.source["ranks"]]
        return [token for token, _ in sorted(self.library.tokenizer.get_vocab().items(), key=lambda t: t[1])]

    @cached_property
    def texts(self) -> list[str]:
        """By id. Parts of characters are left out."""
        if self.name in NORMALIZING:
            return [token.removeprefix("##").replace("▁", " ") for token in self.tokens]
        return [self.library.decode([number]).replace("\ufffd", "") for number in range(len(self.tokens))]

    def changes_when_cut(self, left: str, right: str) -> bool:
        encode = self.library.encode
        return encode(left + right) != encode(left) + encode(right)


vocabulary = cache(Vocabulary)
