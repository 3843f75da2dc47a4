"""Reads the tokenizer in a GGUF file. Its snapshot holds the file's metadata as a GGUF without weights."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import MAX_ID, Tokenizer, distinct_markers, make_marker
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.base import Format, PathsByName
from tokfuzz.tokenizer.formats.byte_level import spell, unspell
from tokfuzz.tokenizer.formats.configs import Configs
from tokfuzz.tokenizer.formats.document import piece_bytes
from tokfuzz.tokenizer.formats.gguf_metadata import (
    INT32,
    MAGIC,
    STRING,
    Field,
    header_bytes,
    parts_of,
    read_fields,
)
from tokfuzz.tokenizer.tokens import missing_bytes, write_table

GGUF_FILE = "tokfuzz-vocabulary.gguf"
MODEL, PRE = "tokenizer.ggml.model", "tokenizer.ggml.pre"
TOKENS, TYPES, MERGES = "tokenizer.ggml.tokens", "tokenizer.ggml.token_type", "tokenizer.ggml.merges"
TEMPLATE, TOOL_USE_TEMPLATE = "tokenizer.chat_template", "tokenizer.chat_template.tool_use"
NORMAL, UNUSED = 1, 5
"""GGUF numbers the types of tokens as SentencePiece does."""
ROLE_KEYS = {
    "bos_token": "tokenizer.ggml.bos_token_id",
    "eos_token": "tokenizer.ggml.eos_token_id",
    "unk_token": "tokenizer.ggml.unknown_token_id",
    "sep_token": "tokenizer.ggml.seperator_token_id",  # The format spells it so.
    "pad_token": "tokenizer.ggml.padding_token_id",
    "mask_token": "tokenizer.ggml.mask_token_id",
}
_LIST_TYPES = {TOKENS: STRING, MERGES: STRING, TYPES: INT32}


def is_gguf_name(name: str) -> bool:
    return name.lower().endswith(".gguf")


def is_gguf(path: Path) -> bool:
    """Ollama keeps its GGUF files under their hashes, so the name alone does not tell."""
    with path.open("rb") as file:
        return is_gguf_name(path.name) or file.read(len(MAGIC)) == MAGIC


def first_part(path: Path) -> Path:
    """The file that holds the metadata. Of a split model that is the first part, and the others need not exist."""
    first = parts_of(path)[0]
    if not first.is_file():
        raise TokfuzzError(
            f"{path} is part of a split model, whose tokenizer is in {first.name}: that is missing"
        )
    return first


def models_in(folder: Path) -> list[Path]:
    """One file for each model in the folder. The `mmproj` file beside a vision model has no tokenizer."""
    found = (path for path in folder.iterdir() if is_gguf_name(path.name) and path.is_file())
    return sorted({first_part(path) for path in found if "mmproj" not in path.name.lower()})


def metadata_of(tokenizer: Tokenizer) -> dict[str, Any]:
    """A GGUF tokenizer's values by key, such as `tokenizer.ggml.pre`."""
    return {key: field.value for key, field in read_fields(tokenizer.folder / GGUF_FILE).items()}


def is_byte_level(metadata: dict[str, Any]) -> bool:
    """llama.cpp's `gpt2` is any BPE, and a few such vocabularies write a space as SentencePiece does."""
    return metadata.get(MODEL) == "gpt2" and spell(b" ") in metadata[TOKENS]


def _checked_fields(path: Path) -> dict[str, Field]:
    fields = read_fields(path)
    if TOKENS not in fields or not fields[TOKENS].value:
        later_part = "split.no" in fields and fields["split.no"].value
        why = "it is a later part of a split model; name the first" if later_part else f"it lacks {TOKENS}"
        raise TokfuzzError(f"the GGUF file {path} holds no tokenizer: {why}")
    for key, (kind, value) in fields.items():
        is_list = isinstance(value, list)
        if (key in _LIST_TYPES and not (is_list and kind == _LIST_TYPES[key])) or (
            key in (MODEL, PRE, TEMPLATE, TOOL_USE_TEMPLATE) and not isinstance(value, str)
        ):
            raise TokfuzzError(f"the GGUF file {path} is malformed: {key} has the wrong type")
    count = len(fields[TOKENS].value)
    if count > MAX_ID:
        raise TokfuzzError(f"the GGUF file {path} has more than the limit of {MAX_ID:,} tokens")
    if TYPES in fields and len(fields[TYPES].value) < count:
        raise TokfuzzError(f"the GGUF file {path} is malformed: {TYPES} is shorter than {TOKENS}")
    return fields


def check_file(path: Path) -> None:
    """Raises unless the file is a GGUF with a tokenizer."""
    if not path.is_file():
        raise TokfuzzError(f"there is no GGUF file at {path.absolute()}")
    try:
        _without_weights(first_part(path))
    except OSError as error:
        raise TokfuzzError(f"cannot read {path}: {error.strerror or error}") from error


def _without_weights(path: Path) -> bytes:
    status = path.stat()
    return _extracted(path, (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _extracted(path: Path, _state: tuple[int, ...]) -> bytes:
    """A file is checked, hashed and copied in turn, so the latest result is kept while the file stays as it is."""
    # With the `split` keys, llama.cpp would look for the other parts.
    return header_bytes(
        {k: field for k, field in _checked_fields(path).items() if not k.startswith("split.")}
    )


def _read(draft: Tokenizer, files: PathsByName, _: Configs) -> Tokenizer:
    metadata = metadata_of(draft)
    texts: list[str] = metadata[TOKENS]
    byte_level = is_byte_level(metadata)
    tokens, found = {}, []
    for number, (text, kind) in enumerate(
        zip(texts, metadata.get(TYPES) or [NORMAL] * len(texts), strict=False)
    ):
        if kind == UNUSED or not text:
            tokens[number] = b""
        elif kind in (spm.UNKNOWN, spm.CONTROL, spm.USER_DEFINED):
            found.append(make_marker(text, number, kind != spm.USER_DEFINED))
        else:
            tokens[number] = unspell(text) if byte_level else piece_bytes(text, kind == spm.BYTE)
    markers = distinct_markers(found)
    missing = missing_bytes(tokens.values()) if byte_level else b""
    normalizes = any(value for key, value in metadata.items() if key.startswith("tokenizer.ggml.normalizer."))
    roles = {role: metadata.get(key) for role, key in ROLE_KEYS.items()}
    return replace(
        draft,
        format="gguf",
        size=write_table(draft.folder, tokens, markers, missing),
        markers=markers,
        model_file=GGUF_FILE,
        chat_template=metadata.get(TEMPLATE),
        tool_use_template=metadata.get(TOOL_USE_TEMPLATE),
        named_tokens={role: texts[i] for role, i in roles.items() if type(i) is int and 0 <= i < len(texts)},
        lossless=byte_level and not missing and not normalizes,
    )


# A GGUF has no use for `--pattern`, but the rank file that it is compared with may need one.
FORMAT = Format((GGUF_FILE,), _read, takes_pattern=True, binary=True, extract=_without_weights)
