"""The newest release of every implementation on every family of tokenizer: one campaign for each family.

Each campaign keeps its folder and its JSON summary under --out. The findings are printed to be read.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from gguf_files import cached_gguf
from real_vocabularies import source_of

RANK_READERS = (
    "riptoken",
    "crate:riptoken",
    "crate:tiktoken-rs",
    "npm:tiktoken",
    "npm:js-tiktoken",
    "go:github.com/pkoukk/tiktoken-go",
    "maven:com.knuddels:jtokkit",
)
OPENAI_READERS = ("npm:gpt-tokenizer", "go:github.com/tiktoken-go/tokenizer")
JSON_READERS = (
    "tokenizers==1.0.0",
    "tokie",
    "kitoken",
    "splintr-rs",
    "iree-tokenizer",
    "openvino-tokenizers",
    "npm:@huggingface/tokenizers",
    "go:github.com/sugarme/tokenizer",
    "maven:ai.djl.huggingface:tokenizers",
)
BPE_READERS = ("fastokens", "gigatoken", "pytorch-tokenizers", "go:github.com/ollama/ollama")
FOLDER_READERS = ("transformers", "npm:@huggingface/transformers", "onnxruntime-extensions")
SERVERS = ("vllm:latest", "smg:latest")

LINE_UPS = {
    "kimi": (*RANK_READERS, *BPE_READERS, *SERVERS, "tokenizers==1.0.0", "tokie", "kitoken", "splintr-rs"),
    "smollm2": (*JSON_READERS, *BPE_READERS, *FOLDER_READERS, *SERVERS, "minijinja"),
    "mistral-7b-json": (*JSON_READERS, *BPE_READERS, *FOLDER_READERS),
    "o200k": (*RANK_READERS, *OPENAI_READERS, "fastokens", "gigatoken", "tokie", "splintr-rs"),
    "tekken": (*BPE_READERS, "tokenizers==1.0.0", "tokie", "kitoken", "splintr-rs"),
    "llama4": (*RANK_READERS, *BPE_READERS, "tokie", "kitoken", "splintr-rs", "iree-tokenizer"),
    "qwen-json": (*JSON_READERS, *BPE_READERS),
    "xlmr": (*JSON_READERS, *FOLDER_READERS, "sentencepiece"),
    "t5": (*JSON_READERS, *FOLDER_READERS, "sentencepiece"),
    "bert": (*JSON_READERS, "transformers", "npm:@huggingface/transformers"),
    "gpt2": (*JSON_READERS, *BPE_READERS, "transformers", "npm:@huggingface/transformers"),
    "llama3": (*RANK_READERS, *BPE_READERS, "tokie", "kitoken", "splintr-rs", "iree-tokenizer"),
    "cl100k": (*RANK_READERS, *OPENAI_READERS),
}
GGUF_PRE = {
    "kimi": "kimi-k2",
    "smollm2": "smollm",
    "o200k": "gpt-4o",
    "llama4": "llama4",
    "gpt2": "gpt-2",
    "llama3": "llama-bpe",
}
"""The name that llama.cpp has for each family's split pattern."""


def backends_of(family: str, *, variants: bool) -> list[str]:
    """A server or a GGUF cannot be given a variant."""
    if variants:
        return [spec for spec in LINE_UPS[family] if spec not in SERVERS]
    files = [str(cached_gguf(family, GGUF_PRE[family]))] if family in GGUF_PRE else []
    return [*LINE_UPS[family], *files]


def hunt(family: str, options: argparse.Namespace) -> None:
    backends = options.backend or backends_of(family, variants=options.variants)
    folder = options.out / (f"{family}-variants" if options.variants else family)
    folder.mkdir(parents=True, exist_ok=True)
    tokfuzz = [sys.executable, "-m", "tokfuzz"]
    command = [
        *(*tokfuzz, "run", source_of(family), f"--dir={folder}", "--json"),
        *(f"--backend={spec}" for spec in backends),
        *(["--mutate-tokenizer"] if options.variants else []),
        f"--time={options.seconds * len(backends)}s",
        f"--workers={options.workers}",
        f"--seed={options.seed}",
    ]
    with (folder / "summary.json").open("wb") as summary:
        status = subprocess.run(command, stdout=summary, check=False).returncode
    print(f"## {folder.name}: {len(backends)} backends, exit status {status}", flush=True)
    subprocess.run([*tokfuzz, "list", f"--dir={folder}"], check=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", required=True)
    add("--family", action="append", choices=LINE_UPS, help="by default all")
    add("--backend", action="append", metavar="SPEC", help="in place of each family's own line-up")
    add("--seconds", type=int, default=10, help="of search, for each backend of a campaign")
    add("--variants", action="store_true", help="run with --mutate-tokenizer")
    add("--workers", type=int, default=2)
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    for family in options.family or LINE_UPS:
        hunt(family, options)


if __name__ == "__main__":
    main()
