"""Installs and runs SGLang, `transformers serve` and Ollama on loopback, each with SmolLM2."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from gguf_files import cached_gguf
from uv import find_uv_bin

from foreign_hosts import free_port
from tokfuzz.backends.ecosystems import conda
from tokfuzz.backends.uv import installer_environment
from tokfuzz.cache import cached

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
_QUIET = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
_START_SECONDS = 900
_TORCH = "torch==2.14.0 torchvision==0.29.2"
_SGLANG_NEEDS = (
    "aiohttp anthropic blake3 compressed-tensors datasets distro easydict einops fastapi gguf grpcio interegular "
    "IPython llguidance meteorjson mistral_common msgspec numba numpy nvidia-ml-py openai==2.8.0 "
    "openai-harmony==0.0.4 partial_json_parser pillow<13 prometheus-client protobuf psutil pybase64 pydantic "
    "python-dateutil python-multipart pyzmq regex requests scipy sentencepiece setproctitle soundfile tiktoken "
    "tokenizers==0.23.2 transformers==5.19.0 uvicorn uvloop watchfiles xgrammar==0.2.9 xxhash zstandard"
)
"""Those of SGLang's requirements that its HTTP server may import."""
CHATML_WITH_DEFAULT_SYSTEM = (
    '{{ if ne (index .Messages 0).Role "system" }}<|im_start|>system\n'
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n{{ end }}"
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
"""What SmolLM2's Jinja template does, as a Go template for Ollama."""


def sglang(tokenizer):
    venv = _installed("sglang-1.0.1", "--no-deps sglang==1.0.1", f"{_SGLANG_NEEDS} {_TORCH}")
    program, port = Path(__file__).with_name("sglang_without_engine.py"), free_port()
    command = [venv / "bin/python", program, "--model-path", tokenizer.folder, "--served-model-name", "m"]
    return _running([*command, *_address(port)], port, {"HF_HUB_OFFLINE": "1", "SGLANG_HOST_IP": "127.0.0.1"})


def transformers_serve():
    venv = _installed("transformers-5.27.1", f"transformers[serving]==5.27.1 pillow requests {_TORCH}")
    port = free_port()
    command = [venv / "bin/transformers", "serve", SMOLLM2, "--device", "cpu", "--dtype", "float32"]
    return _running([*command, *_address(port)], port, {"OMP_NUM_THREADS": "1"})


@contextmanager
def ollama():
    """Has one GGUF file twice: as `m` with the right template, and as `guessed` with the one that Ollama picks."""
    program, port = conda.install("ollama", "0.24.0", print) / "bin/ollama", free_port()
    plain = f"FROM {cached_gguf('smollm2', 'smollm', weights=True)}\nPARAMETER num_thread 1\n"
    with tempfile.TemporaryDirectory() as home:
        settings = {"HOME": home, "OLLAMA_MODELS": home, "OLLAMA_HOST": f"127.0.0.1:{port}"}
        with _running([program, "serve"], port, settings | {"OLLAMA_NO_CLOUD": "1"}) as url:
            for name, more in (("guessed", ""), ("m", f'TEMPLATE """{CHATML_WITH_DEFAULT_SYSTEM}"""\n')):
                Path(home, "Modelfile").write_text(plain + more)
                subprocess.run([program, "create", name], cwd=home, env=os.environ | settings, check=True)
            yield url


def _address(port):
    return ["--host", "127.0.0.1", "--port", str(port)]


def _installed(name, *steps):
    def install(folder):
        installs = (["pip", "install", "--python", folder, *step.split()] for step in steps)
        for arguments in (["venv", "--python", sys.executable, folder], *installs):
            subprocess.run(
                [find_uv_bin(), "-q", *arguments], check=True, env=os.environ | installer_environment()
            )

    return cached("servers", name, install)


@contextmanager
def _running(command, port, environment):
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _START_SECONDS
    with tempfile.TemporaryFile("a+") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | _QUIET | environment)
        try:
            while not _is_up(url):
                log.seek(0)
                assert server.poll() is None and time.monotonic() < deadline, log.read()[-2000:]
                time.sleep(0.2)
            yield url
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(server.pid).children(recursive=True):
                    child.kill()
            server.kill()
            server.wait()


def _is_up(url):
    try:
        return httpx.get(f"{url}/v1/models", trust_env=False).is_success
    except httpx.HTTPError:
        return False
