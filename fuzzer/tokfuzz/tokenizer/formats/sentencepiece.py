"""Reads a SentencePiece model."""

from dataclasses import replace
from pathlib import Path

from tokfuzz.tokenizer.files import Tokenizer, make_marker
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.base import Format, PathsByName
from tokfuzz.tokenizer.formats.configs import Configs, with_usual_roles
from tokfuzz.tokenizer.formats.document import piece_bytes
from tokfuzz.tokenizer.formats.fairseq import RENUMBERED_MODEL, uses_xlm_r_ids, xlm_r_splice
from tokfuzz.tokenizer.tokens import write_table

SENTENCEPIECE_FILES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "sentencepiece.model")


def _recognizes(path: Path, head: bytes) -> bool:
    # The protobuf key of a model's first piece is the byte 0x0A.
    return path.name in SENTENCEPIECE_FILES or (head.startswith(b"\n") and ".model" in path.suffixes)


def _read(draft: Tokenizer, files: PathsByName, configs: Configs) -> Tokenizer:
    name = next(name for name in SENTENCEPIECE_FILES if name in files)
    pieces = spm.read_pieces(files[name])
    if uses_xlm_r_ids(configs, pieces):
        original, name = files[name].read_bytes(), RENUMBERED_MODEL
        splice, renumbered = xlm_r_splice(original), draft.folder / name
        renumbered.parent.mkdir()
        renumbered.write_bytes(splice.head + original[splice.skipped :] + splice.tail)
        pieces = spm.read_pieces(renumbered)
    markers = tuple(
        make_marker(piece.text, number, piece.type != spm.USER_DEFINED)
        for number, piece in enumerate(pieces)
        if piece.text and piece.type in (spm.UNKNOWN, spm.CONTROL, spm.USER_DEFINED)
    )
    tokens = {number: piece_bytes(piece.text, piece.type == spm.BYTE) for number, piece in enumerate(pieces)}
    return replace(
        draft,
        format="sentencepiece",
        size=write_table(draft.folder, tokens, markers, b""),
        markers=markers,
        model_file=name,
        named_tokens=with_usual_roles(configs, markers),
    )


FORMAT = Format(SENTENCEPIECE_FILES, _read, _recognizes, binary=True)
