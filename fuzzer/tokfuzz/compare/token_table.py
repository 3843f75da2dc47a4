"""What an id means in the tokenizer under test."""

from collections.abc import Iterable
from functools import cached_property

from tokfuzz.model.text import utf8
from tokfuzz.tokenizer.describe import describe
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.document import BYTE_PIECE, is_byte_level, read_document, vocab_of
from tokfuzz.tokenizer.tokens import token_bytes


class TokenTable:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._bytes = token_bytes(tokenizer)
        self._tokenizer = tokenizer
        self.lossless = tokenizer.lossless
        self.markers = {marker.id: marker for marker in tokenizer.markers}
        unknown = None if tokenizer.lossless else (tokenizer.named_tokens or {}).get("unk_token")
        self.control_ids = frozenset(
            m.id for m in tokenizer.markers if m.text != unknown and m.text.strip("<|>[]").lower() != "unk"
        )
        """The ids that plain text must never be encoded to: those of all markers except the unknown token."""

    def __len__(self) -> int:
        return len(self._bytes)

    def bytes_of(self, token: int) -> bytes:
        return self._bytes[token] if token < len(self._bytes) else b""

    def text_of(self, token: int) -> str:
        return self.bytes_of(token).decode(errors="surrogateescape")

    def join(self, ids: Iterable[int]) -> bytes:
        return b"".join(map(self.bytes_of, ids))

    def is_token(self, data: bytes) -> bool:
        """Whether an ordinary token spells just these bytes."""
        return data in self._ids

    def ids_within(self, token: int) -> list[int]:
        """The ordinary tokens that spell a part of this one, shortest first."""
        data = self.bytes_of(token)[:32]
        parts = (data[i : i + size] for size in range(1, len(data)) for i in range(len(data) - size + 1))
        return list(dict.fromkeys(self._ids[part] for part in parts if part in self._ids))

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return {data: token for token, data in enumerate(self._bytes) if token not in self.markers}

    def lacks_a_byte_of(self, text: str) -> bool:
        return not self._missing_bytes.isdisjoint(utf8(text))

    def cannot_spell(self, char: str) -> bool:
        """Whether the character needs byte fallback, or holds a byte that has no token."""
        if self.byte_tokens:
            return char not in self._characters
        return self.lacks_a_byte_of(char)

    @cached_property
    def _characters(self) -> frozenset[str]:
        texts = (self.text_of(token) for token in range(len(self)) if token not in self.byte_tokens)
        return frozenset(text for text in texts if len(text) == 1)

    @cached_property
    def _missing_bytes(self) -> frozenset[int]:
        return frozenset(describe(self._tokenizer).missing_bytes)

    @property
    def byte_level(self) -> bool:
        """Whether decoding only joins the tokens' bytes, and adds or strips no space."""
        return self._spelling[0]

    @property
    def byte_tokens(self) -> frozenset[int]:
        """The ids that stand for one byte in a vocabulary with byte fallback, such as that of `<0x41>`."""
        return self._spelling[1]

    @cached_property
    def _spelling(self) -> tuple[bool, frozenset[int]]:
        tokenizer = self._tokenizer
        if tokenizer.lossless or tokenizer.format in ("ranks", "tekken"):
            return True, frozenset()
        if tokenizer.format == "json" and tokenizer.json_file:
            document = read_document(tokenizer.folder / tokenizer.json_file)
            ids = [token for piece, token in vocab_of(document).items() if BYTE_PIECE.fullmatch(piece)]
            return (True, frozenset()) if is_byte_level(document) else (False, frozenset(ids))
        if b"\xff" not in self._bytes:
            return False, frozenset()
        # SentencePiece gives its 256 byte tokens consecutive ids.
        last = self._bytes.index(b"\xff")
        return False, frozenset(range(last - 255, last + 1))

    def id_class(self, token: int) -> str:
        """`special`, `added`, `reserved`, `unknown`, `partial` (not whole UTF-8) or `ordinary`."""
        if marker := self.markers.get(token):
            return "reserved" if marker.reserved else "special" if marker.special else "added"
        data = self.bytes_of(token)
        if not data:
            return "unknown"
        return "ordinary" if data.decode(errors="ignore").encode() == data else "partial"
