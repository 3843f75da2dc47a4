import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokfuzz.model.text import expression, from_parts, printable, to_parts

any_text = st.text(st.characters(exclude_categories=()), max_size=6)
parts = st.lists(st.tuples(any_text, st.sampled_from([1, 1, 2, 5, 40, 3000])), max_size=5)


@given(parts)
def test_parts_give_the_text_back(drawn):
    text = from_parts(drawn)
    assert from_parts(to_parts(text)) == text


@given(parts, st.booleans())
def test_an_expression_is_python_for_the_text(drawn, ascii_only):
    text = from_parts(drawn)
    source = expression(text, ascii_only=ascii_only)
    assert eval(source) == text
    assert source.isprintable()


@pytest.mark.parametrize(
    ("text", "shown"),
    [(" " * 500, '" " * 500'), ("a " * 40 + "\r", '"a " * 40 + "\\r"'), ("", '""'), ("\u202e", '"\\u202e"')],
)
def test_runs_are_shown_as_products(text, shown):
    assert expression(text) == shown


def test_terminal_escapes_are_spelled_out():
    assert printable("\x1b[2J\x9b\ud800é") == "\\x1b[2J\\x9b\\ud800é"
