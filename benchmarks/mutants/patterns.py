"""Lists the small slips that can be made in a split pattern: in a class, a quantifier, the order or a flag."""

from collections.abc import Iterator
from itertools import combinations, product

import regex

# What each class may be mistaken for. An empty string leaves a member out of a bracket.
_CLASSES = {
    r"\p{L}": (r"[\p{L}\p{M}]", r"\p{Alphabetic}", r"[\p{Lu}\p{Ll}\p{Lo}]", r"[\p{L}_]", "[a-zA-Z]"),
    r"\p{N}": (r"\p{Nd}", "[0-9]", r"[\p{Nd}\p{No}]"),
    r"\p{M}": (r"\p{Mn}", ""),
    r"\p{Lu}": ("[A-Z]",),
    r"\p{Ll}": ("[a-z]",),
    r"\p{Lt}": ("",),
    r"\p{Lm}": ("",),
    r"\p{Lo}": ("",),
    r"\p{Han}": (r"[\x{4e00}-\x{9fff}]", r"[\p{Han}\p{Hiragana}]"),
    r"\s": (r"[\t-\r ]", r"[ \t\r\n]", r"[\p{Z}\r\n]", r"[\s\x1c-\x1f]", r"[\s\x{feff}]", r"[\s\x{200b}]"),
    r"\S": (r"[^\t-\r ]", "[^ ]", r"\w"),
    r"\r": ("", r"[\r\f]"),
    r"\n": ("", r"[\n\x{85}\x{2028}]"),
    " ": (r"\s", r"[ \t]", r"[ \x{a0}]"),
    "'": ("['’]",),
}
_QUANTIFIERS = {
    "+": ("", "+?", "{1,8}", "{1,32}", "{1,255}", "{2,}"),
    "*": ("?", "+", "{0,2}", "{0,16}"),
    "?": ("", "*", "{0,2}"),
    "{1,3}": ("{1,2}", "{1,4}", "+", "{1,3}?"),
}
_FLAGS = {
    "(?i:": ("(?:",),
    r"(?!\S)": ("", r"(?=\s)", r"(?=\S)", "$"),
    r"&&[^\p{Han}]": ("",),
    r"\p{Lu}": (r"\p{Lu}\p{Ll}",),
    **{
        f"'{end}": (f"(?-i:'{end})", f"(?i:'{end})", rf"'{end}\b")
        for end in ("s", "t", "re", "ve", "m", "ll", "d")
    },
}
_ATOM = regex.compile(r"\\p\{\w+\}|\\.|\(\?(?:i?:|[!=])|\{[\d,]+\}|.", regex.DOTALL)
_STARTS = ["".join(start) for start in product(" \n\t'sA1.中\u0301", repeat=3)] + [
    "'re",
    "'ve",
    "'ll",
    "'t",
    "'m",
    "'d",
]


def compiled(pattern: str) -> regex.Pattern:
    """For Python's `regex`, which spells code points differently."""
    spelled = regex.sub(r"\\x\{(\w+)\}", lambda m: f"\\u{int(m[1], 16):04x}", pattern)
    return regex.compile(spelled, regex.V1)


def _atoms(pattern: str) -> Iterator[tuple[regex.Match, int, int]]:
    """Each atom, with the number of brackets and of groups that are open around it."""
    brackets = groups = 0
    for atom in _ATOM.finditer(pattern):
        brackets -= atom[0] == "]"
        groups -= atom[0] == ")"
        yield atom, brackets, groups
        brackets += atom[0] == "["
        groups += atom[0].startswith("(")


def _replaced(pattern: str, at: regex.Match, new: str) -> str:
    return pattern[: at.start()] + new + pattern[at.end() :]


def class_slips(pattern: str) -> Iterator[str]:
    for atom, brackets, _ in _atoms(pattern):
        yield from (_replaced(pattern, atom, new) for new in _CLASSES.get(atom[0], ()) if new or brackets)


def quantifier_slips(pattern: str) -> Iterator[str]:
    for atom, brackets, _ in _atoms(pattern):
        yield from (_replaced(pattern, atom, new) for new in _QUANTIFIERS.get(atom[0], ()) if not brackets)


def order_slips(pattern: str) -> Iterator[str]:
    """Of two branches that can match at one place, the later is moved ahead, or the earlier is moved behind."""
    bars = [
        atom.start() for atom, brackets, groups in _atoms(pattern) if atom[0] == "|" and not brackets + groups
    ]
    branches = [pattern[start + 1 : end] for start, end in zip([-1, *bars], [*bars, None], strict=True)]
    starts = [set(filter(compiled(branch).match, _STARTS)) for branch in branches]
    for early, late in combinations(range(len(branches)), 2):
        if starts[early] & starts[late]:
            for old, new in ((late, early), (early, late)):
                moved = list(branches)
                moved.insert(new, moved.pop(old))
                yield "|".join(moved)


def flag_slips(pattern: str) -> Iterator[str]:
    """Slips in case flags, look-aheads, word boundaries and exclusions."""
    has_flag = "(?i:" in pattern
    for old, news in _FLAGS.items():
        for found, new in product(regex.finditer(regex.escape(old), pattern), news):
            if not new.startswith("(?i:" if has_flag else "(?-i:"):
                yield _replaced(pattern, found, new)


def ascii_pattern(pattern: str, **wrong: str) -> str:
    """The pattern with ASCII classes, which is right for ASCII text unless some classes are given as `wrong`."""
    classes = {"L": "a-zA-Z", "Lu": "A-Z", "Ll": "a-z", "N": "0-9", "s": r"\t-\r "} | wrong
    pattern = pattern.replace(r"\s", f"[{classes['s']}]").replace(r"\S", f"[^{classes['s']}]")
    return regex.sub(r"\\p\{(L|Lu|Ll|N)\}", lambda m: f"[{classes[m[1]]}]", pattern)


def difference(old: str, new: str) -> str:
    """The part of the pattern that a slip changes, with a little context."""
    start = next(
        (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    pairs = zip(old[start:][::-1], new[start:][::-1], strict=False)
    end = next((i for i, (a, b) in enumerate(pairs) if a != b), min(len(old), len(new)) - start)
    before, after = (each[max(0, start - 10) : len(each) - end + 10] for each in (old, new))
    return f"at {start}: {before}  =>  {after}"
