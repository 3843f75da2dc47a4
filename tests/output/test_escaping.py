import json
import subprocess

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tokfuzz.backends.ecosystems import literals
from tokfuzz.model.text import printable
from tokfuzz.output.repro import markdown

PIECES = [
    "`",
    "```",
    '"',
    "'",
    "\\",
    "</script>",
    "\x1b[0m",
    "\0",
    "\ud800 ",
    "\n",
    "\r",
    "*",
    "_",
    " ",
    "a" * 20,
]
PIECES += ["[a](b)", "&amp;", "$(id)", '"#', "\u2028", "😀", "<b>", "@a", "#1", "http://a.b"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
ids = st.lists(st.tuples(st.lists(st.integers(0, 2**32 - 2), max_size=3), st.integers(1, 30))).map(
    lambda runs: [token for unit, count in runs for token in unit * count]
)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(texts | ids | st.lists(st.dictionaries(texts, texts | ids, max_size=2), max_size=2))
def test_a_python_literal_is_plain_ascii_and_gives_the_value_back(value):
    source = literals.python(value)
    assert source.isascii() and source.isprintable()
    assert eval(source) == value


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(texts)
def test_markdown_shows_text_as_text(text):
    (inline,) = MarkdownIt().parseInline(f"a {markdown.prose(text)} a")
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    shown = "".join(token.content for token in inline.children)
    assert shown.replace("\u200b", "") == f"a {printable(text)} a"
    assert [token.type for token in MarkdownIt().parse(markdown.block(text))] == ["fence"]


@pytest.mark.integration
def test_javascript_literals_give_the_value_back():
    value = [*PIECES, "".join(PIECES), [1, 2] * 30 + [3]]
    source = literals.javascript(value)
    assert source.isascii() and "</" not in source
    assert json.loads(subprocess.check_output(["node", "-p", f"JSON.stringify({source})"])) == value


@pytest.mark.integration
def test_rust_literals_give_the_value_back(tmp_path):
    text = "".join(PIECES).replace("\ud800", "")
    source = f'fn main() {{ print!("{{}}{{}}", {literals.rust(text)}, {literals.rust_json(text)}); }}'
    subprocess.run(["rustc", "-", "-o", tmp_path / "main"], input=source.encode("ascii"), check=True)
    assert subprocess.check_output([tmp_path / "main"]).decode() == text + json.dumps(text)
