"""Reads a number of bytes as a person writes it."""

import re
from decimal import Decimal

from tokfuzz.errors import TokfuzzError


def parse_size(text: str) -> int:
    """The bytes in a size such as `4096`, `64k`, `1MB` or `2MiB`.

    `k` and `M` are powers of 1,000, which keeps within the limit whichever the user meant. `Ki` and `Mi` are
    powers of 1,024.
    """
    match = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?)\s*(?:([kmg])(i)?)?b?", text.strip().lower())
    if match is None:
        raise TokfuzzError(f"{text!r:.40} is not a size; write it like 4096, 64k or 1MB")
    number, prefix, binary = match.groups()
    return int(Decimal(number) * (1024 if binary else 1000) ** " kmg".index(prefix or " "))
