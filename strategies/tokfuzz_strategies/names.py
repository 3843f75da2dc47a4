"""Words that mean something to the language in which a tokenizer is written.

A table that is a plain object already holds the inherited names. Others are mistaken for a missing value, for an
index, or for a placeholder in a replacement or format string.
"""

_INHERITED = (
    "constructor prototype valueOf hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toJSON "
    "__proto__ __defineGetter__ __class__ __dict__ length size get set keys items"
)
_VALUES = "null undefined None nil NULL true false True False NaN nan Infinity inf 0 -0 -1 00 0x0 1e3 [] {}"
_PLACEHOLDERS = r"$& $$ $` $' $0 $1 ${a} \0 \1 \g<0> %s %d %n %% {0}"
NAMES = tuple(f"{_INHERITED} {_VALUES} {_PLACEHOLDERS}".split())
