"""Gives a SentencePiece model the ids of the `tokenizer.json` beside it, as XLM-R, mBART and NLLB need."""

import json
from pathlib import Path
from typing import Any

import sentencepiece


def control_piece(text: str) -> bytes:
    """A piece's record is field 1 of the model. It has the text in its own field 1, and the type in field 3."""
    spelled = text.encode()[:120]
    return bytes([0x0A, len(spelled) + 4, 0x0A, len(spelled)]) + spelled + b"\x18\x03"


def with_ids_of(model: Any, json_file: str) -> Any:
    """A piece's id is the place of its record in the model's file, so this puts the records in another order."""
    document = json.loads(Path(json_file).read_bytes())
    vocab = document["model"]["vocab"]
    ids = vocab if isinstance(vocab, dict) else {row[0]: number for number, row in enumerate(vocab)}
    middle = len(model) // 2
    if ids.get(model.id_to_piece(middle), middle) == middle:
        return model
    data, records, start = model.serialized_model_proto(), {}, 0
    for piece in model.id_to_piece(list(range(len(model)))):
        length = data[start + 1]  # A length above 127 goes on in a second byte.
        end = start + 2 + (length if length < 128 else length - 127 + (data[start + 2] << 7))
        records[piece], start = data[start:end], end
    texts = {number: text for text, number in ids.items()}
    texts |= {token["id"]: token["content"] for token in document["added_tokens"]}
    in_order = [texts.get(number, f"<no token {number}>") for number in range(max(texts) + 1)]
    moved = [records.pop(text, None) or control_piece(text) for text in in_order]
    # A piece that tokenizer.json lacks comes last, so that it shows as a wrong id.
    return sentencepiece.SentencePieceProcessor(
        model_proto=b"".join([*moved, *records.values(), data[start:]])
    )
