import os
import struct

import gguf_files
import pytest

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.formats import gguf
from tokfuzz.tokenizer.formats.gguf_metadata import INT32, STRING, UINT32, Field, header_bytes, read_fields
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.shrink.gguf_subset import subset_for
from tokfuzz.tokenizer.tokens import token_bytes


@pytest.fixture(autouse=True)
def own_cache(builtin, smollm2, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path_factory.getbasetemp() / "gguf-cache"))


@pytest.fixture
def fields(builtin):
    return gguf_files.fields_of(builtin, "gpt-2")


def test_a_gguf_holds_what_its_original_does(smollm2, tmp_path):
    loaded = load_tokenizer(str(gguf_files.write_gguf(tmp_path / "m.gguf", smollm2, "smollm", weights=True)))
    assert (loaded.format, loaded.size, loaded.markers) == ("gguf", smollm2.size, smollm2.markers)
    assert (loaded.chat_template, loaded.named_tokens) == (smollm2.chat_template, smollm2.named_tokens)
    assert token_bytes(loaded) == token_bytes(smollm2)
    assert gguf.metadata_of(loaded)[gguf.PRE] == "smollm"


def test_sentencepiece_tokens_are_read_by_their_types(tmp_path):
    tokens = ["<unk>", "<s>", "<0x0A>", "▁a", "<tool>", "[PAD5]"]
    fields = {gguf.MODEL: Field(STRING, "llama"), gguf.TOKENS: Field(STRING, tokens)}
    fields[gguf.TYPES] = Field(INT32, [2, 3, 6, 1, 4, 5])
    loaded = load_tokenizer(str(gguf_files.write_fields(tmp_path / "m.gguf", fields)))
    assert token_bytes(loaded) == (b"<unk>", b"<s>", b"\n", b" a", b"<tool>", b"")
    assert [(m.id, m.special) for m in loaded.markers] == [(0, True), (1, True), (4, False)]
    assert not loaded.lossless


def test_weights_and_files_beside_it_are_neither_hashed_nor_copied(fields, tmp_path):
    small = load_tokenizer(str(gguf_files.write_fields(tmp_path / "small.gguf", fields)))
    (tmp_path / "tokenizer_config.json").write_text('{"chat_template": "other"}')
    path = gguf_files.write_fields(tmp_path / "LARGE.GGUF", fields, {"output.weight": (100_000, 100_000)})
    large = load_tokenizer(str(path))
    assert path.stat().st_size > 40e9
    assert (large.ref.digest, large.chat_template) == (small.ref.digest, small.chat_template)
    assert sum(file.stat().st_size for file in large.folder.iterdir()) < 1e6


def test_a_gguf_is_known_without_its_suffix(fields, tmp_path):
    assert load_tokenizer(str(gguf_files.write_fields(tmp_path / "sha256-1f2e", fields))).format == "gguf"


def test_any_part_of_a_split_model_leads_to_the_first(fields, tmp_path):
    first, second = (tmp_path / f"m-0000{n}-of-00002.gguf" for n in (1, 2))
    gguf_files.write_fields(second, {"split.no": Field(2, 1), "split.count": Field(2, 2)})
    with pytest.raises(TokfuzzError, match=r"tokenizer is in m-00001-of-00002\.gguf"):
        load_tokenizer(str(second))
    gguf_files.write_fields(first, fields | {"split.no": Field(2, 0), "split.count": Field(2, 2)})
    (tmp_path / "mmproj-m.gguf").touch()
    loaded = [load_tokenizer(str(path)) for path in (first, second, tmp_path)]
    assert len({one.ref.digest for one in loaded}) == 1
    assert "split.count" not in gguf.metadata_of(loaded[0])
    with pytest.raises(TokfuzzError, match="later part of a split model"):
        load_tokenizer(str(second.rename(tmp_path / "renamed.gguf")))
    with pytest.raises(TokfuzzError, match="name the file to test"):
        load_tokenizer(str(tmp_path))


def test_a_gguf_does_not_change_the_tokenizer_of_a_models_folder(builtin, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes((builtin.folder / builtin.json_file).read_bytes())
    before = load_tokenizer(str(tmp_path)).ref.digest
    gguf_files.write_gguf(tmp_path / "m.gguf", builtin, "gpt-2")
    assert load_tokenizer(str(tmp_path)).ref.digest == before


_ONE_KEY = b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1) + b"k"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a GGUF file: it is empty"),
        (b"<!DOCTYPE html>\x1b[2J", "not a GGUF file: it starts with b'<!DOCTYPE"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"GGUF" + struct.pack("<III", 1, 0, 0), "has version 1"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "more than 65,536 keys or tensors"),
        (_ONE_KEY + struct.pack("<IIQ", 9, 8, 2**60), "cut off or damaged"),
        (_ONE_KEY + struct.pack("<IIQ", 9, 9, 1), "unknown type 9"),
        (header_bytes({}), "holds no tokenizer"),
        (header_bytes({gguf.TOKENS: Field(UINT32, [1])}), "tokens has the wrong type"),
        (header_bytes({gguf.TOKENS: Field(STRING, ["a"]), gguf.TYPES: Field(INT32, [])}), "is shorter than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message(contents, message, tmp_path):
    (tmp_path / "m.gguf").write_bytes(contents)
    with pytest.raises(TokfuzzError, match=message):
        load_tokenizer(str(tmp_path / "m.gguf"))


def test_a_file_that_is_cut_anywhere_before_its_last_tensor_says_so(tmp_path):
    fields = {gguf.TOKENS: Field(STRING, ["a", "bc"]), gguf.TYPES: Field(INT32, [1, 1])}
    path = gguf_files.write_fields(tmp_path / "m.gguf", fields, {"first": (32,), "last": (512,)})
    assert read_fields(path) == fields
    for size in range(path.stat().st_size - 4 * 512, 3, -1):
        os.truncate(path, size)
        with pytest.raises(TokfuzzError, match="is cut off"):
            read_fields(path)


def test_a_subset_keeps_what_its_texts_can_use_and_the_named_tokens(smollm2):
    whole = gguf_files.fields_of(smollm2, "smollm")
    small, original_ids = subset_for(whole, [" hello<|im_start|>"])
    tokens = small[gguf.TOKENS].value
    assert tokens == [whole[gguf.TOKENS].value[i] for i in original_ids]
    assert {"Ġhello", "ell", "z", "<|im_start|>"} <= set(tokens) and "Ġworld" not in tokens
    assert "e l" in small[gguf.MERGES].value and "o r" not in small[gguf.MERGES].value
    assert tokens[small[gguf.ROLE_KEYS["eos_token"]].value] == "<|im_end|>"


def test_the_pattern_of_the_rank_file_that_it_is_compared_with_is_no_error(fields, tmp_path):
    assert (
        load_tokenizer(str(gguf_files.write_fields(tmp_path / "m.gguf", fields)), pattern=".").pattern is None
    )
