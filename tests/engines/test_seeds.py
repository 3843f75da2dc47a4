import pytest

from tokfuzz.engines.seeds import load_seeds
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call

CASE = '{"calls": [{"op": "encode", "text": "a\u2028b"}]}'


def test_shipped_seeds_are_distinct_texts():
    texts = [call.payload for (call,) in load_seeds()]
    assert len(set(texts)) == len(texts) >= 20


def test_a_file_from_a_windows_editor_reads_like_a_clean_one(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(f'\ufeff{{"version": 1}}\r\n\r\n{CASE}\r\n'.encode())
    assert load_seeds(tmp_path) == [(Call("encode", "a\u2028b"),)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CASE, "must start with"),
        ("", "must start with"),
        ('{"version": 1}\n\n{}', "line 3: calls is missing"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "a.jsonl").write_text(content, encoding="utf-8")
    with pytest.raises(TokfuzzError, match=message):
        load_seeds(tmp_path)
