"""Differences in what transformers reads beside the vocabulary, on which the references agree."""

import json

import pytest
import transformers

from edited_files import CONFIG
from tokfuzz.tokenizer.diff.compare import compare
from tokfuzz.tokenizer.diff.other_files import compare_other_files
from tokfuzz.tokenizer.diff.reading import profile_of
from tokfuzz.tokenizer.load import load_tokenizer

TOKEN_MAP, ADDED = "special_tokens_map.json", "added_tokens.json"
LLAMA = {"tokenizer_class": "LlamaTokenizer"}
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}
PIECES = {
    "model": {"type": "BPE", "vocab": {"<unk>": 0, "</s>": 1, "▁": 2, "a": 3, "▁a": 4}, "merges": ["▁ a"]},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False},
    "added_tokens": [],
}


def saved(folder, files):
    folder.mkdir()
    for name, content in ({"tokenizer.json": PIECES} | files).items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def compared(*folders):
    a, b = (load_tokenizer(str(folder)) for folder in folders)
    result = compare(profile_of(a), profile_of(b))
    compare_other_files(a, b, result)
    return result


def eos(**flags):
    return {CONFIG: {"eos_token": "</s>"}, TOKEN_MAP: {"eos_token": {"content": "</s>", **flags}}}


def listing(*tokens):
    return {"extra_special_tokens": list(tokens)}


@pytest.mark.parametrize(
    ("a", "b", "key"),
    [
        ({CONFIG: LLAMA}, {CONFIG: LLAMA | {"add_prefix_space": False}}, "add_prefix_space"),
        ({CONFIG: LLAMA}, {CONFIG: LLAMA | {"padding_side": "right"}}, "padding_side"),
        ({ADDED: {"<x>": 5, "<y>": 6}}, {ADDED: {"<x>": 6, "<y>": 5}}, "added_tokens_decoder"),
        (eos(), eos(rstrip=True), "eos_token"),
        ({CONFIG: listing("<x>")}, {CONFIG: listing("<x>"), TOKEN_MAP: listing("<y>")}, "special_tokens"),
        ({CONFIG: listing("<x>", "<y>")}, {CONFIG: listing("<y>", "<x>")}, "special_tokens"),
    ],
)
def test_what_changes_the_ids_of_transformers_is_a_difference(tmp_path, a, b, key):
    folders = saved(tmp_path / "a", a), saved(tmp_path / "b", b)
    (difference,) = compared(*folders).differences
    assert key in difference.title

    def ids(folder):
        loaded = transformers.LlamaTokenizer.from_pretrained(folder, pad_token="<unk>")
        return loaded(["a <x> <y> </s> a", "a"], padding=True).input_ids

    assert ids(folders[0]) != ids(folders[1])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({CONFIG: LLAMA}, {CONFIG: LLAMA | {"add_prefix_space": True}}),
        ({CONFIG: GENERIC}, {CONFIG: GENERIC | {"add_prefix_space": False}}),
        ({ADDED: {"<x>": 5}}, {ADDED: {"<x>": 5}, CONFIG: {"model_max_length": 9, "eos_token": "</s>"}}),
        ({CONFIG: listing("a", "</s>")}, {CONFIG: listing("</s>", "a")}),
        ({"configuration_model.py": "layers = 1"}, {"configuration_model.py": "layers = 2"}),
        (
            {CONFIG: LLAMA, "vocab.json": '{"a": 0, "b": 1}', "merges.txt": "#version: 0.2\na b\n"},
            {CONFIG: LLAMA, "vocab.json": '{"b":1,"a":0}', "merges.txt": "a b"},
        ),
    ],
)
def test_what_changes_nothing_is_no_difference(tmp_path, a, b):
    assert not compared(saved(tmp_path / "a", a), saved(tmp_path / "b", b)).differences


def test_a_configuration_that_the_tokenizer_imports_is_compared(tmp_path):
    code = {"tokenization_model.py": "from .configuration_model import limit"}
    a, b = (saved(tmp_path / str(n), code | {"configuration_model.py": f"limit = {n}"}) for n in (1, 2))
    assert [difference.part for difference in compared(a, b).differences] == ["code"]


def test_a_copy_may_repeat_the_blocks_in_its_config(minilm, tmp_path):
    transformers.AutoTokenizer.from_pretrained(minilm.ref.source).save_pretrained(tmp_path)
    assert "stride" in json.loads((tmp_path / CONFIG).read_bytes())
    assert [difference.title for difference in compared(minilm.ref.source, tmp_path).differences] == []


def test_a_gguf_beside_the_vocabulary_is_listed_as_not_compared(tmp_path):
    result = compared(saved(tmp_path / "a", {}), saved(tmp_path / "b", {"model.gguf": "GGUF"}))
    assert ["model.gguf" in note for note in result.not_compared] == [True]
