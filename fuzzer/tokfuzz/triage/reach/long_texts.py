"""Everyday texts that are long, or that hold a long run, made to a given size."""

import base64
import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

from tokfuzz.model.text import byte_length, cut_to_bytes
from tokfuzz.triage.reach.repertoire import LONGEST_BLANK, LONGEST_RULE, LONGEST_WORD
from tokfuzz.triage.reach.short_texts import Labelled, samples

LONGEST_DOCUMENT = 1 << 22
"""Bytes. That is about a million tokens, which fills the largest context windows."""
_FRESH_BYTES = 1 << 16
"""Beyond this size a text repeats itself, because shuffling megabytes of words would take seconds."""
_ENGLISH = ("English prose", "a question", "a contract")


def _repeated(text: str, size: int) -> str:
    return cut_to_bytes(text * (size // byte_length(text) + 1), size)


def _shuffled(parts: list[str], size: int) -> str:
    """The parts in order, then in a random order, so that a cut at a fixed offset can fall anywhere in them."""
    average = byte_length("".join(parts)) // len(parts)
    more = random.Random(0).choices(parts, k=min(size, _FRESH_BYTES) // average)
    return _repeated("".join(parts + more), size)


def _of_samples(group: str, names: tuple[str, ...], separator: str, size: int) -> str:
    return _shuffled([samples()[group][name] + separator for name in names or samples()[group]], size)


def prose(size: int) -> str:
    """English of exactly `size` bytes. A shorter text is the start of a longer one."""
    return _repeated(" ".join(samples()["prose"][name] for name in _ENGLISH) + "\n\n", size)


def _unspaced(name: str, removed: str, size: int) -> str:
    text = re.sub(removed, "", samples()["prose"][name])
    return _shuffled(re.findall(".{1,7}", text), size)


def _minified(name: str, size: int) -> str:
    return _shuffled(re.findall("[^,]*,?", "".join(samples()["code"][name].split())), size)


def _random_bytes(size: int) -> bytes:
    return random.Random(0).randbytes(size)


def _of_alphabet(alphabet: str, size: int) -> str:
    return "".join(random.Random(0).choices(alphabet, k=size))


def _numbers(size: int) -> str:
    return _shuffled([f"{n * 7919 % 10007 / 100}{end}" for n, end in zip(range(600), cycle(",,,\n"))], size)


_DOCUMENTS: dict[str, Callable[[int], str]] = {
    "a long document": partial(_of_samples, "prose", (*_ENGLISH, "dialogue"), "\n\n"),
    "a long paragraph": partial(_of_samples, "prose", _ENGLISH, " "),
    "a long source file": partial(_of_samples, "code", (), "\n"),
    "a long table of numbers": _numbers,
    "long Chinese text": partial(_unspaced, "Chinese", r"[\x00-\x7f]"),
    "long Japanese text": partial(_unspaced, "Japanese", r"\s"),
    "long Hindi text": partial(_of_samples, "prose", ("Hindi",), " "),
    "a long document in many languages": partial(_of_samples, "prose", (), "\n"),
    "minified JSON": partial(_minified, "JSON"),
    "minified code": partial(_minified, "code indented with tabs"),
    "a base64 blob": lambda size: base64.b64encode(_random_bytes(size)).decode()[:size],
    "a hexadecimal blob": lambda size: _random_bytes(size // 2).hex(),
}
_HUGE = 1 << 19
_HUGE_DOCUMENTS = ("a long document in many languages", "long Chinese text", "a base64 blob")
_RUNS: list[tuple[str, str, Callable[[int], str], int]] = [
    ("a Thai sentence", "{}", partial(_unspaced, "Thai", r"[\s\d]"), 4096),
    ("Chinese without punctuation", "{}", partial(_unspaced, "Chinese", "[^一-鿿]"), 16384),
    ("a gene sequence", ">sample 1\n{}\n", partial(_of_alphabet, "ACGT"), LONGEST_WORD),
    ("a gene sequence", "Find the motif in {}.", partial(_of_alphabet, "acgt"), LONGEST_WORD),
    ("a long number", "Is {} a prime?", partial(_of_alphabet, "0123456789"), LONGEST_WORD),
    ("base64 of a blank image", "data:image/bmp;base64,Qk02{}==", partial(_repeated, "A"), LONGEST_WORD),
    *(
        ("a rule under a heading", "Results\n{}\nAll tests passed.", partial(_repeated, sign), LONGEST_RULE)
        for sign in "-=_*#.~/─"
    ),
    *(
        ("a padded column", carrier, partial(_repeated, " "), LONGEST_BLANK)
        for carrier in ("Total{}due 42", "{}Page 3", "Smith{}")
    ),
    *(
        ("a scraped web page", "Menu{}Latest news", partial(_repeated, blank), LONGEST_BLANK)
        for blank in ("\n", "\r\n", "\n    ", "\t", "\n\t\t", " \xa0")
    ),
    *(
        ("an excited chat message", "no way {} really", partial(_repeated, unit), LONGEST_RULE)
        for unit in ("!", "?", "ha", "o", "😂", "哈", "ㅋ")
    ),
]
"""What it is, the text around the run, what makes the run, and the most bytes that such a run plausibly has."""


def documents(size: int) -> Iterator[Labelled]:
    """A text of each kind, of about `size` bytes. A huge text takes seconds, so there a few kinds stand for all."""
    for name in _DOCUMENTS if size < _HUGE else _HUGE_DOCUMENTS:
        yield _DOCUMENTS[name](min(size, LONGEST_DOCUMENT)), name


def runs(size: int) -> Iterator[Labelled]:
    """A text with each kind of run, of `size` bytes or as near to that as is plausible."""
    for name, carrier, make, longest in _RUNS:
        yield carrier.format(make(min(size, longest))), name
