"""Writes a real byte-level vocabulary as a GGUF file, in the way that llama.cpp's converter does.

As a program: `gguf_files.py llama3 llama-bpe out.gguf [--weights]`.
"""

import argparse
from pathlib import Path

import real_vocabularies

from tokfuzz.cache import cached
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import gguf
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.document import document_of, inserted_tokens
from tokfuzz.tokenizer.formats.gguf_metadata import BOOL, INT32, STRING, UINT32, Field
from tokfuzz.tokenizer.formats.gguf_stub import ARCHITECTURE, one_layer, write_fields
from tokfuzz.tokenizer.load import load_tokenizer


def fields_of(tokenizer: Tokenizer, pre: str) -> dict[str, Field]:
    document = document_of(tokenizer)
    texts, types = [f"[PAD{i}]" for i in range(tokenizer.size)], [gguf.UNUSED] * tokenizer.size
    for text, number in document["model"]["vocab"].items():
        texts[number], types[number] = text, gguf.NORMAL
    for marker in tokenizer.markers:
        is_control = marker.special or (marker.text.startswith("<|") and marker.text.endswith("|>"))
        texts[marker.id], types[marker.id] = marker.text, spm.CONTROL if is_control else spm.USER_DEFINED
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in document["model"]["merges"]]
    named = tokenizer.named_tokens or {}
    fields = ARCHITECTURE | {
        gguf.MODEL: Field(STRING, "gpt2"),
        gguf.PRE: Field(STRING, pre),
        gguf.TOKENS: Field(STRING, texts),
        gguf.TYPES: Field(INT32, types),
        gguf.MERGES: Field(STRING, merges),
        "tokenizer.ggml.add_bos_token": Field(BOOL, named.get("bos_token") in inserted_tokens(document)),
    }
    fields |= {
        gguf.ROLE_KEYS[r]: Field(UINT32, texts.index(t)) for r, t in named.items() if r in gguf.ROLE_KEYS
    }
    if tokenizer.chat_template:
        fields[gguf.TEMPLATE] = Field(STRING, tokenizer.chat_template)
    return fields


def write_gguf(path: Path, tokenizer: Tokenizer, pre: str, *, weights: bool = False) -> Path:
    """With `weights`, the file has one layer of zeros, which llama-server needs."""
    return write_fields(path, fields_of(tokenizer, pre), one_layer(tokenizer.size) if weights else None)


def cached_gguf(vocabulary: str, pre: str, *, weights: bool = False) -> Path:
    """`vocabulary` is a name that `real_vocabularies` knows."""
    tokenizer, name = load_tokenizer(real_vocabularies.source_of(vocabulary)), f"{vocabulary}-as-{pre}.gguf"

    def write(folder: Path) -> None:
        write_gguf(folder / name, tokenizer, pre, weights=weights)

    return cached("gguf-files", f"{pre}-{weights:d}-{tokenizer.folder.name}", write) / name


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vocabulary", help="such as llama3, smollm2 or o200k")
    parser.add_argument("pre", help="the value of tokenizer.ggml.pre")
    parser.add_argument("out", type=Path)
    parser.add_argument("--weights", action="store_true", help="add one layer of zeros, for llama-server")
    given = parser.parse_args()
    source = load_tokenizer(real_vocabularies.source_of(given.vocabulary))
    write_gguf(given.out, source, given.pre, weights=given.weights)
