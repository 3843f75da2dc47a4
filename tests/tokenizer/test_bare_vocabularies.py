"""`vocab.txt`, and `vocab.json` with `merges.txt`, must mean what the model's own tokenizer.json means."""

import json
import subprocess
import sys

import pytest
from tokenizers import Tokenizer

from tokfuzz.backends.ecosystems.repro import Example
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.verdict import Verdict
from tokfuzz.output.repro import harness, tokenizer_code
from tokfuzz.tokenizer.formats.document import document_of
from tokfuzz.tokenizer.load import load_tokenizer

WORDS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n\na\n##b\n"


def without_json(model, folder, save=lambda data: data):
    for name in model.ref.hashes.keys() - {"tokenizer.json"}:
        (folder / name).write_bytes(save((model.folder / name).read_bytes()))
    return load_tokenizer(str(folder))


def as_on_windows(data):
    return b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")


def test_a_word_list_from_windows_equals_the_models_json(bert, tmp_path):
    ours, theirs = document_of(without_json(bert, tmp_path, as_on_windows)), document_of(bert)
    assert ours == theirs | {"model": theirs["model"] | {"type": "WordPiece"}}


@pytest.mark.integration
@pytest.mark.parametrize(
    "name",
    ["FacebookAI/roberta-base", "google-bert/bert-base-cased", "sentence-transformers/all-mpnet-base-v2"],
)
def test_a_class_adds_its_markers_and_the_tokens_around_a_text(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    model = load_tokenizer(name)
    ours, theirs = (
        Tokenizer.from_file(str(one.folder / one.json_file))
        for one in (without_json(model, tmp_path, as_on_windows), model)
    )
    texts = ("Héllo <mask> [MASK] <s>", " wörld </s>")
    assert ours.encode(*texts).ids == theirs.encode(*texts).ids
    assert ours.encode(*texts).type_ids == theirs.encode(*texts).type_ids
    assert ours.encode(texts[0]).offsets == theirs.encode(texts[0]).offsets


def test_a_word_list_is_read_by_any_name_and_a_blank_line_takes_an_id(tmp_path):
    (tmp_path / "mine.txt").write_text(WORDS)
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    document = document_of(load_tokenizer(str(tmp_path / "mine.txt")))
    assert (document["model"]["vocab"]["a"], document["normalizer"]["lowercase"]) == (5, False)


@pytest.mark.parametrize(
    ("words", "config", "message"),
    [
        ("a\nb\n", {}, r"lacks the token \[UNK\]"),
        ("[UNK]\nb\n", {}, r"lacks the token \[CLS\]"),
        (WORDS, {"tokenizer_class": "BertJapaneseTokenizer"}, "do not describe BERT's tokenizer"),
    ],
)
def test_another_kind_of_word_list_is_refused(tmp_path, words, config, message):
    (tmp_path / "vocab.txt").write_text(words)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(TokfuzzError, match=message):
        load_tokenizer(str(tmp_path))


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_a_repro_rebuilds_the_json_and_leaves_the_folder_to_other_backends(request, name, tmp_path):
    tokenizer = without_json(request.getfixturevalue(name), tmp_path, as_on_windows)
    example = Example(tokenizer, (), Verdict("agreed"), frozenset())
    source = [
        *harness.MODULES.values(),
        f"arguments = argparse.Namespace(tokenizer={str(tmp_path)!r})",
        tokenizer_code.outside_code(example, tokenizer, {"json_file", "folder"}),
        "print(json.dumps([str(folder), json.loads(Path(json_file).read_text())]))",
    ]
    printed = subprocess.check_output([sys.executable, "-"], input="\n".join(source), text=True)
    assert json.loads(printed) == [str(tmp_path), document_of(tokenizer)]
