"""A user's adapter that passes every call to the reference library, so no finding against it can be right.

It calls the libraries itself and shares no code with tokfuzz's adapters. tokfuzz only tells it what a rank file
does not hold: the split pattern and the markers. It has no `decode_stream`, because a stream is compared with the
reference's `decode`, and tokenizers' own stream really differs from that.
"""

import base64
from itertools import chain
from typing import Any

from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.load import load_tokenizer


class OnTokenizers:
    thread_safe = True

    def __init__(self, files: Tokenizer) -> None:
        import tokenizers

        self.inner = tokenizers.Tokenizer.from_file(f"{files.folder}/{files.json_file}")
        self.inner.no_truncation()
        self.inner.no_padding()

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self.inner.encode(text, add_special_tokens=add_special_tokens).ids

    def encode_offsets(self, text: str) -> Any:
        return self.inner.encode(text, add_special_tokens=False).offsets

    def encode_batch(self, texts: list[str]) -> Any:
        return [one.ids for one in self.inner.encode_batch(texts, add_special_tokens=False)]

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self.inner.decode(ids, skip_special_tokens=skip_special_tokens)

    def encode_word_ids(self, text: str) -> Any:
        return self.inner.encode(text, add_special_tokens=False).word_ids

    def encode_inputs(
        self,
        text: str,
        pair: str | None = None,
        add_special_tokens: bool = False,
        max_length: int = 0,
        truncation_side: str = "right",
        truncation_strategy: str = "longest_first",
        stride: int = 0,
        overflow: bool = False,
        pad_to: int = 0,
        pad_multiple: int = 0,
        padding_side: str = "right",
        pad_id: int = 0,
        output: str = "ids",
    ) -> Any:
        try:
            if max_length:
                self.inner.enable_truncation(
                    max_length, stride=stride, strategy=truncation_strategy, direction=truncation_side
                )
            if pad_to or pad_multiple:
                self.inner.enable_padding(
                    direction=padding_side,
                    pad_id=pad_id,
                    length=pad_to or None,
                    pad_to_multiple_of=pad_multiple or None,
                )
            first = self.inner.encode(text, pair, add_special_tokens=add_special_tokens)
        finally:
            self.inner.no_truncation()
            self.inner.no_padding()
        rows = [getattr(window, output) for window in [first, *first.overflowing * overflow]]
        return [list(chain(*row)) for row in rows] if output == "offsets" else rows

    def count_tokens(self, text: str) -> int:
        return len(self.inner.encode(text, add_special_tokens=False))

    def decode_batch(self, batch: list[list[int]], skip_special_tokens: bool) -> Any:
        return self.inner.decode_batch(batch, skip_special_tokens=skip_special_tokens)

    def token_to_id(self, token: str) -> Any:
        return self.inner.token_to_id(token)

    def id_to_token(self, number: int) -> Any:
        return self.inner.id_to_token(number)

    def vocab_size(self) -> Any:
        return self.inner.get_vocab_size()


class OnTiktoken:
    thread_safe = True

    def __init__(self, files: Tokenizer) -> None:
        import tiktoken

        lines = map(bytes.split, (files.folder / str(files.rank_file)).read_bytes().splitlines())
        self.inner = tiktoken.Encoding(
            "faithful",
            pat_str=str(files.pattern),
            mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in lines},
            special_tokens={marker.text: marker.id for marker in files.markers},
        )
        self.skipped = {marker.id for marker in files.markers if marker.special}

    def encode(self, text: str) -> Any:
        return self.inner.encode(text, allowed_special="all")

    def encode_ordinary(self, text: str) -> Any:
        return self.inner.encode_ordinary(text)

    def encode_segments(self, segments: list[dict[str, Any]]) -> Any:
        encoders = {True: self.encode, False: self.encode_ordinary}
        return [token for part in segments for token in encoders[part["allow_special"]](part["text"])]

    def encode_batch(self, texts: list[str]) -> Any:
        return self.inner.encode_batch(texts, allowed_special="all")

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self.inner.decode([i for i in ids if not (skip_special_tokens and i in self.skipped)])

    def decode_batch(self, batch: list[list[int]]) -> Any:
        return self.inner.decode_batch(batch)

    def vocab_size(self) -> Any:
        return self.inner.n_vocab


class OnSentencepiece:
    thread_safe = True

    def __init__(self, files: Tokenizer) -> None:
        import sentencepiece

        self.inner = sentencepiece.SentencePieceProcessor(model_file=f"{files.folder}/{files.model_file}")
        self.skipped = {marker.id for marker in files.markers if marker.special}

    def encode(self, text: str) -> Any:
        return self.inner.encode(text)

    def encode_batch(self, texts: list[str]) -> Any:
        return self.inner.encode(texts)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        kept = [i for i in ids if not (skip_special_tokens and i in self.skipped)]
        return self.inner.decode(kept) if kept else ""


def load(path: str) -> Any:
    files = load_tokenizer(path)
    return {"json": OnTokenizers, "ranks": OnTiktoken, "sentencepiece": OnSentencepiece}[files.format](files)
