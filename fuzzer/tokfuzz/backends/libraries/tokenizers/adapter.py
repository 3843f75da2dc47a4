"""Hugging Face's tokenizers, from 0.19 to 1.x. From 1.0, a tokenizer is compiled before it is used."""

from collections.abc import Iterator
from typing import Any

import tokenizers

from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import refuse_padded_batch, refuse_segments_with_blocks
from tokfuzz.backends.libraries.segments import encode_each_segment


def remove_blocks(loaded: Any) -> None:
    """Turns off the file's truncation and padding, as transformers and vLLM do."""
    if hasattr(loaded, "compile"):
        loaded.truncation = loaded.padding = None
    else:
        loaded.no_truncation()
        loaded.no_padding()


def _copy_blocks(copy: Any, original: Any) -> None:
    if hasattr(tokenizers.Tokenizer, "compile"):
        copy.truncation, copy.padding = original.truncation, original.padding
        return
    if original.truncation:
        copy.enable_truncation(**original.truncation)
    if original.padding:
        copy.enable_padding(**original.padding)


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

    def encode_segments(segments: list[Any]) -> list[int]:
        refuse_segments_with_blocks(uncompiled)
        return encode_each_segment(segments, encode, encode_ordinary)

    def encode_batch(texts: list[str]) -> list[Any]:
        refuse_padded_batch(uncompiled)
        return [one.ids for one in tokenizer.encode_batch(texts, add_special_tokens=False)]

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    if hasattr(tokenizers.decoders, "DecodeStream"):

        def decode_stream(ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
            if hasattr(tokenizers.Tokenizer, "compile"):
                stream = tokenizer.decode_stream(skip_special_tokens=skip_special_tokens)
                return (stream.step(token) or "" for token in ids)
            stream = tokenizers.decoders.DecodeStream(skip_special_tokens=skip_special_tokens)
            return (stream.step(tokenizer, token) or "" for token in ids)

    return locals()


@adapter("tokenizers")
def load(files: Files) -> Operations:
    tokenizer = tokenizers.Tokenizer.from_file(files.json_file)
    return operations_of(tokenizer, files)
