import json
import shutil
from random import Random

import pytest
import tiktoken
import tokenizers

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.builtin import builtin_folder
from tokfuzz.tokenizer.convert import write_converted
from tokfuzz.tokenizer.describe import describe
from tokfuzz.tokenizer.formats.families import CL100K_PATTERN, R50K_PATTERN
from tokfuzz.tokenizer.formats.ranks import read_ranks
from tokfuzz.tokenizer.load import load_tokenizer

UNITS = [" ", "\n", "\r\n", "\t", "a", "Ab", "'S", "12345", "中", "é", "😀", "/", "\x00", "\u3000"]


def differences(tokenizer):
    reference = tiktoken.Encoding(
        "test",
        pat_str=tokenizer.pattern,
        mergeable_ranks=read_ranks(tokenizer.folder / tokenizer.rank_file),
        special_tokens={marker.text: marker.id for marker in tokenizer.markers},
    )
    converted = tokenizers.Tokenizer.from_file(str(tokenizer.folder / tokenizer.json_file))
    random, vocabulary = Random(0), describe(tokenizer)
    pools = (UNITS, UNITS, vocabulary.tokens, vocabulary.tokens, vocabulary.markers)
    texts = [
        "".join(random.choice(random.choice(pools)) * random.choice((1, 1, 2, 7)) for _ in range(6))
        for _ in range(600)
    ]
    return [
        text for text in texts if converted.encode(text).ids != reference.encode(text, allowed_special="all")
    ]


@pytest.mark.parametrize("name", ["builtin", "kimi", "tekken"])
def test_conversion_gives_tiktokens_ids(name, request):
    assert differences(request.getfixturevalue(name)) == []


@pytest.mark.parametrize("pattern", [CL100K_PATTERN, R50K_PATTERN, r"^\s+|(?:\d|a){1,2}+|\p{L}+"])
def test_anchors_possessives_and_unmatched_text_keep_their_meaning(pattern):
    assert differences(load_tokenizer("builtin", pattern=pattern)) == []


def test_markers_after_a_gap_keep_their_ids(tmp_path):
    model = shutil.copytree(builtin_folder(), tmp_path / "model")
    config = {"added_tokens_decoder": {"3090": {"content": "<|a|>"}, "3099": {"content": "<|b|>"}}}
    (model / "tokenizer_config.json").write_text(json.dumps(config))
    assert differences(load_tokenizer(str(model))) == []


def test_tekken_ids_are_ranks_plus_the_markers(tekken):
    ranks = read_ranks(tekken.folder / tekken.rank_file)
    assert (tekken.format, tekken.size, ranks[b"\0"], tekken.markers[3].text) == (
        "tekken",
        131_072,
        1000,
        "[INST]",
    )


def test_converted_kimi_in_transformers(kimi, tmp_path):
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(write_converted(kimi, tmp_path / "out").parent)
    assert (len(loaded), loaded.bos_token_id, loaded.eos_token_id) == (163_840, 163_584, 163_585)
    assert loaded.encode(" " * 1000) == [160994, 160994, 160994, 54447, 9759, 22625]
    assert loaded.decode([64, 163585, 163587, 65], skip_special_tokens=True) == "a<|open|>b"


def test_nfc_only_on_request(builtin, tmp_path):
    assert json.loads(write_converted(builtin, tmp_path).read_bytes())["normalizer"] is None
    assert json.loads(write_converted(builtin, tmp_path, nfc=True).read_bytes())["normalizer"] == {
        "type": "NFC"
    }


def test_refusals(bert, tmp_path):
    with pytest.raises(TokfuzzError, match="nothing to convert"):
        write_converted(bert, tmp_path)
    model = shutil.copytree(builtin_folder(), tmp_path / "model")
    for source in (model, model / "tiktoken.model"):
        with pytest.raises(TokfuzzError, match="overwrite the model's own files"):
            write_converted(load_tokenizer(str(source)), model)
