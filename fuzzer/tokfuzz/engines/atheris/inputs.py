"""libFuzzer's inputs: any bytes spell a case, and text stands in them as plain UTF-8.

    input = call (FF call)*      call = operation flags part (FE part)*      part = unit [FD digits]

The separators are bytes that UTF-8 never uses, so a byte-level mutation or a traced comparison acts on the
text and leaves the structure standing. FC in a unit ends one text of a batch, one segment or one message.
FB in a unit is a letter that counts the repeats, so that a short input can spell thousands of different words.
An id is spelled as the character with that number.
"""

import string
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tokfuzz.model.case import Call, Case, texts_of
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.payloads import IDS, MESSAGES, SEGMENTS, TEXT, TEXTS, Message, Segment
from tokfuzz.model.text import to_parts, utf8, without_surrogate_pairs

MAX_INPUT = 2048
MAX_CALLS = 4
MAX_ITEMS = 16
"""Texts of a batch, segments or messages in one call."""
FLAGS = 128
"""Flags are numbered below this."""

NEXT_CALL, NEXT_PART, COUNT, NEXT_ITEM = b"\xff", b"\xfe", b"\xfd", b"\xfc"
COUNTING_LETTER = b"\xfb"

# The order numbers the operations in an input, so changing it changes the cases of a seed.
_TUNED_SHARES = {
    "encode": 12,
    "encode_ordinary": 4,
    "encode_segments": 2,
    "encode_offsets": 1,
    "encode_batch": 1,
    "decode": 2,
    "decode_stream": 1,
    "chat": 2,
}
SHARES = _TUNED_SHARES | {
    name: _TUNED_SHARES.get(name, 1)
    for name, operation in OPERATIONS.items()
    # Starting an operation's threads costs more than ten other cases.
    if operation.payload_type in (TEXT, TEXTS, IDS, SEGMENTS, MESSAGES)
    and not (operation.threaded or operation.looks_up or operation.changed_by)
}
"""The operations that an input can spell, and how often a mutation picks each."""
_NAMES = tuple(SHARES)
_COUNT_DIGITS = 8
_LETTERS = [letter.encode() for letter in string.ascii_lowercase]
_UNKNOWN_IDS = 2
_LAST_CHARACTER = 0x10FFFF
_LONGEST_SEED = 1 << 17
_ROLES = ("user", "assistant")

Part = tuple[bytes, int]


@dataclass(slots=True)
class Draft:
    """A call whose payload is still (unit, count) parts."""

    op: str
    flags: int
    """Bits for an option, for the segments that allow markers, or for the shape of a conversation."""
    parts: list[Part]

    @property
    def takes_ids(self) -> bool:
        return OPERATIONS[self.op].payload_type is IDS

    @property
    def takes_items(self) -> bool:
        return OPERATIONS[self.op].payload_type.holds_items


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


def _repeat(unit: bytes, count: int) -> bytes:
    """The counting letters of a unit are the digits of the repeat's number in base 26, the lowest first."""
    if COUNTING_LETTER not in unit or not count:
        return unit * count
    repeats, period = bytearray(unit * count), 1
    for place, byte in enumerate(unit):
        if byte == COUNTING_LETTER[0]:
            cycle = b"".join([letter * period for letter in _LETTERS[: 1 + count // period]])
            repeats[place :: len(unit)] = (cycle * (1 + count // len(cycle)))[:count]
            period = min(period * len(_LETTERS), count)
    return bytes(repeats)


class Codec:
    """Translates between inputs and the cases of one campaign."""

    def __init__(self, operations: Collection[str], vocabulary_size: int, max_size: int) -> None:
        self.operations = [op for op in _NAMES if op in operations] or ["encode"]
        self.max_size = max_size
        self._switches = {
            op: name
            for op in self.operations
            for name, default in OPERATIONS[op].defaults.items()
            if default is False and (name != "add_special_tokens" or name in operations)
        }
        """For each operation, the option that the lowest bit of the flags turns on."""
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
        """The input that comes closest to the case. What does not fit is cut, and messages keep only their texts."""
        return write([self._draft(call) for call in case[-MAX_CALLS:]])

    def _expand(self, parts: list[Part]) -> bytes:
        pieces, room = [], self.max_size
        for unit, count in parts:
            if unit:
                pieces.append(_repeat(unit, min(count, room // len(unit))))
                room -= len(pieces[-1])
        return b"".join(pieces)

    def _call(self, draft: Draft) -> Call:
        op, flags, data = draft.op, draft.flags, self._expand(draft.parts)
        payload_type = OPERATIONS[op].payload_type
        options = {switch: True} if flags & 1 and (switch := self._switches.get(op)) else {}
        if payload_type is TEXT:
            return Call(op, _text(data), options)
        if payload_type is IDS:
            return Call(op, [ord(char) % self._id_limit for char in characters(data)], options)
        texts = [_text(item) for item in data.split(NEXT_ITEM, MAX_ITEMS - 1)]
        if payload_type is TEXTS:
            return Call(op, texts, options)
        if payload_type is SEGMENTS:
            segments = [Segment(text=t, allow_special=bool(flags >> i % 7 & 1)) for i, t in enumerate(texts)]
            return Call(op, segments, {})
        return _conversation(op, texts, flags)

    def _draft(self, call: Call) -> Draft:
        op = call.op if call.op in self.operations else self.operations[0]
        flags = int(any(call.options.values()))
        if call.holds(IDS):
            return Draft(op, flags, _parts(characters(spell_ids(call.ids[:_LONGEST_SEED]))))
        if call.holds(SEGMENTS):
            flags = sum(segment["allow_special"] << i for i, segment in enumerate(call.segments[:7]))
        elif call.holds(MESSAGES):
            system = len(call.messages) > 1 and call.messages[0]["role"] == "system"
            flags = system | (not call.option("add_generation_prompt")) << 1
        parts: list[Part] = []
        for index, text in enumerate(texts_of(call)[:MAX_ITEMS]):
            parts += [(NEXT_ITEM, 1)] * bool(index) + _parts(text)
        return Draft(op, flags, parts)


def _text(data: bytes) -> str:
    return without_surrogate_pairs(characters(data.replace(NEXT_ITEM, b"")))


def _conversation(op: str, texts: list[str], flags: int) -> Call:
    messages: list[Message] = []
    if flags & 1 and len(texts) > 1:
        messages.append({"role": "system", "content": texts.pop(0)})
    messages += [{"role": _ROLES[i % 2], "content": text} for i, text in enumerate(texts)]
    return Call(op, messages, {"add_generation_prompt": False} if flags & 2 else {})


def _parts(text: str) -> list[Part]:
    text = text[:_LONGEST_SEED]
    # Text that does not compress has no runs and cannot fit in an input. Cut it before the slow search for runs.
    if len(text) > MAX_INPUT and len(zlib.compress(utf8(text), 1)) > MAX_INPUT:
        text = text[:MAX_INPUT]
    return [(utf8(unit), count) for unit, count in to_parts(text)]
