from pathlib import Path

import pytest

from tokfuzz import TokfuzzError
from tokfuzz.campaign.config import load_campaigns
from tokfuzz.campaign.settings import parse_duration

FILE = """
time = "10m"
backends = ["riptoken", "./mine.py"]

[[campaign]]
tokenizer = "org/first"

[[campaign]]
tokenizer = "./second"
time = 30
"""


def campaigns(folder, text, **flags):
    (folder / "tokfuzz.toml").write_bytes(text.encode())
    return load_campaigns(folder / "tokfuzz.toml", flags)


@pytest.mark.parametrize("text", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_tables_override_the_top_and_paths_are_relative_to_the_file(tmp_path, text):
    first, second = campaigns(tmp_path, text)
    assert (first.tokenizer, first.time, second.time) == ("org/first", 600, 30)
    assert (Path(second.tokenizer), Path(second.backends[1])) == (tmp_path / "second", tmp_path / "mine.py")


def test_flags_override_the_file_and_pick_a_table(tmp_path):
    (only,) = campaigns(tmp_path, FILE, tokenizer="org/first", time=5.0)
    assert (only.time, only.backends[0]) == (5, "riptoken")


def test_a_tokenizer_at_the_top_belongs_to_every_table(tmp_path):
    text = 'tokenizer = "org/m"\n[[campaign]]\nbackends = ["a"]\n[[campaign]]\nbackends = ["b"]\n'
    assert [each.backends for each in campaigns(tmp_path, text, tokenizer="org/m")] == [["a"], ["b"]]


def test_bare_names_and_paths_within_a_backend_are_relative_to_the_file_too(tmp_path):
    (tmp_path / "model").mkdir()
    text = (
        'tokenizer = "model"\nbackends = ["a.gguf", "tokenizers,files=./copy", "fastokens@./fork", "model"]'
    )
    (only,) = campaigns(tmp_path, text)
    assert only.tokenizer == f"{tmp_path}/model"
    expected = ["{}/a.gguf", "tokenizers,files={}/copy", "fastokens@{}/fork", "model"]
    assert only.backends == [spec.format(tmp_path) for spec in expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('backend = ["a"]', "unknown key 'backend'; did you mean 'backends'"),
        ("[[campaigns]]", "did you mean 'campaign'"),
        ('[[campaign]]\ntime = "soon"', "campaign 1: time must be a duration"),
        ("trust_remote_code = true", "pass --trust-remote-code"),
        ("time = ", "not valid TOML"),
        ("version = 2", "newer tokfuzz"),
    ],
)
def test_a_bad_file_names_the_key(tmp_path, text, message):
    with pytest.raises(TokfuzzError, match=message):
        campaigns(tmp_path, text)


def test_durations():
    assert [parse_duration(text) for text in ("90s", "10m", "1h30m", "2.5")] == [90, 600, 5400, 2.5]


@pytest.mark.parametrize("text", ["1h30", "2m 5", "1d12"])
def test_a_last_number_without_a_unit_is_ambiguous(text):
    with pytest.raises(TokfuzzError, match="ambiguous"):
        parse_duration(text)
