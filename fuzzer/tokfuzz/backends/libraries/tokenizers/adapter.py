"""Hugging Face's tokenizers, from 0.19 to 1.x. From 1.0, a tokenizer is compiled before it is used."""

import copy
import tempfile
from collections.abc import Iterator
from typing import Any

import tokenizers

from tokfuzz.backends.libraries.blocks import padding_of, rows_of, truncation_of, with_blocks
from tokfuzz.backends.libraries.copies import python_copy
from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import (
    refuse_padded_batch,
    refuse_padding,
    refuse_segments_with_blocks,
)
from tokfuzz.backends.libraries.segments import encode_each_segment
from tokfuzz.backends.libraries.streams import stream_after


def remove_blocks(loaded: Any) -> None:
    """Turns off the file's truncation and padding, as transformers and vLLM do."""
    if hasattr(loaded, "compile"):
        loaded.truncation = loaded.padding = None
    else:
        loaded.no_truncation()
        loaded.no_padding()


def _copy_blocks(plain: Any, original: Any) -> None:
    if hasattr(tokenizers.Tokenizer, "compile"):
        plain.truncation, plain.padding = original.truncation, original.padding
        return
    if original.truncation:
        plain.enable_truncation(**original.truncation)
    if original.padding:
        plain.enable_padding(**original.padding)


def _ready(loaded: Any) -> Any:
    return loaded.compile() if hasattr(tokenizers.Tokenizer, "compile") else loaded


def _reloaded(source: Any) -> Any:
    with tempfile.TemporaryDirectory() as place:
        source.save(f"{place}/tokenizer.json")
        return tokenizers.Tokenizer.from_file(f"{place}/tokenizer.json")


def operations_of(tokenizer: Any, files: Files) -> Operations:
    if files.may_have_blocks and files.options.get("ignore_blocks"):
        remove_blocks(tokenizer)
    # For plain text: the same tokenizer without its added tokens. Setting `encode_special_tokens`
    # is not enough, because added tokens that are not flagged special would still match.
    plain: Any = tokenizers.Tokenizer(tokenizer.model)
    for part in ("normalizer", "pre_tokenizer", "piece_normalizer", "post_processor"):
        if getattr(tokenizer, part, None) is not None:
            setattr(plain, part, getattr(tokenizer, part))
    if files.may_have_blocks and not files.options.get("ignore_blocks"):
        _copy_blocks(plain, tokenizer)
    uncompiled = tokenizer
    if hasattr(tokenizers.Tokenizer, "compile"):
        tokenizer = tokenizer.compile()
        plain = plain.compile()

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenizer.encode(text, add_special_tokens=add_special_tokens).ids

    def encode_ordinary(text: str) -> Any:
        return plain.encode(text, add_special_tokens=False).ids

    if hasattr(tokenizers.Encoding, "offsets"):

        def encode_offsets(text: str) -> Any:
            return tokenizer.encode(text, add_special_tokens=False).offsets

    if hasattr(tokenizers.Encoding, "word_ids"):

        def encode_word_ids(text: str) -> Any:
            refuse_padding(uncompiled)
            return tokenizer.encode(text, add_special_tokens=False).word_ids

    def encode_inputs(
        text: str,
        pair: str | None,
        add_special_tokens: bool,
        max_length: int,
        truncation_side: str,
        truncation_strategy: str,
        stride: int,
        overflow: bool,
        pad_to: int,
        pad_multiple: int,
        padding_side: str,
        pad_id: int,
        output: str,
    ) -> Any:
        truncation = truncation_of(max_length, stride, truncation_strategy, truncation_side)
        padding = padding_of(pad_to, pad_multiple, padding_side, pad_id)
        if hasattr(tokenizers.Tokenizer, "compile"):
            if stride or overflow or output == "offsets":
                raise NotImplementedError("overflow and offsets")
            encoding = tokenizer.encode(
                text if pair is None else (text, pair),
                add_special_tokens=add_special_tokens,
                truncation=truncation
                and tokenizers.Truncation(max_length, truncation_strategy, truncation_side),
                padding=padding and tokenizers.Padding(**padding),
            )
        else:
            if add_special_tokens and 0 < max_length < tokenizer.num_special_tokens_to_add(pair is not None):
                raise NotImplementedError(
                    "a max_length without room for the special tokens, which it ignores"
                )
            encoding = with_blocks(
                tokenizer,
                truncation,
                padding,
                lambda: tokenizer.encode(text, pair, add_special_tokens=add_special_tokens),
            )
        return rows_of(encoding, output, overflow)

    def encode_segments(segments: list[Any]) -> list[int]:
        refuse_segments_with_blocks(uncompiled)
        return encode_each_segment(segments, encode, encode_ordinary)

    def encode_batch(texts: list[str]) -> list[Any]:
        refuse_padded_batch(uncompiled)
        return [one.ids for one in tokenizer.encode_batch(texts, add_special_tokens=False)]

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    if hasattr(tokenizer, "decode_batch"):

        def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
            return tokenizer.decode_batch(batch, skip_special_tokens=skip_special_tokens)

    def token_to_id(text: str) -> list[int]:
        return [found for found in [tokenizer.token_to_id(text)] if found is not None]

    def id_to_token(ids: list[int]) -> list[str]:
        return [tokenizer.id_to_token(token) or "" for token in ids]

    def vocab_size() -> Any:
        return tokenizer.get_vocab_size()

    if hasattr(tokenizers.decoders, "DecodeStream"):

        def decode_stream(ids: list[int], skip_special_tokens: bool, prompt_ids: list[int]) -> Iterator[str]:
            if hasattr(tokenizers.Tokenizer, "compile"):
                stream = tokenizer.decode_stream(prompt_ids or None, skip_special_tokens=skip_special_tokens)
                return (stream.step(token) or "" for token in ids)
            stream = stream_after(tokenizers.decoders.DecodeStream, prompt_ids, skip_special_tokens)
            return (stream.step(tokenizer, token) or "" for token in ids)

    def with_tokens(tokens: list[Any]) -> Any:
        extended = copy.deepcopy(uncompiled)
        extended.add_tokens([tokenizers.AddedToken(**token) for token in tokens])
        return _ready(extended)

    def copy_by(source: Any, way: str) -> Any:
        if way != "save":
            return python_copy(source, way)
        if not hasattr(source, "save") and source is not tokenizer:
            raise NotImplementedError("saving a compiled tokenizer")
        return _ready(_reloaded(uncompiled if hasattr(tokenizers.Tokenizer, "compile") else source))

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        return source.encode(text, add_special_tokens=add_special_tokens).ids

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        return source.decode(ids, skip_special_tokens=skip_special_tokens)

    return locals()


@adapter("tokenizers")
def load(files: Files) -> Operations:
    tokenizer = tokenizers.Tokenizer.from_file(files.json_file)
    return operations_of(tokenizer, files)
