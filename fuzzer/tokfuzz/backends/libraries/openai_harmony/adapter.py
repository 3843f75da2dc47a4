"""OpenAI's harmony. It knows one vocabulary, which it would download, so it is pointed at a copy of ours."""

import base64
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openai_harmony

from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter

_O200K_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_RANK_COUNT = 199_998


def ranks_in(json_file: str) -> dict[bytes, int]:
    hidden = [*range(33), *range(127, 161), 173]
    alphabet = {chr(256 + hidden.index(byte) if byte in hidden else byte): byte for byte in range(256)}
    vocab = json.loads(Path(json_file).read_bytes())["model"]["vocab"]
    return {
        bytes(alphabet.get(c, 0) for c in token): rank for token, rank in vocab.items() if rank < _RANK_COUNT
    }


def as_rank_file(ranks: dict[bytes, int]) -> bytes:
    return b"".join(
        b"%s %d\n" % (base64.b64encode(token), ranks[token]) for token in sorted(ranks, key=ranks.__getitem__)
    )


def refuse_other_ranks(contents: bytes) -> None:
    if hashlib.sha256(contents).hexdigest() != _O200K_SHA256:
        raise NotImplementedError("it knows only o200k_harmony, the vocabulary of gpt-oss")


def load_from(contents: bytes) -> Any:
    with tempfile.TemporaryDirectory() as base:
        Path(base, "o200k_base.tiktoken").write_bytes(contents)
        # With this variable set, the library reads the folder and downloads nothing.
        os.environ["TIKTOKEN_ENCODINGS_BASE"] = base
        return openai_harmony.load_harmony_encoding("HarmonyGptOss")


@adapter("openai-harmony")
def load(files: Files) -> Operations:
    if not files.has_marker("<|channel|>"):
        raise NotImplementedError(
            "it knows only gpt-oss's vocabulary: o200k_base with --pattern o200k_harmony"
        )
    contents = as_rank_file(files.ranks if files.format == "ranks" else ranks_in(files.json_file))
    refuse_other_ranks(contents)
    tokenizer = load_from(contents)

    def encode(text: str) -> Any:
        if IN_HOST and "<|" not in text:
            return encode_ordinary(
                text
            )  # Allowing a thousand markers takes longer than encoding a short text.
        return tokenizer.encode(text, allowed_special="all")

    def encode_ordinary(text: str) -> Any:
        return tokenizer.encode(text, disallowed_special=())

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(files.without_special(ids) if skip_special_tokens else ids)

    def deltas_of(ids: list[int]) -> Iterator[str]:
        parser = openai_harmony.StreamableParser(tokenizer, openai_harmony.Role.ASSISTANT)
        for token in tokenizer.encode("<|channel|>final<|message|>", allowed_special="all") + ids:
            yield parser.process(token).last_content_delta or ""

    def decode_stream(ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        if max(ids, default=0) >= _RANK_COUNT:
            raise NotImplementedError("markers steer the stream's parser, and are not printed")
        return deltas_of(ids)

    return locals()
