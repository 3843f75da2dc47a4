"""Reads and writes `tokenizer.json`, the format of Hugging Face's tokenizers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokfuzz.model.finding import Mutation
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.base import TEKKEN_KEY, Format, PathsByName, is_json
from tokfuzz.tokenizer.formats.configs import Configs
from tokfuzz.tokenizer.formats.document import Document, write_json
from tokfuzz.tokenizer.formats.families import GPT2_PATTERN
from tokfuzz.tokenizer.tokens import missing_bytes, write_table
from tokfuzz.user_files import read_text

JSON_FILE = "tokenizer.json"
CONVERTED_JSON = "converted/tokenizer.json"
"""Where a snapshot keeps the tokenizer.json that tokfuzz made from another format."""


def _recognizes(path: Path, head: bytes) -> bool:
    return is_json(path, head) and TEKKEN_KEY not in read_text(path)


def _read(draft: Tokenizer, files: PathsByName, _: Configs) -> Tokenizer:
    return finish_json(*read_own_json(draft, files[JSON_FILE]))


FORMAT = Format((JSON_FILE,), _read, _recognizes)


def read_own_json(draft: Tokenizer, path: Path) -> tuple[Tokenizer, Document]:
    """Read the model's own tokenizer.json, and take its padding block out of the snapshot's copy.

    Truncation and padding blocks are left over from whoever last saved the file, and the reference ignores them.
    A backend that truncates differs only on long texts, which makes an ordinary finding. A backend that pads
    would differ on every text, which would hide its other bugs, so padding is tested on a variant instead.
    """
    document = doc.read_document(path)
    if padding := _padding_as_mutation(document):
        document["padding"] = None
        write_json(draft.folder / JSON_FILE, document)
    draft = replace(draft, json_file=JSON_FILE, max_length=_max_length_of(document), own_padding=padding)
    return draft, document


def _max_length_of(document: Document) -> int | None:
    block = document.get("truncation")
    length = block.get("max_length") if isinstance(block, dict) else None
    return length if type(length) is int else None


def _padding_as_mutation(document: Document) -> Mutation | None:
    """The mutation that restores the padding block, or None if the block would not pad a text encoded alone."""
    block = document.get("padding")
    if not isinstance(block, dict):
        return None
    strategy = block.get("strategy")
    fixed = isinstance(strategy, dict)
    length = strategy.get("Fixed") if isinstance(strategy, dict) else block.get("pad_to_multiple_of")
    if type(length) is not int or length < 2:
        return None
    direction = "Left" if block.get("direction") == "Left" else "Right"
    target = f"{length} tokens" if fixed else f"a multiple of {length}"
    arguments = {"length": length, "fixed": fixed, "direction": direction}
    return Mutation("padding", arguments, f"the file's own padding block (to {target}, {direction.lower()})")


def finish_json(draft: Tokenizer, document: Document) -> Tokenizer:
    """Complete the draft from the document, and write the snapshot's table of tokens."""
    tokens, markers = doc.tokens_of(document), doc.markers_of(document)
    by_bytes = doc.is_byte_level(document) or document["model"].get("byte_fallback")
    missing = missing_bytes(tokens.values()) if by_bytes else b""
    return replace(
        draft,
        format="json",
        size=write_table(draft.folder, tokens, markers, missing),
        markers=markers,
        pattern=doc.pattern_of(document),
        lossless=doc.keeps_text(document) and not missing,
    )


def byte_level_document(
    vocab: dict[str, int], merges: list[str], pattern: str, markers: Sequence[Marker]
) -> Document:
    markers = sorted(markers, key=lambda marker: marker.id)
    outside = [marker for marker in markers if marker.text not in vocab]
    if [marker.id for marker in outside] != list(range(len(vocab), len(vocab) + len(outside))):
        # tokenizers ignores the id of an added token that is not in the vocabulary, and gives it the next free id.
        # Putting the markers into the vocabulary preserves their ids.
        vocab = dict(sorted((vocab | {m.text: m.id for m in outside}).items(), key=lambda item: item[1]))
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [doc.added_token(marker) for marker in markers],
        "normalizer": None,
        "pre_tokenizer": byte_level | {"use_regex": True}
        if pattern == GPT2_PATTERN
        else {"type": "Sequence", "pretokenizers": [split_step(pattern), dict(byte_level)]},
        "post_processor": dict(byte_level),
        "decoder": dict(byte_level),
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": False,
            "vocab": vocab,
            "merges": merges,
        },
    }


def split_step(pattern: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def write_document(folder: Path, document: Document, tokenizer: Tokenizer) -> Path:
    """Write `tokenizer.json`, and a config that makes transformers use that file unchanged."""
    added = {token["content"]: token for token in doc.added_tokens(document)}
    named = tokenizer.named_tokens or {}
    config: dict[str, Any] = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        # Name only special markers: transformers turns every named token into one, which would change the ids.
        **{role: text for role, text in named.items() if added.get(text, {}).get("special")},
        "added_tokens_decoder": {
            str(token["id"]): {key: value for key, value in token.items() if key != "id"}
            for token in added.values()
        },
    }
    if tokenizer.chat_template is not None:
        config["chat_template"] = tokenizer.chat_template
        if tokenizer.tool_use_template is not None:
            by_name = {"default": tokenizer.chat_template, "tool_use": tokenizer.tool_use_template}
            config["chat_template"] = [{"name": name, "template": text} for name, text in by_name.items()]
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "tokenizer_config.json", config, indent=2)
    write_json(folder / JSON_FILE, document)
    return folder / JSON_FILE
