"""Converts ranks to a `tokenizer.json` that gives the same ids as tiktoken."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats.byte_level import spell
from tokfuzz.tokenizer.formats.document import Document, added_token, added_tokens, document_of, write_json
from tokfuzz.tokenizer.formats.families import GPT2_PATTERN
from tokfuzz.tokenizer.formats.patterns import covers_all_text, for_oniguruma
from tokfuzz.tokenizer.formats.ranks import read_ranks

CONVERTED_JSON = "converted/tokenizer.json"


def ranks_to_document(
    ranks: Mapping[bytes, int], pattern: str, markers: Sequence[Marker], *, drops_text: bool = False
) -> Document:
    """tiktoken joins any two neighbours that make a token, so every such pair is a merge.

    It also looks a whole piece up before merging, which is what `ignore_merges` does. `drops_text` says that
    the pattern leaves some text unmatched.
    """
    vocab = {spell(token): rank for token, rank in sorted(ranks.items(), key=lambda item: item[1])}
    merges = [
        f"{token[:cut]} {token[cut:]}"
        for token in vocab
        for cut in range(1, len(token))
        if token[:cut] in vocab and token[cut:] in vocab
    ]
    document = byte_level_document(vocab, merges, for_oniguruma(pattern), markers)
    document["model"]["ignore_merges"] = True
    if drops_text and "pretokenizers" in document["pre_tokenizer"]:
        document["pre_tokenizer"]["pretokenizers"][0].update(behavior="Removed", invert=True)
    return document


def byte_level_document(
    vocab: dict[str, int], merges: list[str], pattern: str, markers: Sequence[Marker]
) -> Document:
    markers = sorted(markers, key=lambda marker: marker.id)
    outside = [marker for marker in markers if marker.text not in vocab]
    if [marker.id for marker in outside] != list(range(len(vocab), len(vocab) + len(outside))):
        # tokenizers renumbers an added token that the model lacks, whatever id the file gives it.
        vocab = dict(sorted((vocab | {m.text: m.id for m in outside}).items(), key=lambda item: item[1]))
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [added_token(marker) for marker in markers],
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


def write_document(
    folder: Path, document: Document, named_tokens: Mapping[str, str] | None, chat_template: str | None
) -> Path:
    """Write `tokenizer.json`, and a config that makes transformers take it as it is."""
    added = {token["content"]: token for token in added_tokens(document)}
    config: dict[str, Any] = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        # transformers would add a named token that is not a marker, and flag one that is not special.
        **{role: text for role, text in (named_tokens or {}).items() if added.get(text, {}).get("special")},
        "added_tokens_decoder": {
            str(token["id"]): {key: value for key, value in token.items() if key != "id"}
            for token in added.values()
        },
    }
    if chat_template is not None:
        config["chat_template"] = chat_template
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "tokenizer_config.json", config, indent=2)
    write_json(folder / "tokenizer.json", document)
    return folder / "tokenizer.json"


def write_converted(tokenizer: Tokenizer, out: Path, *, nfc: bool = False) -> Path:
    """Write our conversion into the folder `out`, and return the path of its `tokenizer.json`.

    `nfc` adds the normalizer that Qwen applies in code; the result then differs from the rank file.
    """
    if tokenizer.json_file == CONVERTED_JSON:
        document = document_of(tokenizer)
    elif tokenizer.rank_file and tokenizer.pattern:
        ranks = read_ranks(tokenizer.folder / tokenizer.rank_file)
        drops_text = not covers_all_text(tokenizer.pattern)
        document = ranks_to_document(ranks, tokenizer.pattern, tokenizer.markers, drops_text=drops_text)
    else:
        raise TokfuzzError(
            f"{tokenizer.ref.name} has nothing to convert: "
            "that takes a rank file, a Tekken file, or vocab.json with merges.txt"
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
        return write_document(out, document, tokenizer.named_tokens, tokenizer.chat_template)
    except OSError as error:
        raise TokfuzzError(f"cannot write to {out}: {error.strerror or error}") from error
