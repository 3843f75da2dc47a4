"""Real vocabularies, as fixtures. Each is a loaded `Tokenizer`."""

import shutil
import sys
from pathlib import Path

import pytest

from tokfuzz.tokenizer.load import load_tokenizer

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
import real_vocabularies


@pytest.fixture(scope="session")
def data_dir():
    folder = real_vocabularies.data_dir()
    if not folder.is_dir():
        pytest.skip("set TOKFUZZ_DATA to the folder that holds kimi-k3/")
    return folder


@pytest.fixture(scope="session")
def kimi(data_dir):
    return load_tokenizer(str(data_dir / "kimi-k3"))


@pytest.fixture(scope="session")
def xlmr_model(xlmr, tmp_path_factory):
    """XLM-R without its tokenizer.json."""
    folder = tmp_path_factory.mktemp("xlmr")
    for name in ("sentencepiece.bpe.model", "config.json"):
        shutil.copy(xlmr.folder / name, folder)
    return load_tokenizer(str(folder))


@pytest.fixture(scope="session")
def harmony():
    """The vocabulary of gpt-oss."""
    return load_tokenizer(real_vocabularies.source_of("o200k"), pattern="o200k_harmony")


def _fixture(name):
    @pytest.fixture(scope="session", name=name)
    def loaded():
        return load_tokenizer(real_vocabularies.source_of(name))

    return loaded


builtin = _fixture("builtin")
gpt2 = _fixture("gpt2")
smollm2 = _fixture("smollm2")
bert = _fixture("bert")
t5 = _fixture("t5")
xlmr = _fixture("xlmr")
minilm = _fixture("minilm")
whisper = _fixture("whisper")
llama3 = _fixture("llama3")
llama4 = _fixture("llama4")
qwen = _fixture("qwen")
tekken = _fixture("tekken")
o200k = _fixture("o200k")
