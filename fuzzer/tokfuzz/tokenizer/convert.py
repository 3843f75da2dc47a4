"""Writes out a tokenizer's conversion to `tokenizer.json`, for the `convert` command."""

from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.document import document_of
from tokfuzz.tokenizer.formats.ranks import ranks_to_document, read_ranks
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON, write_document


def write_converted(tokenizer: Tokenizer, out: Path, *, nfc: bool = False) -> Path:
    """Write our conversion into the folder `out`, and return the path of its `tokenizer.json`.

    `nfc` adds the normalizer that Qwen applies in code; the result then differs from the rank file.
    """
    if tokenizer.json_file == CONVERTED_JSON:
        document = document_of(tokenizer)
    elif tokenizer.rank_file and tokenizer.pattern:
        ranks = read_ranks(tokenizer.folder / tokenizer.rank_file)
        document = ranks_to_document(ranks, tokenizer.pattern, tokenizer.markers)
    else:
        raise TokfuzzError(
            f"{tokenizer.ref.name} has nothing to convert: "
            "that takes a rank file, a Tekken file, vocab.txt, or vocab.json with merges.txt"
        )
    source = Path(tokenizer.ref.source)
    beside_source = source.is_absolute() and out.resolve() == (source if source.is_dir() else source.parent)
    if beside_source and tokenizer.ref.hashes.keys() & {"tokenizer.json", "tokenizer_config.json"}:
        raise TokfuzzError(
            f"converting into {out} would overwrite the model's own files; name another folder"
        )
    if nfc:
        document["normalizer"] = {"type": "NFC"}
    try:
        return write_document(out, document, tokenizer)
    except OSError as error:
        raise TokfuzzError(f"cannot write to {out}: {error.strerror or error}") from error
