"""What counts as a change, and what as not compared. The backends' faults are planted."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import planted as planted_bugs
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.audit.calls import CallChooser
from tokfuzz.workflows.audit.comparison import compare_records

FAULTS = """
class load(Faithful):
    def encode(self, text, add_special_tokens=False):
        flag = Path(__file__).with_suffix(f".{len(text)}")
        if text in ("once", "killed") and not flag.exists():
            flag.touch()
            return [0] if text == "once" else os.kill(os.getpid(), 9)
        if text == "declined":
            raise NotImplementedError("this text")
        bos = [1] * (add_special_tokens and ADDS_BOS)
        return bos + self.ids(text.encode(errors="replace").decode().replace("\\r\\n", "\\n"))
"""


@contextmanager
def comparing(folder, tokenizer, adds_bos=False):
    backend = folder / "faults.py"
    backend.write_text(f"{Path(planted_bugs.__file__).read_text()}\nADDS_BOS = {adds_bos}\n{FAULTS}")
    with Bench(make_lineup(tokenizer, [str(backend)], "tokenizers")) as bench:
        yield lambda cases, lead_in=0: compare_records(bench, CallChooser(bench), cases, lead_in)[
            str(backend)
        ]


def texts(*each):
    return tuple(Call("encode", text) for text in each)


def chat(text):
    return (Call("chat", [{"role": "user", "content": text}]),)


def test_each_kind_of_record(tmp_path, builtin):
    cases = [
        texts("a lead-in\r\n"),
        texts("same"),
        texts("same", "other\r\n", "declined"),
        texts("half an emoji: \ud83d"),
        texts("killed"),
        texts("once"),
        texts("declined"),
        (Call("encode_offsets", "a"),),
        chat("rendered\r\n"),
        chat("rendered"),
    ]
    with comparing(tmp_path, builtin) as compare:
        result = compare(cases, lead_in=1)
    assert {index: (each.confirmed, each.policy) for index, each in result.changed.items()} == {
        2: (True, None), 3: (True, "lone surrogates"), 5: (False, None), 8: (True, None),
    }  # fmt: skip
    assert sorted(result.skipped) == [4, 6, 7]
    assert result.changed[5].actual_tokens == 1
    assert "its own chat template was not compared" in str(result.notes)


def test_without_a_template_the_texts_of_a_conversation_are_compared(tmp_path, builtin):
    (tmp_path / "model").mkdir()
    shutil.copy(builtin.folder / builtin.json_file, tmp_path / "model")
    with comparing(tmp_path, load_tokenizer(str(tmp_path / "model"))) as compare:
        result = compare([chat("same"), chat("other\r\n")])
    assert (list(result.changed), result.skipped) == ([1], {})
    assert "no chat template" in str(result.notes)


@pytest.mark.parametrize("adds_bos", [False, True])
def test_other_special_tokens_around_a_text_change_every_prompt(tmp_path, builtin, adds_bos):
    with comparing(tmp_path, builtin, adds_bos) as compare:
        assert len(compare([texts("one"), texts("two")]).changed) == 2 * adds_bos
