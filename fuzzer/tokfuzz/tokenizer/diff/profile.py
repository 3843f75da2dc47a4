"""A tokenizer in the one form that all formats are compared in: the terms of a `tokenizer.json`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tokfuzz.model.display import token_source
from tokfuzz.model.text import expression
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.byte_level import ALPHABET, unspell
from tokfuzz.tokenizer.formats.document import Document

Pair = tuple[str, str]
_LONGEST_SHOWN = 60


@dataclass(frozen=True, eq=False)
class Profile:
    """Profiles share their documents, so a document is never changed in place."""

    tokenizer: Tokenizer
    document: Document
    is_translated: bool = False
    """The files have another format, so the document holds settings that they could not have chosen otherwise."""
    placeholders: frozenset[str] = frozenset()
    """Markers that stand in the document's vocabulary only to keep their ids. The model cannot produce them."""
    scores: dict[str, float] | None = None
    """The score of each token, if scores and not a list of merges decide how text is cut."""
    extras: dict[str, Any] = field(default_factory=dict)
    """The format's settings that change ids or text and have no place in a document, unless they are at defaults."""
    native: dict[str, Any] = field(default_factory=dict)
    """The format's other settings. They can be compared only with another file of the same format."""
    untranslated: frozenset[str] = frozenset()
    """The parts or model settings that the files name, but whose meaning tokfuzz does not know."""
    sources: dict[str, str] = field(default_factory=dict)
    """For a part of the document, the setting in the files that it was translated from."""
    config: dict[str, Any] | None = None
    """The contents of `tokenizer_config.json`, if there is one."""
    named_tokens: dict[str, Any] = field(default_factory=dict)
    templates: dict[str, str] = field(default_factory=dict)
    """The chat templates by name. The usual one is `default`."""
    unread: tuple[str, ...] = ()
    """What is part of this tokenizer and could not be read into the profile."""

    @cached_property
    def vocab(self) -> dict[str, int]:
        """The tokens that the model can produce, spelled as in the document."""
        vocab = doc.vocab_of(self.document)
        return {t: i for t, i in vocab.items() if t not in self.placeholders} if self.placeholders else vocab

    @cached_property
    def merges(self) -> list[Pair]:
        listed = self.model.get("merges") or ()
        merges: list[Any] = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in listed]
        # Of two equal merges, tokenizers gives the pair the priority of the later one.
        return list(dict.fromkeys(reversed(merges)))[::-1]

    @cached_property
    def added(self) -> dict[str, dict[str, Any]]:
        return {token["content"]: token for token in doc.added_tokens(self.document)}

    @cached_property
    def is_byte_level(self) -> bool:
        return doc.is_byte_level(self.document)

    @property
    def model(self) -> dict[str, Any]:
        model: dict[str, Any] = self.document["model"]
        return model

    def with_parts(self, **parts: Any) -> "Profile":
        return replace(self, document=self.document | parts)

    def with_model(self, **settings: Any) -> "Profile":
        return self.with_parts(model=self.model | settings)

    def bytes_of(self, token: str) -> bytes:
        """The text that a token of the vocabulary stands for."""
        if self.is_byte_level:
            return unspell(token)
        bare = token.removeprefix(self.model.get("continuing_subword_prefix") or "")
        return doc.piece_bytes(bare.removesuffix(self.model.get("end_of_word_suffix") or "") or token, True)

    def show(self, token: str) -> str:
        """A token of the vocabulary as a safe literal. A byte-level token is shown as the text that it spells."""
        if self.is_byte_level and not token.strip(ALPHABET):
            return token_source(unspell(token).decode(errors="surrogateescape"))
        return literal(token)


def literal(text: str) -> str:
    return expression(text, limit=_LONGEST_SHOWN)
