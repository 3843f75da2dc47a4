"""Google's sentencepiece. It matches user-defined pieces in any text, and other markers in none."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import sentencepiece

from tokfuzz.backends.libraries.tokenizer_files import marker_ids, read_json, refusing


class Sentencepiece:
    def __init__(self, model: Any, tokenizer: dict[str, Any]) -> None:
        self.version = version("sentencepiece")
        self._model = model
        markers = marker_ids(tokenizer)
        matched = {
            text
            for text, token in markers.items()
            if token < len(model) and not (model.is_control(token) or model.is_unknown(token))
        }
        self._recognisable = refusing(markers.keys() - matched, "control markers are never matched in text")
        self._ordinary = refusing(matched, "user-defined pieces are always matched")
        self._unprintable = {markers[text] for text in markers.keys() - matched}
        self._special = {marker["id"] for marker in tokenizer["markers"] if marker["special"]}

    def encode(self, text: str) -> Any:
        return self._model.encode(self._recognisable(_valid(text)))

    def encode_ordinary(self, text: str) -> Any:
        return self._model.encode(self._ordinary(_valid(text)))

    def encode_batch(self, texts: list[str]) -> Any:
        return self._model.encode([self._recognisable(_valid(text)) for text in texts])

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        if skip_special_tokens:
            ids = [token for token in ids if token not in self._special]
        if not self._unprintable.isdisjoint(ids):
            raise NotImplementedError("control markers are never printed")
        return self._model.decode(ids) if ids else ""


def _valid(text: str) -> str:
    if not text.isascii() and text.encode(errors="ignore").decode() != text:
        raise NotImplementedError("lone surrogates")
    return text


def _require_same_ids(model: Any, tokenizer: dict[str, Any]) -> None:
    """Some models number the pieces anew in their tokenizer.json, as XLM-R does."""
    vocabulary = read_json(tokenizer)["model"]["vocab"]
    ids = vocabulary if isinstance(vocabulary, dict) else {row[0]: i for i, row in enumerate(vocabulary)}
    middle = len(model) // 2
    if ids.get(model.id_to_piece(middle)) != middle:
        raise NotImplementedError(
            "the SentencePiece model and tokenizer.json number their pieces differently"
        )


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Sentencepiece:
    if tokenizer["format"] == "sentencepiece":
        return Sentencepiece(
            sentencepiece.SentencePieceProcessor(model_file=tokenizer["model_file"]), tokenizer
        )
    beside = [path for path in Path(tokenizer["folder"]).glob("*.model") if path.name != "tiktoken.model"]
    if tokenizer["format"] != "json" or not beside:
        raise NotImplementedError("needs a SentencePiece model")
    model = sentencepiece.SentencePieceProcessor(model_file=str(min(beside)))
    _require_same_ids(model, tokenizer)
    return Sentencepiece(model, tokenizer)
