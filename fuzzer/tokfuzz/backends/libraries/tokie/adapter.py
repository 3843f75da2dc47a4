"""tokie, on `tokenizer.json`. Its lookups spell tokens as decoded text, so they are left out."""

import tempfile
from typing import Any

import tokie

from tokfuzz.backends.libraries.blocks import padding_of, truncation_of, with_blocks
from tokfuzz.backends.libraries.copies import refuse_skipping
from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.offsets import from_byte_offsets, refusal_of_changed_text
from tokfuzz.backends.libraries.refusals import refuse_padded_batch


def _ids_of(encoding: Any) -> Any:
    """Early releases return a list of ids in place of an encoding."""
    return getattr(encoding, "ids", encoding)


def _text_of(decoded: str | None) -> str:
    if decoded is None:
        raise ValueError("the ids are not valid UTF-8")
    return decoded


def refuse_count_with_blocks(tokenizer: Any) -> None:
    if getattr(tokenizer, "padding", None) or getattr(tokenizer, "truncation", None):
        raise NotImplementedError("a count leaves out truncation and padding")


@adapter("tokie")
def load(files: Files) -> Operations:
    tokenizer = tokie.Tokenizer.from_json(files.json_file)
    refuse_changed_text = refusal_of_changed_text(files)

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return _ids_of(tokenizer.encode(text, add_special_tokens))

    def encode_batch(texts: list[str]) -> list[Any]:
        refuse_padded_batch(tokenizer)
        return [_ids_of(one) for one in tokenizer.encode_batch(texts, False)]

    def decode(ids: list[int], skip_special_tokens: bool) -> str:
        return _text_of(tokenizer.decode(files.without_special(ids) if skip_special_tokens else ids))

    if hasattr(tokenizer, "encode_with_offsets"):

        def encode_offsets(text: str) -> Any:
            refuse_changed_text()
            return from_byte_offsets(text, tokenizer.encode_with_offsets(text, False).offsets)

    if hasattr(tokenizer, "truncation"):

        def encode_inputs(
            text: str,
            pair: str | None,
            add_special_tokens: bool,
            max_length: int,
            truncation_side: str,
            truncation_strategy: str,
            pad_to: int,
            pad_multiple: int,
            padding_side: str,
            pad_id: int,
            output: str,
        ) -> Any:
            if output == "offsets":
                raise NotImplementedError("offsets of a pair or a truncated text")
            truncation = truncation_of(max_length, 0, truncation_strategy, truncation_side)
            padding = padding_of(pad_to, pad_multiple, padding_side, pad_id)
            encoding = with_blocks(
                tokenizer,
                truncation,
                padding,
                lambda: tokenizer(text, pair, add_special_tokens=add_special_tokens),
            )
            return [getattr(encoding, output)]

    if hasattr(tokenizer, "count_tokens"):

        def count_tokens(text: str) -> Any:
            refuse_count_with_blocks(tokenizer)
            return tokenizer.count_tokens(text)

    if hasattr(tokenizer, "decode_batch"):

        def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> list[str]:
            if skip_special_tokens:
                raise NotImplementedError("skip_special_tokens")
            return [_text_of(text) for text in tokenizer.decode_batch(batch)]

    if hasattr(tokenizer, "vocab_size"):

        def vocab_size() -> Any:
            return tokenizer.vocab_size

    def copy_by(source: Any, way: str) -> Any:
        if way != "save" or not hasattr(source, "save"):
            raise NotImplementedError(f"copying by {way}")
        with tempfile.TemporaryDirectory() as place:
            source.save(f"{place}/saved")
            return tokie.Tokenizer.from_file(f"{place}/saved")

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        return _ids_of(source.encode(text, add_special_tokens))

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        refuse_skipping(skip_special_tokens)
        return _text_of(source.decode(ids))

    return locals()
