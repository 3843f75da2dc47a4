"""libFuzzer's inputs: any bytes spell a case, and text stands in them as plain UTF-8.

    input = call (FF call)*      call = operation flags part (FE part)*      part = unit [FD digits]

The separators are bytes that UTF-8 never uses, so a byte-level mutation or a traced comparison acts on the
text and leaves the structure standing. FC in a unit ends one text of a batch, one segment or one message.
An id is spelled as the character with that number.
"""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from tokfuzz.model.case import Call, Case, texts_of
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.text import to_parts, utf8, without_surrogate_pairs

MAX_INPUT = 2048
MAX_CALLS = 4
MAX_ITEMS = 16
"""Texts of a batch, segments or messages in one call."""
FLAGS = 128
"""Flags are numbered below this."""

NEXT_CALL, NEXT_PART, COUNT, NEXT_ITEM = b"\xff", b"\xfe", b"\xfd", b"\xfc"

# `encode_threads` is left out: starting its threads costs more than ten other cases.
SHARES = {
    "encode": 12,
    "encode_ordinary": 4,
    "encode_segments": 2,
    "encode_offsets": 1,
    "encode_batch": 1,
    "decode": 2,
    "decode_stream": 1,
    "chat": 2,
}
"""The operations that inputs can spell, and how often a mutation picks each."""
_NAMES = tuple(SHARES)
_COUNT_DIGITS = 8
_UNKNOWN_IDS = 2
_LAST_CHARACTER = 0x10FFFF
_LONGEST_SEED = 1 << 17
_ROLES = ("user", "assistant")

Part = tuple[bytes, int]


@dataclass(slots=True)
class Draft:
    """A call whose runs are not expanded yet."""

    op: str
    flags: int
    parts: list[Part]

    @property
    def takes_ids(self) -> bool:
        return OPERATIONS[self.op].payload == "ids"

    @property
    def takes_items(self) -> bool:
        return OPERATIONS[self.op].payload not in ("ids", "text")


def size_of(parts: Iterable[Part]) -> int:
    return sum([len(unit) * count for unit, count in parts])


def spell_ids(ids: Iterable[int]) -> bytes:
    return utf8("".join([chr(min(token, _LAST_CHARACTER)) for token in ids]))


def characters(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return data.decode("utf-8", "ignore")


def write(drafts: Iterable[Draft]) -> bytes:
    return NEXT_CALL.join(
        [
            bytes((_NAMES.index(draft.op), draft.flags))
            + NEXT_PART.join([u if n == 1 else b"%b%b%d" % (u, COUNT, n) for u, n in draft.parts])
            for draft in drafts
        ]
    )[:MAX_INPUT]


def _read_part(data: bytes) -> Part:
    unit, _, digits = data.partition(COUNT)
    return unit, int(digits[:_COUNT_DIGITS]) if digits.isdigit() else 1


class Codec:
    """Translates between inputs and the cases of one campaign."""

    def __init__(self, operations: Collection[str], vocabulary_size: int, max_size: int) -> None:
        self.operations = [op for op in _NAMES if op in operations] or ["encode"]
        self.max_size = max_size
        self._adds_special_tokens = "add_special_tokens" in operations
        self._id_limit = vocabulary_size + _UNKNOWN_IDS
        self._by_byte = [
            _NAMES[byte]
            if byte < len(_NAMES) and _NAMES[byte] in self.operations
            else self.operations[byte % len(self.operations)]
            for byte in range(256)
        ]

    def read(self, data: bytes) -> list[Draft]:
        drafts = []
        for call in data.split(NEXT_CALL)[:MAX_CALLS]:
            op, flags = call[:2].ljust(2, b"\0")
            parts = [_read_part(part) for part in call[2:].split(NEXT_PART)]
            drafts.append(Draft(self._by_byte[op], flags % FLAGS, parts))
        return drafts

    def decode(self, data: bytes) -> Case:
        return tuple([self._call(draft) for draft in self.read(data)])

    def encode(self, case: Case) -> bytes:
        """The nearest input: what does not fit is cut, and a conversation keeps only its texts."""
        return write([self._draft(call) for call in case[-MAX_CALLS:]])

    def _expand(self, parts: list[Part]) -> bytes:
        pieces, room = [], self.max_size
        for unit, count in parts:
            if unit:
                pieces.append(unit * min(count, room // len(unit)))
                room -= len(pieces[-1])
        return b"".join(pieces)

    def _call(self, draft: Draft) -> Call:
        op, flags, data = draft.op, draft.flags, self._expand(draft.parts)
        field = OPERATIONS[op].payload
        if field == "text":
            adds = op == "encode" and flags & 1 and self._adds_special_tokens
            return Call(op, _text(data), {"add_special_tokens": True} if adds else {})
        if field == "ids":
            ids = [ord(char) % self._id_limit for char in characters(data)]
            return Call(op, ids, {"skip_special_tokens": True} if flags & 1 else {})
        texts = [_text(item) for item in data.split(NEXT_ITEM, MAX_ITEMS - 1)]
        if field == "texts":
            return Call(op, texts, {})
        if field == "segments":
            segments = [{"text": t, "allow_special": bool(flags >> i % 7 & 1)} for i, t in enumerate(texts)]
            return Call(op, segments, {})
        return _chat(texts, flags)

    def _draft(self, call: Call) -> Draft:
        op = call.op if call.op in self.operations else self.operations[0]
        field = OPERATIONS[call.op].payload
        flags = int(bool(call.option("add_special_tokens") or call.option("skip_special_tokens")))
        if field == "ids":
            return Draft(op, flags, _parts(characters(spell_ids(call.payload[:_LONGEST_SEED]))))
        if field == "segments":
            flags = sum(segment["allow_special"] << i for i, segment in enumerate(call.payload[:7]))
        elif field == "messages":
            system = len(call.payload) > 1 and call.payload[0]["role"] == "system"
            flags = system | (not call.option("add_generation_prompt")) << 1
        parts: list[Part] = []
        for index, text in enumerate(texts_of(call)[:MAX_ITEMS]):
            parts += [(NEXT_ITEM, 1)] * bool(index) + _parts(text)
        return Draft(op, flags, parts)


def _text(data: bytes) -> str:
    return without_surrogate_pairs(characters(data.replace(NEXT_ITEM, b"")))


def _chat(texts: list[str], flags: int) -> Call:
    messages: list[dict[str, Any]] = []
    if flags & 1 and len(texts) > 1:
        messages.append({"role": "system", "content": texts.pop(0)})
    messages += [{"role": _ROLES[i % 2], "content": text} for i, text in enumerate(texts)]
    return Call("chat", messages, {"add_generation_prompt": False} if flags & 2 else {})


def _parts(text: str) -> list[Part]:
    text = text[:_LONGEST_SEED]
    # Looking for runs is slow in long text that has none, and such text would not fit anyway.
    if len(text) > MAX_INPUT and len(zlib.compress(utf8(text), 1)) > MAX_INPUT:
        text = text[:MAX_INPUT]
    return [(utf8(unit), count) for unit, count in to_parts(text)]
