"""A GGUF against the files that it was made from, and against another GGUF."""

import gguf_files
import pytest

from tokfuzz.tokenizer.diff.compare import compare
from tokfuzz.tokenizer.diff.reading import profile_of
from tokfuzz.tokenizer.formats.gguf_metadata import BOOL, STRING, Field
from tokfuzz.tokenizer.load import load_tokenizer


@pytest.fixture
def as_gguf(builtin, tmp_path):
    def write(pre, changes=None):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.gguf"
        gguf_files.write_fields(path, gguf_files.fields_of(builtin, pre) | (changes or {}))
        return profile_of(load_tokenizer(str(path)))

    return write


def titles(a, b):
    return [difference.title for difference in compare(a, b).differences]


def test_only_the_flags_that_the_converter_sets_differ_from_the_original(builtin, as_gguf):
    differences = compare(profile_of(builtin), as_gguf("llama-bpe")).differences
    plain = [m.text for m in builtin.markers if not m.special and m.text.startswith("<|")]
    assert [item.name.strip('"') for one in differences for item in one.items] == plain


def test_a_wrong_pre_is_named(builtin, as_gguf):
    title = 'pre-tokenizer: Split.pattern differs (B has tokenizer.ggml.pre "qwen2")'
    assert title in titles(profile_of(builtin), as_gguf("qwen2"))


def test_an_unknown_pre_is_not_compared_with_another_format(builtin, as_gguf):
    result = compare(profile_of(builtin), as_gguf("falcon"))
    assert "pre_tokenizer" not in [difference.part for difference in result.differences]
    assert any('"falcon"' in note for note in result.not_compared)
    (title,) = titles(as_gguf("falcon"), as_gguf("llama-bpe"))
    assert title.startswith('pre-tokenizer: A has tokenizer.ggml.pre "falcon"')


@pytest.mark.parametrize(
    ("key", "field", "title"),
    [
        ("tokenizer.ggml.add_bos_token", Field(BOOL, True), "post-processor: only B has Template"),
        ("tokenizer.ggml.new_setting", Field(BOOL, True), "settings: new_setting differs"),
        ("tokenizer.chat_template.rag", Field(STRING, "x"), "chat template: only B has the template rag"),
    ],
)
def test_a_changed_key_is_named_alone(as_gguf, key, field, title):
    assert titles(as_gguf("llama-bpe"), as_gguf("llama3", {key: field})) == [title]
