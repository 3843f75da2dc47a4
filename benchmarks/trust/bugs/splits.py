"""Planted bugs in the split pattern: the ids spell the right text, in the wrong tokens."""

from ..planting import Pair, planted
from ..vocabularies import GPT2
from ..witnesses import encoding


def edited(pattern: str, right: str, wrong: str) -> str:
    if right not in pattern:
        raise ValueError(f"this bug needs a pattern with {right}")
    return pattern.replace(right, wrong)


@planted("pattern", encoding("'More"))
def contractions_need_lower_case(step, pattern):
    """The regex engine has no inline flags, so the flag was deleted."""
    return edited(step(pattern), "(?i:", "(?:")


@planted("pattern", encoding("'She"))
def contractions_in_any_case(step, pattern):
    """GPT-2 is given the contractions of later models."""
    return edited(step(pattern), "'s|'t|'re|'ve|'m", "(?i:'s|'t|'re|'ve|'m)")


@planted("pattern", encoding("we'll"))
def contraction_missing(step, pattern):
    """A hand-written splitter forgets one contraction."""
    return edited(step(pattern), "|'ll", "")


@planted("pattern", encoding("1200"))
def digits_unbounded(step, pattern):
    """GPT-2's rule for numbers is used for a model that groups digits."""
    return edited(step(pattern), r"\p{N}{1,3}", r"\p{N}+")


@planted("pattern", encoding("2000"))
def digits_in_threes(step, pattern):
    """A later model's rule for numbers is used for GPT-2."""
    return edited(step(pattern), r" ?\p{N}+", r" ?\p{N}{1,3}")


@planted("pattern", encoding("a  the"))
def no_lookahead(step, pattern):
    """The regex engine has no lookahead, so that branch was deleted."""
    return edited(step(pattern), r"|\s+(?!\S)", "")


@planted("pattern", encoding("a\n\nb"))
def newlines_not_grouped(step, pattern):
    """The branch for whitespace that ends in a newline is missing."""
    return edited(step(pattern), r"|\s*[\r\n]+", "")


@planted("pattern", encoding("a.\n"))
def punctuation_leaves_newlines(step, pattern):
    """Punctuation does not take the line ends that follow it."""
    return edited(step(pattern), r"+[\r\n]*", "+")


@planted("pattern", encoding("a == b"))
def punctuation_leaves_space(step, pattern):
    """Punctuation does not take the space before it."""
    return edited(step(pattern), r"| ?[^\s", r"|[^\s")


@planted("pattern", encoding("'like"))
def only_space_leads_word(step, pattern):
    """As in GPT-2, only a space may lead a word."""
    return edited(step(pattern), r"[^\r\n\p{L}\p{N}]?", " ?")


@planted("pattern", encoding(" caf\xe9"))
def ascii_fast_path(step, pattern):
    """The fast path ends a word at its first letter outside ASCII."""
    return edited(step(pattern), r"?\p{L}+", r"?(?:[A-Za-z]+|\p{L}+)")


@planted("pattern", encoding(" iPhone"))
def camel_case(step, pattern):
    """As in o200k, an upper-case letter after a lower-case one starts a word."""
    return edited(step(pattern), r"?\p{L}+", r"?(?:\p{Lu}*[\p{Ll}\p{Lt}\p{Lm}\p{Lo}]+|\p{L}+)")


@planted("pattern", encoding("a._b"))
def underscore_apart(step, pattern):
    r"""Punctuation is taken to be \W, which leaves the underscore to a branch of its own."""
    return edited(step(pattern), r"[^\s\p{L}\p{N}]+", r"(?:[^\s\p{L}\p{N}_]+|_+)")


@planted("pattern", encoding("\xa0'the"))
def ascii_whitespace(step, pattern):
    r"""In the rule for punctuation, \s is ASCII only, as in RE2 and Java."""
    return edited(step(pattern), r" ?[^\s", r" ?[^ \t\n\x0b\f\r")


PAIRS = [
    Pair(newlines_not_grouped, only_space_leads_word),
    Pair(punctuation_leaves_newlines, punctuation_leaves_space),
    Pair(contraction_missing, contractions_in_any_case, GPT2),
    Pair(only_space_leads_word, contractions_need_lower_case),
    Pair(digits_unbounded, no_lookahead),
    Pair(digits_in_threes, ascii_fast_path, GPT2),
    Pair(underscore_apart, camel_case, GPT2),
    Pair(no_lookahead, ascii_whitespace, GPT2),
]
