"""Planted bugs that put one character in the place of another before encoding."""

import re
import unicodedata

from ..planting import Pair, planted
from ..vocabularies import GPT2
from ..witnesses import encoding


def compatibility_form(match: re.Match) -> str:
    return unicodedata.normalize("NFKC", match[0])


@planted("plain", encoding("e\u0301"))
def composed(step, text):
    """Another model's NFC normalizer is applied."""
    return step(unicodedata.normalize("NFC", text))


@planted("plain", encoding("\ud55c"))
def hangul_decomposed(step, text):
    """Hangul syllables are taken apart and never put together again."""
    return step(re.sub("[\uac00-\ud7a3]+", lambda match: unicodedata.normalize("NFD", match[0]), text))


@planted("plain", encoding("a\xa0b"))
def no_break_space(step, text):
    """A cleaner for text from the web turns no-break spaces into spaces."""
    return step(re.sub("[\xa0\u202f]", " ", text))


@planted("plain", encoding("a\u2003b"))
def wide_spaces(step, text):
    """The splitter emits the class's representative in place of a typographic space."""
    return step(re.sub("[\u2000-\u200a\u3000]", " ", text))


@planted("plain", encoding("a\tb"))
def tab(step, text):
    """Tabs are expanded, as for a code model."""
    return step(text.replace("\t", "    "))


@planted("plain", encoding("a\x0cb"))
def page_breaks(step, text):
    """Form feeds and vertical tabs count as plain spaces."""
    return step(re.sub("[\x0b\x0c]", " ", text))


@planted("plain", encoding("a\rb"))
def lone_carriage_return(step, text):
    """Old Macintosh line ends are converted."""
    return step(re.sub("\r(?!\n)", "\n", text))


@planted("plain", encoding("a\u2028b"))
def unicode_line_ends(step, text):
    """The text is split at Unicode's line ends and joined with newlines."""
    return step(re.sub("[\x85\u2028\u2029]", "\n", text))


@planted("plain", encoding("\uff21"))
def full_width(step, text):
    """A cleaner for Chinese text folds full-width forms."""
    return step(re.sub("[\uff01-\uff5e]+", compatibility_form, text))


@planted("plain", encoding("\ufb01"))
def ligatures(step, text):
    """A cleaner for text from PDF files spells ligatures out."""
    return step(re.sub("[\u0132\u0133\u01c4-\u01cc\ufb00-\ufb06]+", compatibility_form, text))


@planted("plain", encoding("it\u2019s"))
def curly_quotes(step, text):
    """Quotes are straightened, as in the first GPT's preprocessing."""
    return step(re.sub("[\u201c\u201d]", '"', re.sub("[\u2018\u2019]", "'", text)))


@planted("plain", encoding("a\u2014b"))
def dashes(step, text):
    """All dashes become hyphens."""
    return step(re.sub("[\u2010-\u2015\u2212]", "-", text))


@planted("plain", encoding("\u0663"))
def digits_of_other_scripts(step, text):
    """The path for numbers keeps each digit's value and loses its script."""
    return step(re.sub(r"[^\D0-9]", lambda match: str(int(match[0])), text))


@planted("plain", encoding("x\xb2"))
def superscripts(step, text):
    """A table from SentencePiece's normalizer lowers superscripts and raises subscripts."""
    return step(re.sub("[\xb2\xb3\xb9\u2070-\u2089]+", compatibility_form, text))


@planted("plain", encoding("a\0b"))
def nul_replaced(step, text):
    """NUL becomes U+FFFD, as in an HTML or Markdown parser."""
    return step(text.replace("\0", "\ufffd"))


@planted("plain", encoding("\U0001f600"))
def astral_replaced(step, text):
    """Each half of a UTF-16 surrogate pair is converted to UTF-8 alone."""
    return step(re.sub("[\U00010000-\U0010ffff]", "\ufffd\ufffd", text))


PAIRS = [
    Pair(no_break_space, wide_spaces),
    Pair(lone_carriage_return, unicode_line_ends),
    Pair(full_width, ligatures, GPT2),
    Pair(hangul_decomposed, composed),
    Pair(curly_quotes, dashes, GPT2),
    Pair(astral_replaced, nul_replaced),
    Pair(tab, page_breaks),
    Pair(digits_of_other_scripts, superscripts),
]
