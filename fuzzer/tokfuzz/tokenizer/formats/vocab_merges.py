"""Reads `vocab.json` with `merges.txt`, the files of GPT-2, by converting them to a `tokenizer.json`."""

from dataclasses import replace

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer, distinct_markers, make_marker
from tokfuzz.tokenizer.formats import tokenizer_json
from tokfuzz.tokenizer.formats.base import Format, PathsByName
from tokfuzz.tokenizer.formats.byte_level import ALPHABET
from tokfuzz.tokenizer.formats.configs import Configs, read_object
from tokfuzz.tokenizer.formats.document import check_document
from tokfuzz.tokenizer.formats.families import GPT2_PATTERN, QWEN_PATTERN, given_pattern
from tokfuzz.tokenizer.formats.patterns import covers_all_text, for_oniguruma
from tokfuzz.user_files import read_text

VOCAB_FILE, MERGES_FILE = "vocab.json", "merges.txt"
_GPT2_CLASSES = ("GPT2", "Roberta", "Bart", "GPTNeoX", "CodeGen", "Longformer", "Whisper", "None")


def _read(draft: Tokenizer, files: PathsByName, configs: Configs) -> Tokenizer:
    vocab = read_object(files[VOCAB_FILE])
    lines = (line.rstrip("\r") for line in read_text(files[MERGES_FILE]).split("\n"))
    merges = [line for line in lines if line.strip() and not line.startswith("#version")]
    class_name = str(configs.settings.get("tokenizer_class"))
    qwen = class_name.startswith("Qwen2")
    usual = QWEN_PATTERN if qwen else GPT2_PATTERN if class_name.startswith(_GPT2_CLASSES) else None
    pattern = given_pattern(draft.ref.pattern) or usual
    where = f"{files[VOCAB_FILE]} with {MERGES_FILE}"
    if pattern is None:
        raise TokfuzzError(f"the split pattern of {where} is unknown; give it with --pattern")
    covers_all_text(pattern)  # Called because it refuses an invalid pattern.
    end_of_text = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
    named = configs.named_tokens or (end_of_text if "<|endoftext|>" in vocab else {})
    try:
        implied = [make_marker(text, vocab[text], True) for text in named.values() if text in vocab]
        markers = distinct_markers([*configs.markers, *implied])
        document = tokenizer_json.byte_level_document(vocab, merges, for_oniguruma(pattern), markers)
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
    draft = replace(draft, json_file=tokenizer_json.CONVERTED_JSON, named_tokens=named)
    tokenizer_json.write_document((draft.folder / tokenizer_json.CONVERTED_JSON).parent, document, draft)
    return tokenizer_json.finish_json(draft, document)


FORMAT = Format((VOCAB_FILE, MERGES_FILE), _read, takes_pattern=True)
