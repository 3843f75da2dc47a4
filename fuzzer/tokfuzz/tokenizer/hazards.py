"""Warnings about settings in the user's own files on which libraries are known to disagree."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.configs import read_configs
from tokfuzz.tokenizer.formats.document import Document
from tokfuzz.tokenizer.formats.patterns import covers_all_text
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON
from tokfuzz.tokenizer.tokens import read_table

_EXAMPLES = 4


def hazards(tokenizer: Tokenizer) -> list[str]:
    """A sentence for each risky setting. Any text from the files is quoted and escaped."""
    warnings = list(_in_vocabulary(tokenizer))
    if tokenizer.json_file not in (None, CONVERTED_JSON):
        document = doc.document_of(tokenizer)
        warnings += [*_in_settings(tokenizer, document), *_between_files(tokenizer, document)]
    return warnings


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _EXAMPLES} more" if len(items) > _EXAMPLES else ""
    return ", ".join(items[:_EXAMPLES]) + more


def _in_vocabulary(tokenizer: Tokenizer) -> Iterator[str]:
    if missing := read_table(tokenizer.folder)["missing"]:
        listed = ("bytes " if len(missing) > 1 else "byte ") + _some([f"0x{byte:02x}" for byte in missing])
        yield f"no token stands for {listed}: some libraries drop such a byte and others fail"
    if not (tokenizer.rank_file and tokenizer.pattern):
        return
    if not tokenizer.lossless and not covers_all_text(tokenizer.pattern):
        yield "the split pattern leaves some text unmatched, and tiktoken drops that text"
    texts = sorted(marker.text for marker in tokenizer.markers)
    if nested := [f"{short!r} begins {long!r}" for short, long in pairwise(texts) if long.startswith(short)]:
        yield f"one marker begins another ({_some(nested)}): tiktoken does not prefer the longer one"


def _in_settings(tokenizer: Tokenizer, document: Document) -> Iterator[str]:
    if document.get("truncation"):
        yield "tokenizer.json has a truncation block: the reference ignores it, as transformers does"
    if tokenizer.own_padding:
        yield (
            "tokenizer.json has a padding block: backends are compared without it, "
            "and one that obeys it gets one finding for that"
        )
    elif document.get("padding"):
        yield "tokenizer.json has a padding block: the reference ignores it, as transformers does"
    if document["model"].get("dropout"):
        yield "tokenizer.json sets BPE dropout, so the ids of a text are random"
    for flag in doc.STRIPPING_FLAGS:
        # `<mask>` strips spaces in most models and never occurs in a prompt, so it is not worth a warning.
        flagged = [
            t["content"] for t in doc.added_tokens(document) if t.get(flag) and t["content"] != "<mask>"
        ]
        if flagged:
            yield f"{flag} is set on {_some(list(map(repr, flagged)))}: not every library honours it"
    bos, template = (tokenizer.named_tokens or {}).get("bos_token"), tokenizer.chat_template or ""
    if bos in doc.inserted_tokens(document) and ("bos_token" in template or str(bos) in template):
        yield (
            f"the chat template writes {bos!r} and the post-processor adds it too: "
            "a rendered prompt gets two unless it is encoded with add_special_tokens off"
        )


def _between_files(tokenizer: Tokenizer, document: Document) -> Iterator[str]:
    normalizers = doc.step_types(document, "normalizer")
    if normalizers and (tokenizer.rank_file or "tekken.json" in tokenizer.ref.hashes):
        yield f"tokenizer.json normalizes text ({_some(list(map(repr, normalizers)))}) and the ranks do not"
    names = ("tokenizer_config.json", "added_tokens.json")
    configs = read_configs({name: path for name in names if (path := tokenizer.folder / name).exists()})
    in_json = {marker.text: marker.id for marker in doc.markers_of(document)}
    if differing := [repr(m.text) for m in configs.markers if in_json.get(m.text) != m.id]:
        yield f"tokenizer.json lacks, or has another id for, the configured token {_some(differing)}"
