"""smg from PyPI and llama-server from conda-forge, on loopback."""

import json
import math
import shutil
import struct
import subprocess

import pytest
from smg_server import free_port, serving, smg_server

from foreign_hosts import ask, assert_agrees, host
from tokfuzz.cache import cached

CACHES = ("--tokenizer-cache-enable-l0", "--tokenizer-cache-enable-l1")


@pytest.mark.integration
@pytest.mark.parametrize(("version", "flags"), [("1.9.0", ()), ("1.13.0", ()), ("1.13.0", CACHES)])
def test_smg_shows_its_bugs_in_the_old_release_only(version, flags, kimi, data_dir):
    with (
        smg_server(version, data_dir / "kimi-k3", *flags) as url,
        host(f"smg:{url}", kimi) as smg,
        host("kimi", kimi) as model,
    ):
        fixed = version != "1.9.0"
        assert ask(smg, "encode", "a<|open|>b é") == ask(model, "encode", "a<|open|>b é")
        skipped = ask(smg, "decode", [64, 163585, 163587, 65], skip_special_tokens=True)
        assert skipped == ("a<|open|>b" if fixed else "a[EOS]<|open|>b")
        assert (ask(smg, "encode", " " * 25001) == ask(model, "encode", " " * 25001)) == fixed


@pytest.mark.heavy
def test_llama_server_agrees_on_everyday_calls(smollm2, tmp_path):
    write_gguf(tmp_path / "tiny.gguf", smollm2)
    port = free_port()
    command = [llama_server(), "-m", str(tmp_path / "tiny.gguf"), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--jinja", "--no-warmup", "--threads", "1"]
    chat = [{"role": "user", "content": "Hi"}]
    with (
        serving(command, f"http://127.0.0.1:{port}", "/tokenize", {"content": "a"}) as url,
        host(f"llamacpp:{url}", smollm2) as running,
        host("transformers", smollm2) as model,
    ):
        assert running.version
        assert isinstance(ask(running, "chat", chat), bytes)
        assert ask(running, "chat", chat) == ask(model, "chat", chat)
        assert_agrees(running, "tokenizers", smollm2)


def llama_server():
    def install(folder):
        command = [
            "micromamba",
            "create",
            "-qy",
            "-p",
            folder / "env",
            "-c",
            "conda-forge",
            "llama.cpp=*=cpu*",
        ]
        subprocess.run(command, check=True)

    return shutil.which("llama-server") or str(
        cached("servers", "llama.cpp", install) / "env/bin/llama-server"
    )


def write_gguf(path, tokenizer, width=32):
    """One layer of zero weights around SmolLM2's vocabulary."""
    model = json.loads((tokenizer.folder / tokenizer.json_file).read_bytes())["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    markers = {marker.id for marker in tokenizer.markers}
    sizes = {"context_length": 256, "block_count": 1, "attention.head_count": 1}
    sizes |= {"embedding_length": width, "feed_forward_length": width}
    vocabulary = {
        "model": "gpt2",
        "pre": "smollm",
        "tokens": tokens,
        "token_type": [3 if index in markers else 1 for index in range(len(tokens))],
        "merges": [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]],
        "bos_token_id": 1,
        "eos_token_id": 2,
        "add_bos_token": False,
    }
    fields = {
        "general.architecture": "llama",
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.chat_template": tokenizer.chat_template,
        **{f"llama.{key}": value for key, value in sizes.items()},
        **{f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()},
    }
    squares = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_down", "ffn_up"]
    tensors = {"token_embd": (width, len(tokens)), **{f"blk.0.{name}": (width, width) for name in squares}}
    tensors |= dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], (width,))
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(fields))
    for key, value in fields.items():
        head += gguf_value(key) + struct.pack("<I", GGUF_TYPES[type(value)]) + gguf_value(value)
    offset = 0
    for name, shape in tensors.items():
        head += gguf_value(f"{name}.weight") + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, 0, offset
        )
        offset += 4 * math.prod(shape)
    path.write_bytes(head + bytes(-len(head) % 32 + offset))


GGUF_TYPES = {int: 4, float: 6, bool: 7, str: 8, list: 9}


def gguf_value(value):
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):  # of strings, or of signed integers
        kind = 8 if isinstance(value[0], str) else 5
        return struct.pack("<IQ", kind, len(value)) + b"".join(map(gguf_value, value))
    return struct.pack({int: "<I", float: "<f", bool: "?"}[type(value)], value)
