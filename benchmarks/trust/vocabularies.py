"""Reads a tokenizer's folder with the library that tokfuzz takes as its reference."""

import ast
import base64
import json
import re
from collections.abc import Callable
from pathlib import Path

BUILTIN = "builtin"
GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The pattern that the ByteLevel pre-tokenizer has built in.
BYTE_LEVEL_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# tiktoken's regex engine runs out of stack on about a million spaces.
LONGEST_WHITESPACE = 900_000

Encoder = Callable[[str], list[int]]


class Vocabulary:
    """What the two formats share. It keeps no state between calls, so many backends can use one."""

    pattern: str

    def __init__(self, folder: Path, added_tokens: list[dict]) -> None:
        self.config = json.loads((folder / "tokenizer_config.json").read_bytes())
        self.markers = {token["content"]: token["id"] for token in added_tokens}
        self.marker_texts = {token["id"]: token["content"] for token in added_tokens}
        self.special_ids = {token["id"] for token in added_tokens if token["special"]}
        longest_first = sorted(self.markers, key=len, reverse=True)
        self.marker_regex = re.compile("(" + "|".join(map(re.escape, longest_first)) + ")")
        self._encoders: dict[str, Encoder] = {}

    def encoder(self, pattern: str) -> Encoder:
        """Splits a text by this pattern and merges each piece. It recognises no marker."""
        if pattern not in self._encoders:
            self._encoders[pattern] = self._build_encoder(pattern)
        return self._encoders[pattern]

    def split_at_markers(self, text: str) -> list[str | int]:
        """Texts at even places, which may be empty, and the ids of the markers between them."""
        parts = self.marker_regex.split(text)
        parts[1::2] = [self.markers[marker] for marker in parts[1::2]]
        return parts

    def _build_encoder(self, pattern: str) -> Encoder:
        raise NotImplementedError


class RankVocabulary(Vocabulary):
    """The built-in rank file, on tiktoken."""

    def __init__(self, folder: Path) -> None:
        added = json.loads((folder / "tokenizer_config.json").read_bytes())["added_tokens_decoder"]
        super().__init__(folder, [token | {"id": int(number)} for number, token in added.items()])
        lines = map(bytes.split, (folder / "tiktoken.model").read_bytes().splitlines())
        self._ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
        self._bytes = {rank: token for token, rank in self._ranks.items()}
        self._bytes |= {number: text.encode() for number, text in self.marker_texts.items()}
        self.size = len(self._bytes)
        self.pattern = ast.literal_eval((folder / "tokenizer.py").read_text().partition("=")[2].strip())

    def _build_encoder(self, pattern: str) -> Encoder:
        import tiktoken

        encoding = tiktoken.Encoding("trust", pat_str=pattern, mergeable_ranks=self._ranks, special_tokens={})

        def encode(text: str) -> list[int]:
            if len(text) > LONGEST_WHITESPACE and any(
                len(run) > LONGEST_WHITESPACE for run in re.findall(r"\s+", text)
            ):
                raise NotImplementedError("tiktoken fails on so much whitespace")
            return encoding.encode_ordinary(text)

        return encode

    def decode(self, ids: list[int]) -> str:
        return b"".join(self._bytes[token] for token in ids).decode(errors="replace")


class JsonVocabulary(Vocabulary):
    """A byte-level tokenizer.json with no normalizer, on tokenizers."""

    pattern = BYTE_LEVEL_PATTERN

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.size = self._tokenizer.get_vocab_size()
        added = sorted(self._tokenizer.get_added_tokens_decoder().items())
        super().__init__(
            folder,
            [{"id": number, "content": token.content, "special": token.special} for number, token in added],
        )

    def _build_encoder(self, pattern: str) -> Encoder:
        from tokenizers import Regex, Tokenizer, pre_tokenizers

        plain = Tokenizer(self._tokenizer.model)
        if pattern == self.pattern:
            plain.pre_tokenizer = self._tokenizer.pre_tokenizer
        elif isinstance(self._tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
            to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
            split = pre_tokenizers.Split(Regex(pattern), "isolated")
            plain.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
        else:
            raise ValueError("only a tokenizer that splits in one step can be given another pattern")
        return lambda text: plain.encode(text, add_special_tokens=False).ids

    def decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)


def read_vocabulary(folder: Path) -> Vocabulary:
    return RankVocabulary(folder) if (folder / "tiktoken.model").exists() else JsonVocabulary(folder)
