"""Runs vLLM's two frontends on loopback, with no GPU and no weights."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

import httpx
from uv import find_uv_bin

from foreign_hosts import free_port
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.backends.uv import installer_environment
from tokfuzz.cache import cached

RELEASE = "0.35.0"
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_HOST_IP": "127.0.0.1",
}
_GPU_ONLY = re.compile(r"torchcodec|pynv|flashinfer|apache-tvm|tilelang|nvidia|nvtx|fastsafe|instanttensor|quack"
    r"|tokenspeed|humming", re.I)  # fmt: skip
_START_SECONDS = 900

PARTS_TEMPLATE = (
    "{% if tools %}<|im_start|>tools\n{{ tools | tojson }}<|im_end|>{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{% if message.role == 'tool' %}{{ message.content }}{% else %}"
    "{% for part in message.content %}[{{ part.text }}]{% endfor %}{% endif %}"
    "{% for call in message.tool_calls or [] %}"
    "<call>{{ call.function.name }} {{ call.function.arguments | tojson }}</call>{% endfor %}"
    "<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
"""Loops over content without asking whether it is a string, as templates for images do."""


@contextmanager
def python_frontend(tokenizer):
    """It gets a copy of the model's files that holds the tokenizer's `chat_template`, which a test may replace."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(tokenizer.folder, folder, dirs_exist_ok=True)
        config = Path(folder, "tokenizer_config.json")
        config.write_text(
            json.dumps(json.loads(config.read_bytes()) | {"chat_template": tokenizer.chat_template})
        )
        with _running([_installed() / "bin/vllm", "launch", "render", folder]) as url:
            yield url


def rust_frontend(tokenizer):
    """For Kimi K3. The server takes tools only if it has that model's parsers."""
    program = resolve_backend(f"vllm:{RELEASE}").options["command"][0]
    flags = "--language-model-only --max-model-len 1024 --tool-call-parser kimi_k3 --reasoning-parser kimi_k3"
    return _running([program, "render", tokenizer.folder, *flags.split()])


def _installed():
    """vLLM with those of its requirements that need no GPU: 6.5 GB."""

    def install(folder):
        def uv(*arguments):
            subprocess.run(
                [find_uv_bin(), "-q", *arguments], check=True, env=os.environ | installer_environment()
            )

        uv("venv", "--python", sys.executable, folder)
        uv("pip", "install", "--python", folder, "--no-deps", f"vllm=={RELEASE}")
        (vllm,) = distributions(name="vllm", path=list(map(str, folder.glob("lib/*/site-packages"))))
        needed = [each for each in vllm.requires if "extra ==" not in each and not _GPU_ONLY.match(each)]
        uv("pip", "install", "--python", folder, *needed)

    return cached("servers", f"vllm-python-{RELEASE}", install)


@contextmanager
def _running(command):
    port = free_port()
    url, flags = f"http://127.0.0.1:{port}", ["--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile("a+") as log:
        server = subprocess.Popen(
            [*command, *flags, "--served-model-name", "m"],
            stdout=log,
            stderr=log,
            env=os.environ | _ENVIRONMENT,
        )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_up(url):
                log.seek(0)
                assert server.poll() is None and time.monotonic() < deadline, log.read()[-2000:]
                time.sleep(1)
            yield url
        finally:
            server.kill()
            server.wait()


def _is_up(url):
    try:
        return httpx.get(f"{url}/v1/models", trust_env=False, verify=False).is_success
    except httpx.HTTPError:
        return False
