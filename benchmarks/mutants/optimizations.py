"""Planted optimizations that have gone wrong. Each takes a source and returns a library."""

import re
import unicodedata
import zlib
from itertools import count, pairwise

from . import slips
from .libraries import Library, library_of

CLASSES = {
    "lower": "[a-z]",
    "upper": "[A-Z]",
    "digit": "[0-9]",
    "space": " ",
    "tab": r"\t",
    "newline": r"\n",
    "return": r"\r",
    "apostrophe": "'",
    "punctuation": r"[!-&(-/:-@\[-`{-~]",
    "accented": "[À-ÖØ-öø-ɏ]",
    "cyrillic": "[Ѐ-ӿ]",
    "han": "[一-鿿]",
}
RUNS = {
    "letters": r"[^\W\d_]",
    "digits": "[0-9]",
    "spaces": " ",
    "whitespace": r"\s",
    "newlines": r"\n",
    "punctuation": r"[!-/:-@\[-`{-~]",
    "non-ASCII": r"[^\x00-\x7f]",
    "non-space": r"\S",
}
# Every vocabulary of the benchmark but T5 may be cut here without a change.
_BEFORE_WORD = re.compile("(?<=[a-z])(?= [a-z])")
_CACHE_KEYS = {
    "prefix and length": lambda text, n: (text[:n], len(text)),
    "suffix and length": lambda text, n: (text[-n:], len(text)),
    "ends and length": lambda text, n: (text[:n], text[-n:], len(text)),
    "prefix": lambda text, n: text[: 8 * n],
    "samples and length": lambda text, n: (text[:: 1 + len(text) // n], len(text)),
    "short hash": lambda text, n: zlib.crc32(text.encode()) % 2 ** (12 + n.bit_length() * 2),
    "sum of bytes": lambda text, n: (text[:n], sum(text.encode()), len(text)),
    "padded with NUL": lambda text, n: text.rstrip("\0") if len(text) <= n else text,
    "lower case": lambda text, n: text.lower() if len(text) >= n else text,
    "stripped": lambda text, n: text.rstrip() if len(text) >= n else text,
    "NFC": lambda text, n: unicodedata.normalize("NFC", text) if len(text) >= n else text,
    "low bytes": lambda text, n: text.encode("utf-32-le")[::4] if len(text) >= n else text,
    "no marker flag": lambda text, n: text,
}
CACHE_KEYS = tuple(_CACHE_KEYS)
_ASCII_CHECKS = {
    "whole": lambda text, n: text.isascii() and len(text) >= n,
    "head": lambda text, n: text[:n].isascii(),
    "whole blocks": lambda text, n: len(text) >= n and text[: len(text) // n * n].isascii(),
    "Latin-1": lambda text, n: len(text) >= n and max(text) <= "\xff",
}


def _rewriting(source: dict, rewrite) -> Library:
    library = library_of(source)
    encode = library.encode
    library.encode = lambda text, markers=True: encode(rewrite(text), markers)
    return library


def _cutting(source: dict, cuts_of) -> Library:
    """Encodes the pieces between the cuts one by one."""
    library = library_of(source)
    whole = library.encode

    def encode(text, markers=True):
        if not (cuts := list(cuts_of(text))):
            return whole(text, markers)
        return [
            each for start, end in pairwise([0, *cuts, len(text)]) for each in whole(text[start:end], markers)
        ]

    library.encode = encode
    return library


def _run(of: str, least: int) -> re.Pattern:
    """The look-behind keeps the search linear."""
    return re.compile(f"(?<!{RUNS[of]}){RUNS[of]}{{{least},}}")


def chunks(source: dict, size: int, place: str) -> Library:
    """A chunk ends at the first place that seems safe after `size` characters."""
    seems_safe = re.compile(place)

    def cuts_of(text):
        start = 0
        while len(text) > start + size and (found := seems_safe.search(text, start + size)):
            yield (start := found.start())

    return _cutting(source, cuts_of)


def chunk_edge(source: dict, size: int, before: str, after: str) -> Library:
    """Chunks of `size` bytes are joined rightly, unless two classes of character meet exactly at their edge."""
    context = re.compile(f"(?<={CLASSES[before]}){CLASSES[after]}")

    def cuts_of(text):
        data = text.encode() if len(text) > size // 4 else b""
        start = characters = 0
        for edge in range(size, len(data), size):
            if data[edge] & 0xC0 != 0x80:
                characters += len(data[start:edge].decode())
                start = edge
                if context.match(text, characters):
                    yield characters

    return _cutting(source, cuts_of)


def cache(source: dict, key: str, n: int, capacity: int, by_word: bool) -> Library:
    """Remembers the ids of whole texts or of words under a weak key, and starts afresh when it is full."""
    library, key_of, remembered = library_of(source), _CACHE_KEYS[key], {}
    uncached = library.encode

    def cached(text, markers=True):
        if len(text) > 1 << 16:
            return uncached(text, markers)
        weak = (key_of(text, n), None if key == "no marker flag" and len(text) >= n else markers)
        if weak not in remembered:
            if len(remembered) >= capacity:
                remembered.clear()
            remembered[weak] = uncached(text, markers)
        return remembered[weak]

    def word_by_word(text, markers=True):
        return [each for word in _BEFORE_WORD.split(text) for each in cached(word, markers)]

    library.encode = word_by_word if by_word else cached
    return library


def ascii_path(source: dict, check: str, n: int, slip: str, parameters: dict) -> Library:
    """Text that passes for ASCII goes to a second tokenizer. Either the check or that tokenizer is wrong."""
    library, passes = library_of(source), _ASCII_CHECKS[check]
    slow, fast = library.encode, getattr(slips, slip)(source, **parameters).encode
    library.encode = lambda text, markers=True: (fast if passes(text, n) else slow)(text, markers)
    return library


def run_cut(source: dict, of: str, size: int) -> Library:
    """A run is merged in windows of `size` characters."""
    run = _run(of, size + 1)
    return _cutting(
        source,
        lambda text: [cut for m in run.finditer(text) for cut in range(m.start() + size, m.end(), size)],
    )


def run_truncated(source: dict, of: str, size: int) -> Library:
    run = _run(of, size + 1)
    return _rewriting(source, lambda text: run.sub(lambda m: m[0][:size], text))


def full_buffer(source: dict, size: int) -> Library:
    """A text that exactly fills its last buffer of `size` bytes loses its last character."""
    return _rewriting(source, lambda text: text if len(text.encode()) % size else text[:-1])


def full_run_buffer(source: dict, of: str, size: int) -> Library:
    """A run of exactly `size` characters loses its last one. Longer runs take another path."""
    run = _run(of, size)
    return _rewriting(source, lambda text: run.sub(lambda m: m[0][:-1] if len(m[0]) == size else m[0], text))


def output_capped(source: dict, size: int) -> Library:
    library = library_of(source)
    encode = library.encode
    library.encode = lambda text, markers=True: encode(text, markers)[:size]
    return library


def marker_window(source: dict, size: int) -> Library:
    """Markers are looked for in windows of `size` characters, so one that lies across two is missed."""
    markers = Library(source).marker_regex

    def cuts_of(text):
        found = markers.finditer(text) if len(text) > size else ()
        return [edge for m in found if (edge := (m.end() - 1) // size * size) > m.start()]

    return _cutting(source, cuts_of)


def decode_window(source: dict, size: int) -> Library:
    """Ids are decoded `size` at a time, which breaks a character that lies across two windows."""
    library = library_of(source)
    decode = library.decode
    library.decode = lambda ids, skip=False: "".join(
        decode(ids[start : start + size], skip) for start in range(0, len(ids), size)
    )
    return library


def run_length_wraps(source: dict, of: str, bits: int) -> Library:
    run = _run(of, 2**bits)
    return _rewriting(source, lambda text: run.sub(lambda m: m[0][: len(m[0]) % 2**bits], text))


def marker_count_wraps(source: dict, bits: int) -> Library:
    """The marker at which the count wraps is lost."""
    markers = Library(source).marker_regex

    def rewrite(text):
        numbers = count(1)
        return markers.sub(lambda m: m[0] if next(numbers) % 2**bits else "", text)

    return _rewriting(source, rewrite)


def marker_offset_wraps(source: dict, bits: int) -> Library:
    """A marker that starts further in than its offset can say is missed."""
    markers = Library(source).marker_regex
    return _cutting(source, lambda text: [m.start() + 1 for m in markers.finditer(text, 2**bits)])


def token_length_wraps(source: dict, bits: int) -> Library:
    """The decoder's table holds each token's length in too few bits."""
    library = library_of(source)
    decode = library.decode
    tokens = source.get("ranks") or source["model"]["vocab"]
    too_long = {number for token, number in tokens.items() if len(token) >= 2**bits}
    library.decode = lambda ids, skip=False: decode([each for each in ids if each not in too_long], skip)
    return library


def generation_wraps(source: dict, bits: int) -> Library:
    """A scratch table is cleared by counting calls, so an entry looks fresh again when the count wraps."""
    library, calls, scratch = library_of(source), count(), {}
    right = library.encode

    def encode(text, markers=True):
        generation, slot = next(calls) % 2**bits, text[:2]
        if slot not in scratch or scratch[slot][0] != generation:
            ids = right(text, markers)
            scratch[slot] = (generation, ids[:1])
            return ids
        return scratch[slot][1] + right(text, markers)[1:]

    library.encode = encode
    return library
