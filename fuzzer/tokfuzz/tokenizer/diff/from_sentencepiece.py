"""Translates a SentencePiece model into a profile."""

import base64
import hashlib
import struct
from collections.abc import Sequence
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.steps import Step
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm

# The numbers of the fields in sentencepiece_model.proto.
_PIECES, _TRAINER, _NORMALIZER, _DENORMALIZER = 1, 2, 3, 5
_SCORE = 2
_MODEL_TYPE, _SPACE_AS_SUFFIX, _BYTE_FALLBACK, _UNK_SURFACE = 3, 24, 35, 44
_CHARSMAP, _DUMMY_PREFIX, _REMOVE_EXTRA_SPACES, _ESCAPE_SPACES = 2, 3, 4, 5
_MODEL_TYPES = {1: "Unigram", 2: "BPE", 3: "WordLevel", 4: "Char"}
_USUAL_UNK_SURFACE = " ⁇ "

_MARKERS_IN_TEXT = (
    "how control tokens in a text are matched: a SentencePiece model leaves that to its caller."
)


def sentencepiece_profile(tokenizer: Tokenizer) -> Profile:
    path = tokenizer.folder / str(tokenizer.model_file)
    try:
        return _profile(tokenizer, spm.read_pieces(path), list(spm.fields(path.read_bytes())))
    except (IndexError, KeyError, ValueError, struct.error) as error:
        raise TokfuzzError(f"the SentencePiece model of {tokenizer.ref.name} is malformed") from error


def _profile(tokenizer: Tokenizer, pieces: list[spm.Piece], fields: list[tuple[int, bytes]]) -> Profile:
    trainer, normalizer, denormalizer = (
        dict(spm.fields(b"".join(value for number, value in fields if number == wanted)))
        for wanted in (_TRAINER, _NORMALIZER, _DENORMALIZER)
    )
    packed = (dict(spm.fields(value)).get(_SCORE, bytes(4)) for number, value in fields if number == _PIECES)
    scores = [struct.unpack("<f", score)[0] for score in packed]
    kind = _MODEL_TYPES[_number(trainer, _MODEL_TYPE, 1)]
    fallback = bool(_number(trainer, _BYTE_FALLBACK, 0))
    prefix = bool(_number(normalizer, _DUMMY_PREFIX, 1))
    steps = normalizer_steps(
        normalizer.get(_CHARSMAP, b""),
        removes_extra_spaces=bool(_number(normalizer, _REMOVE_EXTRA_SPACES, 1)),
        prefix=prefix,
        space="▁" if _number(normalizer, _ESCAPE_SPACES, 1) else " ",
    )
    document = {
        "added_tokens": [doc.added_token(marker) for marker in tokenizer.markers],
        "normalizer": doc.sequence("normalizer", steps),
        "decoder": pieces_decoder(fallback=fallback, prefix=prefix),
        "model": scored_model(kind, pieces, scores, fallback=fallback),
    }
    surface = trainer.get(_UNK_SURFACE, _USUAL_UNK_SURFACE.encode()).decode()
    table = denormalizer.get(_CHARSMAP)
    extras = {
        "treat_whitespace_as_suffix": bool(_number(trainer, _SPACE_AS_SUFFIX, 0)),
        "unk_surface": surface != _USUAL_UNK_SURFACE and [surface],
        "denormalizer": table and f"sha256:{hashlib.sha256(table).hexdigest()[:16]}",
        "unused pieces": [piece.text for piece in pieces if piece.type == spm.UNUSED],
    }
    return Profile(
        tokenizer,
        document,
        is_translated=True,
        placeholders=frozenset(p.text for p in pieces if p.type in (spm.CONTROL, spm.UNKNOWN)),
        scores={piece.text: score for piece, score in zip(pieces, scores, strict=True)},
        extras={name: value for name, value in extras.items() if value},
        unread=(_MARKERS_IN_TEXT,),
    )


def _number(message: dict[int, bytes], field: int, default: int) -> int:
    return spm.varint(message[field], 0)[0] if field in message else default


def _replace_step(pattern: dict[str, str], content: str) -> Step:
    return {"type": "Replace", "pattern": pattern, "content": content}


def normalizer_steps(
    table: bytes, *, removes_extra_spaces: bool, prefix: bool, space: str = "▁"
) -> list[Step]:
    steps: list[Step] = []
    if table:
        steps.append({"type": "Precompiled", "precompiled_charsmap": base64.b64encode(table).decode()})
    if removes_extra_spaces:
        steps.append(_replace_step({"Regex": r"\A +| +\z| (?= )"}, ""))
    if prefix:
        steps.append({"type": "Prepend", "prepend": space})
    if space != " ":
        steps.append(_replace_step({"String": " "}, space))
    return steps


def pieces_decoder(*, fallback: bool, prefix: bool) -> Step | None:
    """The decoder that transformers writes for such a model."""
    if not fallback:
        return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always" if prefix else "never"}
    steps = [_replace_step({"String": "▁"}, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    return doc.sequence("decoder", steps + [strip] * prefix)


def scored_model(
    kind: str, pieces: Sequence[spm.Piece], scores: Sequence[float], *, fallback: bool
) -> dict[str, Any]:
    unknown = next((number for number, piece in enumerate(pieces) if piece.type == spm.UNKNOWN), None)
    if kind != "BPE":
        rows = [[piece.text, score] for piece, score in zip(pieces, scores, strict=True)]
        return {"type": kind, "unk_id": unknown, "byte_fallback": fallback, "vocab": rows}
    # Any two neighbours that spell a piece are merged, those with the highest score first.
    vocab = {piece.text: number for number, piece in enumerate(pieces)}
    normal = {piece.text: None for piece in pieces if piece.type in (spm.NORMAL, spm.UNUSED)}
    merges = [
        [text[:cut], text[cut:]]
        for text in sorted(normal, key=lambda text: -scores[vocab[text]])
        for cut in range(1, len(text))
        if text[:cut] in normal and text[cut:] in normal
    ]
    return {
        "type": kind,
        "unk_token": None if unknown is None else pieces[unknown].text,
        "fuse_unk": True,
        "byte_fallback": fallback,
        "vocab": vocab,
        "merges": merges,
    }
