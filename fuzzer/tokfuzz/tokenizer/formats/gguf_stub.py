"""Writes a GGUF file with a real tokenizer and a tiny model of zeros, for programs that insist on a model."""

import math
import struct
from collections.abc import Mapping
from pathlib import Path

from tokfuzz.tokenizer.formats.gguf import TOKENS
from tokfuzz.tokenizer.formats.gguf_metadata import FLOAT32, STRING, UINT32, Field, header_bytes, read_fields

_WIDTH = 32
_ALIGNMENT = 32
ARCHITECTURE = {
    "general.architecture": Field(STRING, "llama"),
    "llama.context_length": Field(UINT32, 4096),
    "llama.embedding_length": Field(UINT32, _WIDTH),
    "llama.feed_forward_length": Field(UINT32, _WIDTH),
    "llama.block_count": Field(UINT32, 1),
    "llama.attention.head_count": Field(UINT32, 1),
    "llama.attention.layer_norm_rms_epsilon": Field(FLOAT32, 1e-5),
}


def one_layer(size: int) -> dict[str, tuple[int, ...]]:
    """The shapes of the fewest tensors with which llama-server starts."""
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes: dict[str, tuple[int, ...]] = {"token_embd.weight": (_WIDTH, size)}
    shapes |= {f"{name}.weight": (_WIDTH,) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    return shapes | {f"blk.0.{name}.weight": (_WIDTH, _WIDTH) for name in square}


def write_fields(
    path: Path, fields: Mapping[str, Field], tensors: Mapping[str, tuple[int, ...]] | None = None
) -> Path:
    """The tensors are zeros of 32 bits. They are a hole in the file, and so take no room on the disk."""
    chunks, offset = [header_bytes(fields, len(tensors or ()))], 0
    for name, shape in (tensors or {}).items():
        layout = f"<Q{len(name)}sI{len(shape)}QIQ"
        chunks.append(struct.pack(layout, len(name), name.encode(), len(shape), *shape, 0, offset))
        offset += 4 * math.prod(shape)
    with path.open("wb") as file:
        length = file.write(b"".join(chunks))
        file.truncate(length + -length % _ALIGNMENT + offset)
    return path


def write_stub(source: Path, path: Path) -> None:
    """Keeps the model's name too, by which llama.cpp changes how some markers are read."""
    fields = read_fields(source)
    kept = {
        key: field for key, field in fields.items() if key.startswith("tokenizer.") or key == "general.name"
    }
    write_fields(path, ARCHITECTURE | kept, one_layer(len(fields[TOKENS].value)))
