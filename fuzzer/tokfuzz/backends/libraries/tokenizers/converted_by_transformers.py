"""tokenizers, on a rank file as transformers' TikTokenConverter converts it."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tokenizers

from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter
from tokfuzz.backends.libraries.tokenizers.adapter import operations_of


def _convert(rank_file: str, pattern: str, markers: list[tuple[int, str, bool]]) -> Any:
    from transformers.convert_slow_tokenizer import TikTokenConverter

    # tiktoken would cache the rank file by its path, and miss a later change to the file.
    os.environ["TIKTOKEN_CACHE_DIR"] = ""
    # Markers are added afterwards, as the converter adds them: in order, each with the next free id. Its
    # argument for them was renamed in transformers 5.0, and it would flag every marker special.
    converter = TikTokenConverter(vocab_file=rank_file, pattern=pattern)
    converter.additional_special_tokens = []
    converted = converter.converted()
    converted.add_tokens(
        [tokenizers.AddedToken(marker, normalized=False, special=special) for _, marker, special in markers]
    )
    return converted


def _cached_conversion(files: Files) -> str:
    digest = hashlib.sha256(Path(files.rank_file).read_bytes())
    releases = (version("transformers"), version("tokenizers"))
    digest.update(repr((releases, files.pattern, files.description["markers"])).encode())
    path = Path(files.options["cache"], f"{digest.hexdigest()[:16]}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        _convert(files.rank_file, files.pattern, files.markers).save(str(partial), pretty=False)
        partial.replace(path)
    return str(path)


@adapter("tokenizers")
def load(files: Files) -> Operations:
    if IN_HOST:
        tokenizer = tokenizers.Tokenizer.from_file(_cached_conversion(files))
    else:
        tokenizer = tokenizers.Tokenizer.from_str(
            _convert(files.rank_file, files.pattern, files.markers).to_str()
        )
    return operations_of(tokenizer, files)
