"""The names of a record's fields, as they are matched and as messages show them."""

import re
from collections.abc import Iterable
from functools import lru_cache

_NAME = re.compile(r"[\w#@$.-]{1,40}( [\w#.()-]{1,20}){0,2}")
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
_MOST_LISTED = 12


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """Converts to snake_case, so that `Request ID`, `requestId` and `request_id` compare equal."""
    return _WORD_BREAK.sub("_", name.strip()).lower()


def is_name(key: str) -> bool:
    """A key or a header cell may really be a prompt, which no message may quote. Names are few words, unpunctuated."""
    return _NAME.fullmatch(key) is not None and not key.endswith(".") and "@" not in key[1:]


def shown(key: str) -> str:
    return key if is_name(key) else "(a long name)"


def listed(keys: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(keys))
    more = f" and {len(distinct) - _MOST_LISTED:,} more" if len(distinct) > _MOST_LISTED else ""
    return ", ".join(distinct[:_MOST_LISTED]) + more
