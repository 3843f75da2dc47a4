"""Imported conversations reach a backend that has no `chat`, as rendered prompts."""

import json
import shutil

import pytest

from running import findings_of, tokfuzz
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.rendered_prompts import as_encode_cases
from tokfuzz.model.case import Call, make_call
from tokfuzz.tokenizer.load import load_tokenizer

# A planted bug that no strategy would hit by itself.
DROPS_A_WORD = """\
import tokenizers
class load:
    def __init__(self, path):
        self.inner = tokenizers.Tokenizer.from_file(f"{path}/converted/tokenizer.json")
    def encode(self, text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return self.inner.encode(text.replace("Zanzibar", ""), add_special_tokens=False).ids
"""


def said(text, role="user"):
    return (make_call("chat", [{"role": role, "content": text}]),)


def rendered_for(tokenizer, spec, cases):
    with Bench(make_lineup(tokenizer, [spec])) as bench:
        return as_encode_cases(bench, cases)


def test_the_prompt_is_exact_and_refusals_are_counted_without_their_text(bert, tmp_path):
    shutil.copy(bert.folder / "tokenizer.json", tmp_path)
    (tmp_path / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ raise_exception(m.content) if m.role == 'tool' }}"
        "[CLS]{{ m.role }}:  {{ m.content }}{% endfor %}"
    )
    other = Call("decode", [5])
    cases = [said("secret", "tool"), (other,), (other, *said("Crème BRÛLÉE"))]
    rendered = rendered_for(load_tokenizer(str(tmp_path)), "tokenizers", cases)
    assert rendered.cases == [(other, make_call("encode", "[CLS]user:  Crème BRÛLÉE"))]
    assert rendered.not_rendered == {"jinja2 gives no prompt for it (error)": 1}
    assert rendered.backends == ("tokenizers",)


def test_without_a_template_every_conversation_is_counted(bert):
    rendered = rendered_for(bert, "tokenizers", [said("a"), said("b"), (Call("encode", "c"),)])
    assert (rendered.cases, rendered.not_rendered.total()) == ([], 2)


def test_a_backend_with_chat_needs_no_prompts(builtin):
    rendered = rendered_for(builtin, "minijinja", [said("a")])
    assert (rendered.backends, rendered.cases, rendered.not_rendered) == ((), [], {})


@pytest.mark.integration
def test_kimi_renders_its_own_prompts(kimi):
    ((call,),) = rendered_for(kimi, "tiktoken", [said("你好 there")]).cases
    assert call.op == "encode" and "<|open|>" in call.payload and "你好 there" in call.payload


@pytest.mark.integration
def test_a_campaign_finds_a_bug_in_an_imported_conversation(tmp_path):
    (tmp_path / "mine.py").write_text(DROPS_A_WORD)
    (tmp_path / "chats.jsonl").write_text(
        json.dumps({"messages": [{"role": "user", "content": "To Zanzibar"}]})
    )
    done = tokfuzz("import", tmp_path / "chats.jsonl", "--dir", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    finding, *_ = findings_of(tmp_path / "out", str(tmp_path / "mine.py"), reference="tokenizers")
    assert ([(call.op, call.payload) for call in finding.case], finding.private) == (
        [("encode", "Zanzibar")],
        True,
    )
