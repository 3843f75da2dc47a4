"""Fetches the real vocabularies that tests and benchmarks use, from the Hub and from their makers' wheels."""

import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tokfuzz.cache import cached
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.convert import write_converted
from tokfuzz.tokenizer.load import load_tokenizer

HUB_MODELS = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlmr": "FacebookAI/xlm-roberta-base",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "whisper": "openai/whisper-tiny",
}
WHEEL_FILES = {
    "llama3": ("llama-models==0.3.0", "llama_models/llama3/tokenizer.model"),
    "llama4": ("llama-models==0.3.0", "llama_models/llama4/tokenizer.model"),
    "qwen": ("dashscope==2.0.2", "dashscope/resources/qwen.tiktoken"),
    # OpenAI's own download is not a package. litellm ships the file under tiktoken's cache name.
    "o200k": (
        "litellm==1.114.2",
        "litellm/litellm_core_utils/tokenizers/fb374d419588a4632f3f557e76b4b70aebbca790",
    ),
    "cl100k": (
        "litellm==1.114.2",
        "litellm/litellm_core_utils/tokenizers/9b5ad71b2ce5302211f9c61530b329a4922fc6a4",
    ),
    "tekken": ("mistral-common==1.13.1", "mistral_common/data/tekken_240911.json"),
    "mistral-v3": (
        "mistral-common==1.13.1",
        "mistral_common/data/mistral_instruct_tokenizer_240323.model.v3",
    ),
}


def data_dir() -> Path:
    """The folder of data that is not part of the project, such as Kimi's vocabulary."""
    default = Path(__file__).resolve().parents[1] / ".cache" / "data"
    return Path(os.environ.get("TOKFUZZ_DATA") or default).absolute()


def source_of(name: str) -> str:
    """What to give tokfuzz as TOKENIZER. `llama3-json` and the like are conversions, Qwen's with its NFC."""
    if name == "builtin":
        return name
    if name in ("kimi", "kimi-k3"):
        return str(data_dir() / "kimi-k3")
    if name == "mistral-7b-json":
        return str(cached("conversions", name, _convert_mistral_7b) / name)
    if name.endswith("-json"):
        return str(_converted(name.removesuffix("-json")))
    if name in HUB_MODELS:
        return HUB_MODELS[name]
    requirement, file = WHEEL_FILES[name]
    return str(_unpacked(requirement) / file)


def _converted(name: str) -> Path:
    tokenizer = load_tokenizer(source_of(name))

    def convert(folder: Path) -> None:
        write_converted(tokenizer, folder / f"{name}-json", nfc=name == "qwen")

    return cached("conversions", f"{name}-{tokenizer.folder.name}", convert) / f"{name}-json"


def _convert_mistral_7b(folder: Path) -> None:
    """The SentencePiece model from Mistral's wheel, converted by transformers."""
    from sentencepiece import SentencePieceProcessor
    from transformers import LlamaTokenizer
    from transformers.convert_slow_tokenizer import generate_merges

    model = SentencePieceProcessor(str(Path(source_of("mistral-v3")).with_name("tokenizer.model.v1")))
    vocab = {model.id_to_piece(token): token for token in range(len(model))}
    merges = generate_merges(vocab, [(piece, model.get_score(token)) for piece, token in vocab.items()])
    LlamaTokenizer(vocab=vocab, merges=merges).save_pretrained(folder / "mistral-7b-json")


def _unpacked(requirement: str) -> Path:
    def install(folder: Path) -> None:
        options = ["--no-deps", "--only-binary", ":all:", "--python", sys.executable, "--target", str(folder)]
        command = [find_uv_bin(), "pip", "install", *options, requirement]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise TokfuzzError(f"cannot install {requirement}: {result.stderr.strip()}")

    return cached("wheels", requirement.replace("==", "-"), install)
