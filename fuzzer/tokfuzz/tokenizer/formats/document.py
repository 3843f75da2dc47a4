"""Checks and inspects a document: the parsed contents of a `tokenizer.json`."""

import json
import re
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import MAX_ID, Marker, Tokenizer, make_marker
from tokfuzz.tokenizer.formats.byte_level import unspell
from tokfuzz.tokenizer.formats.configs import read_object
from tokfuzz.tokenizer.formats.families import GPT2_PATTERN

Document = dict[str, Any]

STRIPPING_FLAGS = ("lstrip", "rstrip", "single_word")
SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")


def read_document(path: Path) -> Document:
    """Read a user's file, and check the parts that tokfuzz itself relies on."""
    document = read_object(path)
    try:
        check_document(document)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TokfuzzError(f"{path} is not a well-formed tokenizer.json: {reason}") from error
    return document


def check_document(document: Document) -> None:
    if not isinstance(document["model"], dict) or not isinstance(document["model"]["vocab"], dict | list):
        raise ValueError("`model` must be an object with a `vocab`")
    vocab = vocab_of(document)
    if not vocab:
        raise ValueError("the vocabulary is empty")
    if not all(isinstance(t, str) and type(i) is int and 0 <= i < MAX_ID for t, i in vocab.items()):
        raise ValueError(f"each token needs a text and an id below {MAX_ID:,}")
    for number, merge in enumerate(merges_of(document), 1):
        if len(merge) != 2 or merge[0] not in vocab or merge[1] not in vocab:
            raise ValueError(f"merge {number} is not a pair of tokens from the vocabulary")
    markers_of(document)
    pattern_of(document)
    inserted_tokens(document)
    for stage in SEQUENCE_KEYS:
        step_types(document, stage)


def document_of(tokenizer: Tokenizer) -> Document:
    if tokenizer.json_file is None:
        raise TokfuzzError(f"{tokenizer.ref.name} has no tokenizer.json")
    document: Document = json.loads((tokenizer.folder / tokenizer.json_file).read_bytes())
    return document


def write_json(path: Path, data: Any, indent: int | None = None) -> None:
    text = json.dumps(data, ensure_ascii=False, indent=indent)
    # A lone surrogate can only stand inside a string, where its backslash form is a JSON escape.
    path.write_bytes(text.encode("utf-8", "backslashreplace"))


def model_type(document: Document) -> str:
    """Old files, such as GPT-2's, leave the type out."""
    model = document["model"]
    if "type" in model:
        return str(model["type"])
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "BPE" if "merges" in model else "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def vocab_of(document: Document) -> dict[str, int]:
    vocab = document["model"]["vocab"]
    return vocab if isinstance(vocab, dict) else {piece: i for i, (piece, _) in enumerate(vocab)}


def merges_of(document: Document) -> list[list[str]]:
    return [m.split(" ") if isinstance(m, str) else m for m in document["model"].get("merges") or ()]


def merged_token(document: Document, left: str, right: str) -> str:
    return left + right.removeprefix(document["model"].get("continuing_subword_prefix") or "")


def markers_of(document: Document) -> tuple[Marker, ...]:
    return tuple(make_marker(t["content"], t["id"], t.get("special")) for t in added_tokens(document))


def added_tokens(document: Document) -> list[dict[str, Any]]:
    return document.get("added_tokens") or []


def added_token(marker: Marker) -> dict[str, Any]:
    flags = dict.fromkeys((*STRIPPING_FLAGS, "normalized"), False)
    return {"id": marker.id, "content": marker.text, **flags, "special": marker.special}


def steps(document: Document, stage: str) -> list[dict[str, Any]]:
    """The steps of a stage such as `normalizer`, with sequences flattened. Changing a step changes the document."""
    step = document.get(stage)
    if not step:
        return []
    if step.get("type") != "Sequence":
        return [step]
    return [leaf for inner in step[SEQUENCE_KEYS[stage]] for leaf in steps({stage: inner}, stage)]


def sequence(stage: str, members: list[dict[str, Any]]) -> dict[str, Any] | None:
    if len(members) > 1:
        return {"type": "Sequence", SEQUENCE_KEYS[stage]: members}
    return members[0] if members else None


def step_types(document: Document, stage: str) -> list[str]:
    return [str(step.get("type")) for step in steps(document, stage)]


def inserted_tokens(document: Document) -> set[str]:
    """The tokens that the post-processor can put around a text."""
    tokens = set()
    for step in steps(document, "post_processor"):
        tokens |= {step[role][0] for role in ("cls", "sep") if role in step}
        tokens |= {token for entry in step.get("special_tokens", {}).values() for token in entry["tokens"]}
    return tokens


def is_byte_level(document: Document) -> bool:
    return any("ByteLevel" in step_types(document, stage) for stage in ("pre_tokenizer", "decoder"))


def pattern_of(document: Document) -> str | None:
    """The split pattern, if one regex does all the splitting."""
    found: list[str | None] = []
    for step in steps(document, "pre_tokenizer"):
        if step.get("type") != "ByteLevel":
            found.append(step["pattern"].get("Regex") if step.get("type") == "Split" else None)
        elif step.get("use_regex", True):
            found.append(GPT2_PATTERN)
    return found[0] if len(found) == 1 else None


def tokens_of(document: Document) -> dict[int, bytes]:
    """The bytes that each id of the model stands for."""
    model, vocab = document["model"], vocab_of(document)
    if is_byte_level(document):
        return {i: unspell(token) for token, i in vocab.items()}
    prefix, suffix = model.get("continuing_subword_prefix") or "", model.get("end_of_word_suffix") or ""
    fallback = bool(model.get("byte_fallback"))
    return {
        i: piece_bytes(token.removeprefix(prefix).removesuffix(suffix) or token, fallback)
        for token, i in vocab.items()
    }


def piece_bytes(piece: str, byte_fallback: bool) -> bytes:
    if byte_fallback and (match := BYTE_PIECE.fullmatch(piece)):
        return bytes.fromhex(match[1])
    return piece.replace("▁", " ").encode("utf-8", "replace")


def keeps_text(document: Document) -> bool:
    """Whether decoding a text's ids is sure to give the text back. Any doubtful setting makes this False."""
    model = document["model"]
    splits = steps(document, "pre_tokenizer")
    return (
        model_type(document) == "BPE"
        and step_types(document, "decoder") == ["ByteLevel"]
        and step_types(document, "pre_tokenizer").count("ByteLevel") == 1
        and all(step.get("type") in ("ByteLevel", "Split", "Digits") for step in splits)
        and not any(step.get("add_prefix_space") or step.get("behavior") == "Removed" for step in splits)
        and not (steps(document, "normalizer") or document.get("truncation") or document.get("padding"))
        and not (model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"))
        and not any(token.get(flag) for token in added_tokens(document) for flag in STRIPPING_FLAGS)
    )
