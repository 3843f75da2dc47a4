"""The names of a record's fields, as they are matched and as messages show them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import east_asian_width

_NAME = re.compile(r"[\w#@$.-]{1,40}( [\w#.()-]{1,20}){0,2}")
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
_MOST_LISTED = 12
_MOST_WIDE = 6
"""Chinese and Japanese have no spaces, so more of their characters than this may be a sentence."""


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """Converts to snake_case, so that `Request ID`, `requestId` and `request_id` compare equal."""
    return _WORD_BREAK.sub("_", name.strip()).lower()


def is_name(key: str) -> bool:
    """A key or a header cell may really be a prompt, which no message may quote. Names are few words, unpunctuated."""
    if _NAME.fullmatch(key) is None or key.endswith(".") or "@" in key[1:]:
        return False
    return key.isascii() or sum(east_asian_width(char) == "W" for char in key) <= _MOST_WIDE


def shown(key: str) -> str:
    return key if is_name(key) else "(a long name)"


def listed(keys: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(keys))
    more = f" and {len(distinct) - _MOST_LISTED:,} more" if len(distinct) > _MOST_LISTED else ""
    return ", ".join(distinct[:_MOST_LISTED]) + more
