"""Builds the tokenizers on which public reports are reproduced, from real vocabularies that can be fetched."""

import base64
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import real_vocabularies

from tokfuzz.backends.ecosystems.pypi.environments import python_with
from tokfuzz.cache import cached, silent
from tokfuzz.tokenizer.formats import gguf
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.byte_level import unspell
from tokfuzz.tokenizer.formats.document import BYTE_PIECE, document_of, read_document, write_json
from tokfuzz.tokenizer.formats.families import FAMILIES
from tokfuzz.tokenizer.formats.gguf_metadata import FLOAT32, INT32, STRING, Field
from tokfuzz.tokenizer.formats.gguf_stub import ARCHITECTURE, write_fields
from tokfuzz.tokenizer.load import load_tokenizer

_CONVERT = """
import sys
from tokenizers.processors import TemplateProcessing
from transformers import LlamaTokenizer
from transformers.convert_slow_tokenizer import convert_slow_tokenizer
slow = LlamaTokenizer(sys.argv[1] + "/tokenizer.model", legacy=True, add_prefix_space=True)
fast = convert_slow_tokenizer(slow)
fast.add_special_tokens(["<unk>"])
fast.post_processor = TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
fast.save(sys.argv[1] + "/tokenizer.json")
"""
_LLAMA_MARKERS = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}


def _mistral_v1(folder: Path) -> None:
    """Mistral 7B's SentencePiece model with transformers' conversion. It stands in for Llama's, of the same make."""
    model = Path(real_vocabularies.source_of("mistral-v3")).with_name("tokenizer.model.v1")
    shutil.copyfile(model, folder / "tokenizer.model")
    python = python_with(
        "transformers", "4.44.2", ["jinja2", "tiktoken", "sentencepiece", "protobuf"], silent
    )
    subprocess.run([python, "-c", _CONVERT, folder], check=True, capture_output=True)
    config = {"tokenizer_class": "LlamaTokenizer", "clean_up_tokenization_spaces": False, **_LLAMA_MARKERS}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def _normalized_markers(folder: Path) -> None:
    """The first conversions of Llama flagged their markers `normalized`."""
    shutil.copytree(source_of("mistral-v1"), folder, dirs_exist_ok=True)
    document = read_document(folder / "tokenizer.json")
    added = [token | {"normalized": True} for token in document["added_tokens"]]
    write_json(folder / "tokenizer.json", document | {"added_tokens": added})


def _gguf_without_scores(folder: Path) -> None:
    """What llama.cpp's converter writes for a model that has only a tokenizer.json: one score for all tokens."""
    vocab = read_document(Path(source_of("mistral-v1"), "tokenizer.json"))["model"]["vocab"]
    texts = sorted(vocab, key=vocab.get)
    types = [
        spm.CONTROL
        if text in _LLAMA_MARKERS.values()
        else spm.BYTE
        if BYTE_PIECE.fullmatch(text)
        else spm.NORMAL
        for text in texts
    ]
    fields = {
        gguf.MODEL: Field(STRING, "llama"),
        gguf.TOKENS: Field(STRING, texts),
        gguf.TYPES: Field(INT32, types),
        "tokenizer.ggml.scores": Field(FLOAT32, [-1000.0] * len(texts)),
    }
    write_fields(folder / "model.gguf", ARCHITECTURE | fields)


def _cl100k(folder: Path) -> None:
    """OpenAI's cl100k_base is the start of Llama 3's rank file."""
    lines = Path(real_vocabularies.source_of("llama3")).read_bytes().splitlines(keepends=True)
    (folder / "cl100k_base.tiktoken").write_bytes(b"".join(lines[: FAMILIES["cl100k_base"].rank_count]))


def _r50k(folder: Path) -> None:
    """GPT-2's vocabulary as a rank file, which is byte for byte OpenAI's r50k_base."""
    gpt2 = load_tokenizer(real_vocabularies.source_of("gpt2"))
    ranks = sorted((rank, text) for text, rank in document_of(gpt2)["model"]["vocab"].items())[:-1]
    lines = (f"{base64.b64encode(unspell(text)).decode()} {rank}\n" for rank, text in ranks)
    (folder / "r50k_base.tiktoken").write_text("".join(lines))


_BUILDERS: dict[str, Callable[[Path], None]] = {
    "mistral-v1": _mistral_v1,
    "mistral-v1-normalized": _normalized_markers,
    "mistral-v1-gguf": _gguf_without_scores,
    "cl100k": _cl100k,
    "r50k": _r50k,
}


def source_of(name: str) -> str:
    """What to give tokfuzz as TOKENIZER."""
    if name not in _BUILDERS:
        return real_vocabularies.source_of(name)

    def build(folder: Path) -> None:
        (folder / name).mkdir()
        _BUILDERS[name](folder / name)

    return str(cached("public-reports", name, build) / name)
