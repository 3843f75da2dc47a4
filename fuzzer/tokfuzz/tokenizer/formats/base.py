"""What each file format tells the rest of tokfuzz about itself. `sources.FORMATS` lists the formats."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.configs import Configs

PathsByName = dict[str, Path]
"""The path of each of the user's files, by the name that the file gets in the snapshot."""
TEKKEN_KEY = '"default_num_special_tokens"'
"""Tells a Tekken file from a tokenizer.json, since both are JSON."""


def is_json(path: Path, head: bytes) -> bool:
    return path.suffix == ".json" or head.lstrip().startswith(b"{")


class Format(NamedTuple):
    names: tuple[str, ...]
    """The usual names of its files. A file that is recognized under another name gets the first of these."""
    read: Callable[[Tokenizer, PathsByName, Configs], Tokenizer | None]
    """Completes a draft tokenizer and writes its table of tokens. None leaves the files to a later format."""
    recognizes: Callable[[Path, bytes], bool] = lambda path, head: False
    """Whether a file has this format, given its path and its first 4,096 bytes."""
    takes_pattern: bool = False
    """Its files hold no split pattern, so the user may give one with `--pattern`."""
    binary: bool = False
    extract: Callable[[Path], bytes] | None = None
    """For a format whose files also hold a model's weights: the part of a file that is hashed and kept."""
