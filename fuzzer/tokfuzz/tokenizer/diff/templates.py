"""Compares chat templates by their Jinja tokens, so that comments, quotes and spaces inside tags do not count."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError

from tokfuzz.model.difference import difference
from tokfuzz.model.text import printable, quote, shortened
from tokfuzz.tokenizer.diff.difference import Comparison, Difference, Edit, Item, first, name_of, number_of
from tokfuzz.tokenizer.diff.profile import Profile

RENDERED_TEMPLATES = ("default", "tool_use")
"""The references use no template of another name."""
_CONTEXT_WORDS = 3
_LONGEST_EXCERPT = 240
_MAX_ALIGNED_WORDS = 3000
"""Aligning takes quadratic time, so a longer stretch that differs is shown as one change."""
_TAG_MARKS = {"block_begin": "{%", "block_end": "%}", "variable_begin": "{{", "variable_end": "}}"}


class _Word(NamedTuple):
    kind: str
    value: str


def compare_templates(a: Profile, b: Profile, result: Comparison) -> None:
    for name in a.templates | b.templates:
        source_a, source_b = a.templates.get(name), b.templates.get(name)
        called = "the template" if name == "default" else f"the template {name_of(name)}"
        if source_a is None or source_b is None:
            summary = f"only {'B' if source_a is None else 'A'} has {called}"
            sizes = (None if s is None else number_of(s, "character") for s in (source_a, source_b))
            items = [Item(name_of(name), *sizes)]
        elif items := list(_changes(_words(source_a), _words(source_b))):
            summary = f"{called} differs in {number_of(items, 'place')}"
        else:
            continue
        edit = _taking(name) if name in RENDERED_TEMPLATES else None
        result.differences.append(Difference("chat_template", summary, tuple(first(items)), len(items), edit))


def mean_the_same(a: str, b: str) -> bool:
    return a == b or [word for word, _ in _words(a)] == [word for word, _ in _words(b)]


def _words(template: str) -> list[tuple[_Word, int]]:
    """Each token with its line. The whitespace that transformers' settings strip is already gone."""
    words: list[tuple[_Word, int]] = []
    try:
        for line, kind, value in Environment(trim_blocks=True, lstrip_blocks=True).lexer.tokenize(template):
            if kind == "data" and words and words[-1][0].kind == "data":  # A comment stood between the two.
                before, line = words.pop()
                value = before.value + value
            words.append((_Word(kind, _TAG_MARKS.get(kind, str(value))), line))
    except (TemplateSyntaxError, ValueError):
        return [(_Word("data", text), line) for line, text in enumerate(template.splitlines(True), 1)]
    return words


def _changes(a: list[tuple[_Word, int]], b: list[tuple[_Word, int]]) -> Iterator[Item]:
    words_a, words_b = [word for word, _ in a], [word for word, _ in b]
    start, only_a, only_b = difference(words_a, words_b)
    if len(only_a) + len(only_b) > _MAX_ALIGNED_WORDS:
        spans = [(0, len(only_a), 0, len(only_b))]
    else:
        groups = SequenceMatcher(None, only_a, only_b, autojunk=False).get_grouped_opcodes(_CONTEXT_WORDS)
        edits = [[step for step in group if step[0] != "equal"] for group in groups]
        spans = [(steps[0][1], steps[-1][2], steps[0][3], steps[-1][4]) for steps in edits]
    for from_a, to_a, from_b, to_b in spans:
        line = a[min(start + from_a, len(a) - 1)][1] if a else 1
        texts = (
            _excerpt(words_a, start + from_a, start + to_a),
            _excerpt(words_b, start + from_b, start + to_b),
        )
        # A long text may differ only far from its start.
        skipped = max(0, difference(*texts).start - _LONGEST_EXCERPT // 4)
        shown = ("…" * bool(skipped) + shortened(text[skipped:], _LONGEST_EXCERPT) for text in texts)
        yield Item(f"at line {line} of A", *shown)


def _excerpt(words: list[_Word], start: int, end: int) -> str:
    around = words[max(0, start - _CONTEXT_WORDS) : end + _CONTEXT_WORDS]
    return " ".join(quote(w.value) if w.kind in ("data", "string") else printable(w.value) for w in around)


def _taking(name: str) -> Edit:
    def edit(into: Profile, source: Profile) -> Profile:
        kept = {other: text for other, text in into.templates.items() if other != name}
        return replace(into, templates=kept | {n: t for n, t in source.templates.items() if n == name})

    return edit
