"""vLLM's Python-parity suite: one `corpus.json`, and a snapshot of ids for each tokenizer."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from tokfuzz.backends.catalogue import is_kimi
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case, make_call
from tokfuzz.model.case_json import case_from_json
from tokfuzz.model.outcome import unpack
from tokfuzz.model.text import to_parts
from tokfuzz.output.suites.fields import expect, required
from tokfuzz.output.suites.suite import Export, Fixture, Suite, differs_as, foreign_obstacle
from tokfuzz.user_files import read_json

FILE_NAME = "corpus.json"
_NO_PREFIX = {"text": "", "repeat": 0}
_LATER_CALL = re.compile(r"__call\d+$")
_EMPTY_CORPUS = {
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


def write(suites: Sequence[Suite], extend: Path | None = None) -> Export:
    """Every snapshot answers every case, so a case must suit all the tokenizers."""
    export = Export()
    corpus = read_json(extend) if extend else json.loads(json.dumps(_EMPTY_CORPUS))
    originals = [suite for suite in suites if not suite.tokenizer.mutation]
    ids = {suite.key: _existing_ids(corpus, str(extend), suite) for suite in originals}
    names = {entry["name"] for entry in corpus["cases"]}
    candidates = list(_candidates(suites, corpus["special_token_placeholder"], export))
    calls = [call for _, _, case in candidates for call in case]
    answers = {suite.key: iter(suite.ask(calls)) for suite in originals}
    for suite, fixture, case in candidates:
        outcomes = {key: [next(stream).outcome for _ in case] for key, stream in answers.items()}
        failing = [key for key, own in outcomes.items() if not all(isinstance(o, bytes) for o in own)]
        obstacle = f"the reference of {failing[0]} gives no ids for it" if failing else None
        if not export.admits(suite, fixture, obstacle):
            continue
        for i, call in enumerate(case):
            name = f"{fixture.name}__call{i + 1}" if len(case) > 1 else fixture.name
            if name not in names:
                names.add(name)
                corpus["cases"].append(_entry(name, call, corpus["prefixes"]))
                for key, own in outcomes.items():
                    ids[key][name] = own[i]
    content = (json.dumps(corpus, indent=2) + "\n").encode()
    export.files[FILE_NAME] = content
    for suite in originals:
        export.files[f"{suite.key}.json"] = _snapshot(suite, content, ids[suite.key])
        if not suite.tokenizer.ref.revision:
            export.warnings.append(
                f"{suite.key} is not from the Hub: set model and revision in {suite.key}.json"
            )
    if extend:
        export.warnings.append(f"snapshots of other tokenizers must be made again for the new {FILE_NAME}")
    return export


def _candidates(
    suites: Sequence[Suite], placeholder: str, export: Export
) -> Iterator[tuple[Suite, Fixture, Case]]:
    for suite in suites:
        needs_ordinary = differs_as(suite, "encode")
        for fixture in suite.fixtures:
            obstacle = foreign_obstacle(suite, fixture, ("encode", "encode_ordinary"))
            if not obstacle and fixture.name in needs_ordinary:
                obstacle = "it needs markers to be read as plain text"
            if not obstacle and any(placeholder in call.payload for call in fixture.case):
                obstacle = f"it holds {placeholder}, which has no escape"
            if obstacle:
                export.admits(suite, fixture, obstacle)
            else:
                yield suite, fixture, tuple(call._replace(op="encode") for call in fixture.case)


def _special_token(suite: Suite) -> str:
    return (suite.tokenizer.named_tokens or {}).get("eos_token") or ""


def _existing_ids(corpus: Any, where: str, suite: Suite) -> dict[str, Any]:
    named = list(_calls(corpus, where, _special_token(suite)))
    ids = {}
    for (name, _), answer in zip(named, suite.ask([call for _, call in named]), strict=True):
        if not isinstance(answer.outcome, bytes):
            raise TokfuzzError(f"{where}: the reference of {suite.key} gives no ids for the case {name}")
        ids[name] = answer.outcome
    return ids


def _entry(name: str, call: Call, prefixes: dict[str, Any]) -> dict[str, Any]:
    unit, count = (to_parts(call.payload) or (("", 0),))[0]
    prefix, suffix = _NO_PREFIX, call.payload
    if count > 1:
        prefix, suffix = {"text": unit, "repeat": count}, call.payload[len(unit) * count :]
    key = next((key for key, known in prefixes.items() if known == prefix), None)
    if key is None:
        key = f"run_{hashlib.sha256(json.dumps(prefix).encode()).hexdigest()[:10]}"
        prefixes[key] = prefix
    adds = call.option("add_special_tokens")
    return {"name": name, "prefix": key, "suffix": suffix, "add_special_tokens": adds}


def _snapshot(suite: Suite, corpus: bytes, ids: dict[str, Any]) -> bytes:
    ref = suite.tokenizer.ref
    head = {
        "model": ref.name,
        "revision": ref.revision or "",
        "files": sorted(ref.hashes),
        "tokenizer_mode": "auto",
        "trust_remote_code": is_kimi(suite.tokenizer),
        "transformers": suite.versions.get("transformers", "unused"),
        "tokenizers": suite.versions.get("tokenizers", "unused"),
        "corpus_sha256": hashlib.sha256(corpus).hexdigest(),
        "special_token": _special_token(suite),
    }
    rows = ",\n".join(f"    {json.dumps(name)}: {unpack(packed)}" for name, packed in ids.items())
    return f'{json.dumps(head, indent=2)[:-2]},\n  "ids": {{\n{rows}\n  }}\n}}\n'.encode()


def _calls(corpus: Any, path: str, special_token: str | None) -> Iterator[tuple[str, Call]]:
    placeholder = required(corpus, "special_token_placeholder", str, path)
    prefixes = required(corpus, "prefixes", dict, path)
    if not placeholder:
        raise TokfuzzError(f"{path}: special_token_placeholder is empty")
    for i, entry in enumerate(required(corpus, "cases", list, path)):
        where = f"{path}, cases[{i}]"
        key, suffix = required(entry, "prefix", str, where), required(entry, "suffix", str, where)
        if key not in prefixes:
            raise TokfuzzError(f"{where}: prefix {key[:40]!r} is not among the prefixes")
        at = f"{path}, prefixes.{key}"
        run = [required(prefixes[key], "text", str, at), required(prefixes[key], "repeat", int, at)]
        if special_token is not None:
            suffix = suffix.replace(placeholder, special_token)
        (call,) = case_from_json({"calls": [{"op": "encode", "text": [run, [suffix, 1]]}]}, where)
        adds = expect(entry.get("add_special_tokens", False), bool, f"{where}: add_special_tokens")
        yield required(entry, "name", str, where), make_call("encode", call.payload, add_special_tokens=adds)


def read(data: Any, path: Path) -> Iterator[Case]:
    """The placeholder becomes the special token of each snapshot beside the file; with none, it stays."""
    for special_token in _special_tokens(path) or [None]:
        named = _calls(data, str(path), special_token)
        for _, group in groupby(named, lambda pair: _LATER_CALL.sub("", pair[0])):
            yield tuple(call for _, call in group)


def _special_tokens(path: Path) -> list[str | None]:
    tokens: list[str | None] = []
    for neighbour in sorted(set(path.parent.glob("*.json")) - {path}):
        with suppress(TokfuzzError):
            data = read_json(neighbour)
            if is_snapshot(data) and isinstance(data.get("special_token"), str):
                tokens.append(data["special_token"])
    return list(dict.fromkeys(tokens))


def is_snapshot(data: Any) -> bool:
    return isinstance(data, dict) and "corpus_sha256" in data
