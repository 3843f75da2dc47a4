"""vLLM's Python-parity suite: one `corpus.json`, and a snapshot of ids for each tokenizer."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from tokfuzz.backends.catalogue import is_kimi
from tokfuzz.model.case import Call
from tokfuzz.model.text import to_parts
from tokfuzz.output.suites.suite import Suite

FILE_NAME = "corpus.json"
_NO_PREFIX = {"text": "", "repeat": 0}
EMPTY_CORPUS: dict[str, Any] = {
    "special_token_placeholder": "{special}",
    "tokenizer_json_overrides": {
        "truncation": {"direction": "Right", "max_length": 16, "strategy": "LongestFirst", "stride": 0},
        "padding": {
            "strategy": {"Fixed": 8192},
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "<pad>",
        },
    },
    "prefixes": {"none": _NO_PREFIX},
    "cases": [],
}


def add_case(corpus: dict[str, Any], name: str, call: Call) -> None:
    """vLLM writes a text as a shared, repeated prefix and a suffix. A run that opens the text is its prefix."""
    unit, count = (to_parts(call.text) or (("", 0),))[0]
    prefix, suffix = _NO_PREFIX, call.text
    if count > 1:
        prefix, suffix = {"text": unit, "repeat": count}, call.text[len(unit) * count :]
    key = next((key for key, known in corpus["prefixes"].items() if known == prefix), None)
    if key is None:
        key = f"run_{hashlib.sha256(json.dumps(prefix).encode()).hexdigest()[:10]}"
        corpus["prefixes"][key] = prefix
    adds = call.option("add_special_tokens")
    corpus["cases"].append({"name": name, "prefix": key, "suffix": suffix, "add_special_tokens": adds})


def special_token(suite: Suite) -> str:
    """The token that replaces the corpus's placeholder for this tokenizer."""
    return (suite.tokenizer.named_tokens or {}).get("eos_token") or ""


def _files_to_download(suite: Suite) -> list[str]:
    """vLLM's test loads the first of these files as the tokenizer, and does not need the model's Python."""
    tokenizer = suite.tokenizer
    own = [
        name
        for name in (tokenizer.rank_file, tokenizer.model_file, tokenizer.json_file)
        if name in tokenizer.ref.hashes
    ]
    return [
        *filter(None, own[:1]),
        *(name for name in ("tokenizer_config.json", "config.json") if name in tokenizer.ref.hashes),
    ]


def files(
    corpus: dict[str, Any], snapshots: Sequence[tuple[Suite, dict[str, list[int]]]]
) -> dict[str, bytes]:
    """`snapshots` gives each tokenizer's ids, by the name of the case."""
    written = {FILE_NAME: (json.dumps(corpus, indent=2) + "\n").encode()}
    for suite, ids in snapshots:
        ref = suite.tokenizer.ref
        head = {
            "model": ref.name,
            "revision": ref.revision or "",
            "files": _files_to_download(suite),
            "tokenizer_mode": "auto",
            "trust_remote_code": is_kimi(suite.tokenizer),
            "transformers": suite.versions.get("transformers", "unused"),
            "tokenizers": suite.versions.get("tokenizers", "unused"),
            "corpus_sha256": hashlib.sha256(written[FILE_NAME]).hexdigest(),
            "special_token": special_token(suite),
        }
        rows = ",\n".join(f"    {json.dumps(name)}: {row}" for name, row in ids.items())
        snapshot = f'{json.dumps(head, indent=2)[:-2]},\n  "ids": {{\n{rows}\n  }}\n}}\n'
        written[f"{suite.key}.json"] = snapshot.encode()
    return written
