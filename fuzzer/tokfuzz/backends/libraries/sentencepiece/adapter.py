"""Google's sentencepiece. It always matches user-defined pieces in text, and never matches other markers."""

from pathlib import Path
from typing import Any

import sentencepiece

from tokfuzz.backends.libraries.copies import python_copy, refuse_skipping
from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import refusal_of
from tokfuzz.backends.libraries.sentencepiece.renumbering import with_ids_of


def _find_model(files: Files) -> str:
    """The tokenizer's own SentencePiece model, or one that lies beside its `tokenizer.json`."""
    if files.format == "sentencepiece":
        return files.model_file
    beside = [path for path in Path(files.folder).glob("*.model") if path.name != "tiktoken.model"]
    if files.format != "json" or not beside:
        raise NotImplementedError("needs a SentencePiece model")
    return str(min(beside))


def refuse_surrogates(text: str) -> None:
    if not text.isascii() and text.encode(errors="ignore").decode() != text:
        raise NotImplementedError("lone surrogates")


@adapter("sentencepiece")
def load(files: Files) -> Operations:
    tokenizer = sentencepiece.SentencePieceProcessor(
        model_file=_find_model(files) if IN_HOST else files.model_file
    )
    if files.format == "json":
        tokenizer = with_ids_of(tokenizer, files.json_file)
    controls = {
        marker: token
        for marker, token in files.specials.items()
        if token >= len(tokenizer) or tokenizer.is_control(token) or tokenizer.is_unknown(token)
    }
    control_ids = set(controls.values())
    refuse_controls = refusal_of(controls, "control markers are never matched in text")
    refuse_user_pieces = refusal_of(
        files.specials.keys() - controls, "user-defined pieces are always matched"
    )

    def encode(text: str) -> Any:
        refuse_surrogates(text)
        refuse_controls(text)
        return tokenizer.encode(text)

    def encode_ordinary(text: str) -> Any:
        refuse_surrogates(text)
        refuse_user_pieces(text)
        return tokenizer.encode(text)

    def encode_batch(texts: list[str]) -> Any:
        for text in texts:
            refuse_surrogates(text)
            refuse_controls(text)
        return tokenizer.encode(texts)

    def text_of(ids: list[int]) -> Any:
        if not control_ids.isdisjoint(ids):
            raise NotImplementedError("control markers are never printed")
        return "" if IN_HOST and not ids else tokenizer.decode(ids)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return text_of(files.without_special(ids) if skip_special_tokens else ids)

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        if skip_special_tokens or not all(batch) or not all(map(control_ids.isdisjoint, batch)):
            raise NotImplementedError("a batch with control markers or an empty list")
        return tokenizer.decode(batch) if batch else []

    # Its offsets include the spaces before a word, which those of tokenizers leave out.
    if files.format == "sentencepiece" and hasattr(tokenizer, "encode_as_offset_mapping"):

        def encode_offsets(text: str) -> Any:
            refuse_surrogates(text)
            refuse_controls(text)
            return tokenizer.encode_as_offset_mapping(text)["offsets"]

    def token_to_id(text: str) -> list[int]:
        refuse_surrogates(text)
        if controls.get(text, 0) >= len(tokenizer):
            raise NotImplementedError("a marker that the SentencePiece model lacks")
        found = tokenizer.piece_to_id(text)
        return [] if tokenizer.is_unknown(found) and tokenizer.id_to_piece(found) != text else [found]

    def id_to_token(ids: list[int]) -> list[str]:
        if max(control_ids.intersection(ids), default=0) >= len(tokenizer):
            raise NotImplementedError("a marker that the SentencePiece model lacks")
        return [tokenizer.id_to_piece(token) if token < len(tokenizer) else "" for token in ids]

    if max(control_ids, default=0) < len(tokenizer):

        def vocab_size() -> int:
            return len(tokenizer)

    def copy_by(source: Any, way: str) -> Any:
        if way == "save":
            return sentencepiece.SentencePieceProcessor(model_proto=source.serialized_model_proto())
        return python_copy(source, way)

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        refuse_surrogates(text)
        return source.encode(text)

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        refuse_skipping(skip_special_tokens)
        return "" if IN_HOST and not ids else source.decode(ids)

    return locals()
