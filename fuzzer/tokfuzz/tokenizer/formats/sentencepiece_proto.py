"""Reads and writes the protobuf of a SentencePiece model, so that the sentencepiece library can stay optional."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokfuzz.errors import TokfuzzError

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
_PIECES, _TRAINER_SPEC, _NORMALIZER_SPEC = 1, 2, 3
_PIECE_TEXT, _PIECE_TYPE = 1, 3
_UNK_ID, _BOS_ID, _EOS_ID, _PAD_ID = range(40, 44)
_VARINT, _FIXED64, _LENGTH_PREFIXED, _FIXED32 = 0, 1, 2, 5


class Piece(NamedTuple):
    text: str
    type: int


def read_pieces(path: Path) -> list[Piece]:
    try:
        found = list(fields(path.read_bytes()))
        pieces = [_piece(value) for number, value in found if number == _PIECES]
        # The trainer's and normalizer's settings come after the pieces, so a truncated file lacks them.
        if not pieces or not {_TRAINER_SPEC, _NORMALIZER_SPEC} <= {number for number, _ in found}:
            raise ValueError("incomplete")
    except (IndexError, KeyError, ValueError) as error:
        raise TokfuzzError(f"the SentencePiece model {path} is truncated or malformed") from error
    return pieces


def piece_field(piece: Piece) -> bytes:
    return _field(_PIECES, _field(_PIECE_TEXT, piece.text.encode()) + _field(_PIECE_TYPE, piece.type))


def marker_ids_field(*, unk: int, bos: int, eos: int, pad: int) -> bytes:
    ids = {_UNK_ID: unk, _BOS_ID: bos, _EOS_ID: eos, _PAD_ID: pad}
    return _field(_TRAINER_SPEC, b"".join(_field(number, value) for number, value in ids.items()))


def size_of_first_fields(model: bytes, count: int) -> int:
    """How many bytes the first `count` fields take. They must be pieces, which start with a key and a length."""
    position = 0
    for _ in range(count):
        length, start = varint(model, varint(model, position)[1])
        position = start + length
    return position


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _as_varint(number << 3 | _VARINT) + _as_varint(value)
    return _as_varint(number << 3 | _LENGTH_PREFIXED) + _as_varint(len(value)) + value


def _as_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _as_varint(value >> 7)


def _piece(message: bytes) -> Piece:
    found = dict(fields(message))
    return Piece(found[_PIECE_TEXT].decode(), found.get(_PIECE_TYPE, bytes([NORMAL]))[0])


def fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The numbers and raw values of a protobuf message's fields."""
    position = 0
    while position < len(message):
        key, start = varint(message, position)
        if key & 7 == _VARINT:
            position = varint(message, start)[1]
        elif key & 7 == _LENGTH_PREFIXED:
            length, start = varint(message, start)
            position = start + length
        else:
            position = start + {_FIXED64: 8, _FIXED32: 4}[key & 7]
        if position > len(message):
            raise ValueError("a field runs past the end")
        yield key >> 3, message[start:position]


def varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (message[position + index] & 0x7F) << 7 * index
        if message[position + index] < 0x80:
            return value, position + index + 1
    raise ValueError("a number is too long")
