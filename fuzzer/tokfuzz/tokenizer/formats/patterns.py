"""Split patterns: read from a model's Python without running it, checked, and respelled for tokenizers."""

import ast
import re
import warnings
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.user_files import read_text

MAX_PATTERN_LENGTH = 20_000
_MAX_STEPS = 2_000

# An escape, a quantifier, or any other single character.
_LEXEME = re.compile(r"\\[pPxu]\{[^}]*\}|\\x[0-9a-fA-F]{2}|\\.|\{\d+(?:,\d*)?\}|.", re.DOTALL)
SYNONYMS = (
    (r"\p{L}", r"[\p{Lu}\p{Ll}\p{Lt}\p{Lm}\p{Lo}]"),
    (r"\p{N}", r"[\p{Nd}\p{Nl}\p{No}]"),
    (r"[\r\n]", r"[\n\r]"),
    (r"\S", r"[^\s]"),
    (r"\s", r"[\s]"),
    ("'", "[']"),
)


def parse_module(path: Path) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(read_text(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError, TokfuzzError):
        return None


class _Constants:
    """Evaluates string literals, names bound once, `+` and `str.join`. Anything else is a ValueError."""

    def __init__(self, tree: ast.Module) -> None:
        self.bound: dict[str, list[ast.expr]] = {}
        self.steps = 0
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if _name(target) != _name(node.value):
                        self.bound.setdefault(_name(target), []).append(node.value)

    def text(self, node: ast.expr) -> str:
        match self._follow(node):
            case ast.Constant(value=str(value)) if len(value) <= MAX_PATTERN_LENGTH:
                return value
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self.text(left) + self.text(right)
            case ast.Call(func=ast.Attribute(value=separator, attr="join"), args=[argument]):
                items = self._follow(argument)
                if isinstance(items, ast.List | ast.Tuple):
                    return self.text(separator).join(map(self.text, items.elts))
        raise ValueError("not a constant")

    def _follow(self, node: ast.expr) -> ast.expr:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise ValueError("too long a computation")
        if not _name(node):
            return node
        (value,) = self.bound.get(_name(node), [])
        return self._follow(value)


def _name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def pattern_in_modules(paths: Iterable[Path]) -> str | None:
    """The `pat_str` of these modules, if they have exactly one and it is a constant."""
    found = set()
    for tree in filter(None, map(parse_module, paths)):
        constants = _Constants(tree)
        passed = [n.value for n in ast.walk(tree) if isinstance(n, ast.keyword) and n.arg == "pat_str"]
        named: list[ast.expr] = [ast.Name(name) for name in constants.bound if name.lower() == "pat_str"]
        try:
            found |= {constants.text(node) for node in passed or named}
        except (ValueError, RecursionError):
            return None
    return found.pop() if len(found) == 1 else None


def lexemes(pattern: str) -> list[str]:
    """Split the pattern into escapes, quantifiers, whole bracketed classes and single characters."""
    pieces: list[str] = []
    depth = 0
    for lexeme in _LEXEME.findall(pattern):
        literal_bracket = depth > 0 and pieces[-1] in ("[", "[^")
        if depth:
            pieces[-1] += lexeme
        else:
            pieces.append(lexeme)
        depth += (lexeme == "[") - (lexeme == "]" and depth > 0 and not literal_bracket)
    return pieces


def alternatives(pattern: str) -> list[str]:
    """The pattern cut at each `|` that stands outside every group."""
    branches, depth = [""], 0
    for lexeme in lexemes(pattern):
        depth += (lexeme == "(") - (lexeme == ")")
        if lexeme == "|" and depth == 0:
            branches.append("")
        else:
            branches[-1] += lexeme
    return branches


def respellings(pattern: str) -> list[str]:
    """Equivalent patterns. A library that has a fast path for well-known patterns will not recognize these."""
    pieces = lexemes(pattern)
    spellings = [f"(?:{pattern})"]
    for old, new in SYNONYMS:
        spellings.append("".join(new if piece == old else piece for piece in pieces))
    return [spelling for spelling in spellings if spelling != pattern]


def for_oniguruma(pattern: str) -> str:
    """Rewrite a tiktoken pattern so that Oniguruma, the regex engine of tokenizers, reads it the same way.

    In Oniguruma, `^` and `$` match at every line, and `{1,3}+` repeats a repeat instead of being possessive.
    """
    pieces: list[str] = []
    groups: list[int] = []
    atom = 0
    for lexeme in lexemes(pattern):
        if lexeme == "+" and pieces and re.fullmatch(r"\{.+\}", pieces[-1]):
            pieces[atom:] = ["(?>", *pieces[atom:], ")"]
            continue
        if lexeme == "(":
            groups.append(len(pieces))
        elif lexeme == ")" and groups:
            atom = groups.pop()
        elif not lexeme.startswith("{"):
            atom = len(pieces)
        pieces.append({"^": r"\A", "$": r"\z"}.get(lexeme, lexeme))
    return "".join(pieces)


@lru_cache(maxsize=64)
def covers_all_text(pattern: str) -> bool:
    """Whether the pattern matches all of a varied sample; tiktoken drops the rest. Refuses an invalid pattern."""
    import regex
    import tiktoken

    if len(pattern) > MAX_PATTERN_LENGTH:
        raise TokfuzzError(f"the split pattern is longer than the limit of {MAX_PATTERN_LENGTH} characters")
    ranks = {bytes([byte]): byte for byte in range(256)}
    try:
        encoding = tiktoken.Encoding("probe", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    except ValueError as error:
        raise TokfuzzError(f"the split pattern is not a valid regular expression: {error}") from error
    characters = [chr(code) for code in (*range(0x180), *range(0x180, 0xD800, 61), 0x3000, 0x1F600, 0x10FFFF)]
    samples = ["".join(characters), " ".join(characters), "a  b\r\n\n 1234 "]
    try:
        matches = [
            m for sample in samples for m in regex.findall(f"({pattern})", sample, regex.V1, timeout=2)
        ]
    except (regex.error, TimeoutError):
        return False
    if any(not (match if isinstance(match, str) else match[0]) for match in matches):
        raise TokfuzzError("the split pattern matches the empty string, which tiktoken cannot encode")
    return all(encoding.decode(encoding.encode_ordinary(sample)) == sample for sample in samples)
