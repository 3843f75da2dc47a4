"""Builds small tokenizers out of chosen parts of a large one, for `search.py` to try."""

import copy
import json
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from tokfuzz.model.case import Case, ids_of, texts_of
from tokfuzz.model.payloads import SEGMENTS
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.byte_level import ALPHABET
from tokfuzz.tokenizer.formats.document import Document
from tokfuzz.tokenizer.formats.ranks import RANK_FILE, finish_ranks, read_ranks, write_ranks
from tokfuzz.tokenizer.formats.tokenizer_json import JSON_FILE, finish_json, write_document

T = TypeVar("T", str, bytes)

FILLER = "<|hole_{}|>"
"""The token that fills an unused id, where a library or a model type allows no gaps between ids."""

# These steps are never deleted. They define how tokens are spelled, so deleting one would test something else.
_SPELLING_STEPS = ("ByteLevel", "Metaspace")


@dataclass(frozen=True)
class Subset:
    tokens: tuple[Any, ...]
    """The tokens that may be deleted, in the vocabulary's order. Tokens that every subset needs are not listed."""
    markers: tuple[str, ...]
    pattern: str | None
    settings: tuple[tuple[str, int], ...] = ()
    """The settings that are kept, each as a key of the document and the index of a step under that key."""
    merges: tuple[tuple[str, str], ...] = ()
    fill_holes: bool = False


def number_bytes(taken: Collection[int], tokens: Iterable[T]) -> dict[T, int]:
    """Give the tokens the lowest free ids, in order. A compact form relies on this to leave single bytes out."""
    return dict(zip(tokens, (i for i in count() if i not in taken), strict=False))


class _Parts:
    """The parts of a tokenizer that a case can use. Subclasses build a tokenizer from a subset of them."""

    def __init__(self, tokenizer: Tokenizer, case: Case) -> None:
        self.tokenizer = tokenizer
        self.ids = {i for call in case for i in ids_of(call)}
        self.chat = any(call.operation.uses_template for call in case)
        self.texts = [text for call in case for text in texts_of(call)]
        for call in case:
            if call.holds(SEGMENTS):
                self.texts.append("".join(texts_of(call)))
            elif call.operation.uses_template:
                self.texts += [json.dumps(call.payload, ensure_ascii=False), tokenizer.chat_template or ""]
                self.texts.append(tokenizer.tool_use_template or "")

    def markers(self, occurs: Callable[[bytes], bool]) -> tuple[str, ...]:
        return tuple(
            marker.text
            for marker in self.tokenizer.markers
            if marker.id in self.ids or occurs(marker.text.encode()) or (self.chat and not marker.reserved)
        )

    def draft(self, folder: Path, markers: Collection[str]) -> Tokenizer:
        original = self.tokenizer
        return Tokenizer(
            original.ref,
            folder,
            "json",
            size=0,
            family=original.family,
            chat_template=original.chat_template if self.chat else None,
            tool_use_template=original.tool_use_template if self.chat else None,
            named_tokens={role: t for role, t in (original.named_tokens or {}).items() if t in markers},
            mutation=original.mutation,
        )


def _finder(texts: Iterable[str]) -> Callable[[bytes], bool]:
    """A test of whether a token occurs in the texts. It stays quick for 200,000 tokens and a megabyte of text."""
    haystack = "\0".join(set(texts)).encode("utf-8", "surrogatepass")
    if b"\xed" in haystack:
        haystack += "\ufffd".encode()  # A library may replace a lone surrogate with U+FFFD.
    trigrams = set(zip(haystack, haystack[1:], haystack[2:], strict=False))
    present = bytes(set(haystack))
    return lambda token: (
        not token.translate(None, present)
        and trigrams.issuperset(zip(token, token[1:], token[2:], strict=False))
        and token in haystack
    )


class RankParts(_Parts):
    def __init__(self, tokenizer: Tokenizer, case: Case) -> None:
        super().__init__(tokenizer, case)
        assert tokenizer.rank_file is not None
        self.ranks = read_ranks(tokenizer.folder / tokenizer.rank_file)
        self.decoded = {token: rank for token, rank in self.ranks.items() if rank in self.ids}
        occurs = _finder(self.texts)
        tokens = sorted((t for t in self.ranks if len(t) > 1 and occurs(t)), key=self.ranks.__getitem__)
        self.whole = Subset(tuple(tokens), self.markers(occurs), tokenizer.pattern)

    def pruned(self, subset: Subset) -> Subset:
        """Drop the tokens that can no longer be merged from the remaining tokens."""
        kept = {bytes([byte]) for byte in range(256)}
        for token in sorted(subset.tokens, key=len):
            if _joins(token, kept) or not _joins(token, self.ranks):
                kept.add(token)
        return replace(subset, tokens=tuple(token for token in subset.tokens if token in kept))

    def build(self, subset: Subset, folder: Path) -> Tokenizer:
        markers = [m for m in self.tokenizer.markers if m.text in subset.markers or m.id in self.ids]
        singles = [t for byte in range(256) if (t := bytes([byte])) in self.ranks and t not in self.decoded]
        if self.ids:
            ranks = self.decoded | {token: self.ranks[token] for token in subset.tokens}
            taken = {*ranks.values(), *(marker.id for marker in markers), *self.ids}
            ranks |= number_bytes(taken, singles)
        else:
            ranks = number_bytes((), [*singles, *subset.tokens])
            markers = [replace(marker, id=number) for number, marker in enumerate(markers, len(ranks))]
        write_ranks(folder / RANK_FILE, ranks)
        draft = self.draft(folder, {marker.text for marker in markers})
        draft = replace(
            draft, format="ranks", pattern=subset.pattern, markers=tuple(markers), rank_file=RANK_FILE
        )
        tokenizer = finish_ranks(draft, ranks)
        config = json.loads((folder / "converted" / "tokenizer_config.json").read_bytes())
        del config["tokenizer_class"]
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        return tokenizer


def _joins(token: bytes, known: Collection[bytes]) -> bool:
    return any(token[:cut] in known and token[cut:] in known for cut in range(1, len(token)))


def _as_normalized(text: str) -> list[str]:
    """What common normalizers and prefix spaces make of a text."""
    forms = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC", "NFKD"))}
    if not text.isascii():
        forms |= {"".join(c for c in form if not unicodedata.combining(c)) for form in forms}
    return [f" {cased}" for form in forms for cased in {form, form.lower()}]


class DocumentParts(_Parts):
    def __init__(self, tokenizer: Tokenizer, case: Case) -> None:
        super().__init__(tokenizer, case)
        document = self.document = doc.document_of(tokenizer)
        vocab = self.vocab = doc.vocab_of(document)
        occurs = _finder(form for text in self.texts for form in _as_normalized(text))
        meaning, byte_level = doc.tokens_of(document), doc.is_byte_level(document)
        markers = {marker.text for marker in tokenizer.markers}
        occurring = [
            token
            for token in sorted(vocab, key=vocab.__getitem__)
            if token not in markers and occurs(meaning[vocab[token]][not byte_level and token[0] == "▁" :])
        ]
        self.singles = [token for token in ALPHABET if token in vocab] if byte_level else []
        self.always = {token for token, number in vocab.items() if number in self.ids}
        self.always |= {marker.text for marker in tokenizer.markers if marker.id in self.ids}
        if not byte_level:
            self.always |= {t for t in occurring if len(meaning[vocab[t]].decode(errors="replace")) == 1}
        if document["model"].get("byte_fallback"):
            self.always |= set(filter(doc.BYTE_PIECE.fullmatch, vocab))
        self.unknown = self._unknown_token()
        self.always |= {self.unknown} if self.unknown else set()
        known = {*occurring, *self.singles, *self.always}
        merges = [
            (left, right)
            for left, right in doc.merges_of(document)
            if left in known and right in known and doc.merged_token(document, left, right) in known
        ]
        self.merged = {doc.merged_token(document, *merge) for merge in merges}
        stages = ("normalizer", "pre_tokenizer", "post_processor")
        settings = [
            (s, i) for s in stages for i, step in enumerate(doc.steps(document, s)) if _optional(s, step)
        ]
        settings += [(key, 0) for key in ("truncation", "padding") if document.get(key)]
        settings += [("ignore_merges", 0)] if document["model"].get("ignore_merges") else []
        tokens = tuple(token for token in occurring if token not in self.always and token not in self.singles)
        splits = [step for step in doc.steps(document, "pre_tokenizer") if step["type"] == "Split"]
        pattern = splits[0]["pattern"].get("Regex") if len(splits) == 1 else None
        self.whole = Subset(tokens, self.markers(occurs), pattern, tuple(settings), tuple(merges))

    def _unknown_token(self) -> str | None:
        model = self.document["model"]
        token = model.get("unk_token") if model.get("unk_id") is None else model["vocab"][model["unk_id"]][0]
        return token if token in self.vocab else None

    def pruned(self, subset: Subset) -> Subset:
        """Drop the merges that use a deleted token, and the tokens that no remaining merge produces."""
        wanted = {*subset.tokens, *self.always}
        kept = {*self.singles, *self.always, *(wanted - self.merged)}
        merges = set()
        for merge in sorted(subset.merges, key=lambda merge: len(doc.merged_token(self.document, *merge))):
            if kept.issuperset(merge) and (token := doc.merged_token(self.document, *merge)) in wanted:
                kept.add(token)
                merges.add(merge)
        return replace(
            subset,
            tokens=tuple(token for token in subset.tokens if token in kept),
            merges=tuple(merge for merge in subset.merges if merge in merges),
        )

    def build(self, subset: Subset, folder: Path) -> Tokenizer:
        document = self._settings(subset)
        needed = {*subset.tokens, *subset.markers, *self.always, *doc.inserted_tokens(document)}
        needed |= {document["padding"]["pad_token"]} if document.get("padding") else set()
        added = [token for token in doc.added_tokens(self.document) if token["content"] in needed]
        original = self.vocab | {token["content"]: token["id"] for token in added}
        ids = self._number(sorted(needed & original.keys(), key=original.__getitem__), original)
        # tokenizers renumbers an added token that is not in the vocabulary. Where ids must keep their meaning, the
        # added tokens go into the vocabulary too.
        vocab = {token: number for token, number in ids.items() if token in self.vocab or self.ids}
        if subset.fill_holes or doc.model_type(self.document) == "Unigram":
            vocab |= {FILLER.format(i): i for i in set(range(max(vocab.values()))) - set(vocab.values())}
        document["model"] |= self._model(dict(sorted(vocab.items(), key=lambda item: item[1])), subset.merges)
        document["added_tokens"] = [token | {"id": ids[token["content"]]} for token in added]
        _renumber_settings(document, ids)
        draft = replace(self.draft(folder, needed), json_file=JSON_FILE)
        write_document(folder, document, draft)
        return finish_json(draft, document)

    def _number(self, tokens: Sequence[str], original: Mapping[str, int]) -> dict[str, int]:
        if not self.ids:
            return number_bytes((), dict.fromkeys([*self.singles, *tokens]))
        ids = {token: original[token] for token in tokens}
        return ids | number_bytes({*ids.values(), *self.ids}, (t for t in self.singles if t not in ids))

    def _model(self, vocab: dict[str, int], merges: Sequence[tuple[str, str]]) -> dict[str, Any]:
        model = self.document["model"]
        if isinstance(model["vocab"], list):
            scores = {token: model["vocab"][self.vocab[token]][1] for token in vocab if token in self.vocab}
            pieces = [[token, scores.get(token, 0.0)] for token in vocab]
            return {"vocab": pieces, "unk_id": vocab.get(self.unknown or "")}
        if "merges" not in model:
            return {"vocab": vocab}
        as_text = not model["merges"] or isinstance(model["merges"][0], str)
        return {"vocab": vocab, "merges": [" ".join(merge) if as_text else list(merge) for merge in merges]}

    def _settings(self, subset: Subset) -> Document:
        document: Document = copy.deepcopy(self.document | {"model": {}, "added_tokens": []})
        document["model"] = dict(self.document["model"])
        for stage in ("normalizer", "pre_tokenizer", "post_processor"):
            members = doc.steps(document, stage)
            kept = [
                s for i, s in enumerate(members) if (stage, i) in subset.settings or not _optional(stage, s)
            ]
            if len(kept) < len(members):
                document[stage] = doc.sequence(stage, kept)
        for key in ("truncation", "padding"):
            if (key, 0) not in subset.settings:
                document[key] = None
        if ("ignore_merges", 0) not in subset.settings:
            document["model"].pop("ignore_merges", None)
        for step in doc.steps(document, "pre_tokenizer"):
            if step["type"] == "Split" and subset.pattern:
                step["pattern"] = {"Regex": subset.pattern}
        return document


def _optional(stage: str, step: Mapping[str, Any]) -> bool:
    return stage == "post_processor" or step["type"] not in _SPELLING_STEPS


def _renumber_settings(document: Document, ids: Mapping[str, int]) -> None:
    if padding := document.get("padding"):
        padding["pad_id"] = ids.get(padding["pad_token"], 0)
    for step in doc.steps(document, "post_processor"):
        for role in step.keys() & {"cls", "sep"}:
            step[role][1] = ids.get(step[role][0], 0)
        for entry in step.get("special_tokens", {}).values():
            entry["ids"] = [ids.get(token, 0) for token in entry["tokens"]]
