"""Reads `vocab.json` with `merges.txt`, the files of GPT-2, by converting them to a `tokenizer.json`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats import model_classes, tokenizer_json
from tokfuzz.tokenizer.formats.base import Format, PathsByName
from tokfuzz.tokenizer.formats.byte_level import ALPHABET
from tokfuzz.tokenizer.formats.configs import Configs, read_object
from tokfuzz.tokenizer.formats.document import check_document
from tokfuzz.tokenizer.formats.families import GPT2_PATTERN, QWEN_PATTERN, given_pattern
from tokfuzz.tokenizer.formats.patterns import covers_all_text, for_oniguruma
from tokfuzz.user_files import read_text

VOCAB_FILE, MERGES_FILE = "vocab.json", "merges.txt"
_GPT2_CLASSES = ("gpt2", "gptneox", "codegen", "whisper")
_ROBERTA_CLASSES = ("roberta", "bart", "longformer", "led", "mvp")
_GPT2_NAMES = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
_ROBERTA_NAMES = {
    "bos_token": "<s>",
    "cls_token": "<s>",
    "eos_token": "</s>",
    "sep_token": "</s>",
    "unk_token": "<unk>",
    "pad_token": "<pad>",
    "mask_token": "<mask>",
}


def _post_processor(name: str, configs: Configs, named: dict[str, str], markers: Sequence[Marker]) -> Any:
    """None if the model's class puts no token around a text."""
    if name in _ROBERTA_CLASSES:
        first, last = ((_ROBERTA_NAMES | named)[role] for role in ("cls_token", "sep_token"))
        return model_classes.roberta_processing(first, last, markers, configs)
    if name == "whisper":
        start, end = ["<|startoftranscript|>", "<|notimestamps|>", "A"], "<|endoftext|>"
        pair = model_classes.template(start, ["B", end], markers)["pair"]
        return model_classes.template([*start, end], [], markers) | {"pair": pair}
    if configs.settings.get("add_bos_token") and (bos := named.get("bos_token")):
        return model_classes.template([bos, "A"], [bos, "B"], markers)
    return None


def read_merges(path: Path) -> list[str]:
    lines = (line.rstrip("\r") for line in read_text(path).split("\n"))
    return [line for line in lines if line.strip() and not line.startswith("#version")]


def _read(draft: Tokenizer, files: PathsByName, configs: Configs) -> Tokenizer:
    vocab, merges = read_object(files[VOCAB_FILE]), read_merges(files[MERGES_FILE])
    name = model_classes.class_of(configs)
    qwen, roberta = name.startswith(("qwen2", "qwen3")), name in _ROBERTA_CLASSES
    is_gpt2 = roberta or name in _GPT2_CLASSES or not configs.settings.get("tokenizer_class")
    usual = QWEN_PATTERN if qwen else GPT2_PATTERN if is_gpt2 else None
    pattern = given_pattern(draft.ref.pattern) or usual
    where = f"{files[VOCAB_FILE]} with {MERGES_FILE}"
    if pattern is None:
        raise TokfuzzError(f"the split pattern of {where} is unknown; give it with --pattern")
    covers_all_text(pattern)  # Called because it refuses an invalid pattern.
    named = model_classes.named_tokens(configs, _ROBERTA_NAMES if roberta else _GPT2_NAMES, vocab)
    try:
        markers = model_classes.markers_of(configs, named, vocab)
        document = tokenizer_json.byte_level_document(vocab, merges, for_oniguruma(pattern), markers)
        document["post_processor"] = (
            _post_processor(name, configs, named, markers) or document["post_processor"]
        )
        check_document(document)
    except (TypeError, ValueError) as error:
        raise TokfuzzError(f"{where} is truncated or malformed: {error}") from error
    if ALPHABET[ord(" ")] not in vocab or any(merge.endswith("</w>") for merge in merges[:100]):
        raise TokfuzzError(f"{where} is not byte-level BPE; save it as a tokenizer.json first")
    if len(vocab) - len(merges) > len(vocab) // 10 + 2 * len(ALPHABET) + len(markers):
        raise TokfuzzError(f"{files[MERGES_FILE]} is truncated: {len(merges)} merges for {len(vocab)} tokens")
    if qwen:
        document["normalizer"] = {"type": "NFC"}
    if configs.settings.get("add_prefix_space") and pattern == GPT2_PATTERN:
        document["pre_tokenizer"]["add_prefix_space"] = True
    return model_classes.finish_rebuilt(replace(draft, named_tokens=named), document, configs, roberta)


FORMAT = Format((VOCAB_FILE, MERGES_FILE), _read, takes_pattern=True)
