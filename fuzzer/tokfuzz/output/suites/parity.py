"""Writes tokfuzz's own suite format. It holds every operation and the pins, with a JSON Schema and a pytest
file that runs without tokfuzz."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokfuzz.backends.standalone import standalone_sources
from tokfuzz.compare import leeway
from tokfuzz.model.case import Call
from tokfuzz.model.case_json import case_to_json
from tokfuzz.model.outcome import Failure, outcome_digest, outcome_to_json
from tokfuzz.model.results import COUNT, unpack
from tokfuzz.output.suites.parity_schema import FORMAT, FORMAT_VERSION, schema
from tokfuzz.output.suites.suite import Answer, Export, Fixture, Suite

FILE_NAME = "parity.json"
_SCHEMA_FILE = "parity.schema.json"
_PACKAGE = "parity_adapters"
_RUNNER = Path(__file__).with_name("runner")


def write(suites: Sequence[Suite], *, with_tokenizers: bool = True) -> Export:
    export = Export()
    blocks = []
    for suite in suites:
        folder = suite.tokenizer.folder
        files = {
            path.relative_to(folder).as_posix(): path
            for path in sorted(folder.rglob("*"))
            if path.is_file() and not path.name.startswith((".", "tokfuzz-"))
        }
        if with_tokenizers:
            export.files |= {f"tokenizers/{suite.key}/{name}": path for name, path in files.items()}
            # Git would otherwise change line ends on Windows, and with them the hashes.
            export.files["tokenizers/.gitattributes"] = b"* -text\n"
        export.held += suite.fixtures
        export.warnings += (
            f"the suite cannot tell when {f.name} is fixed: {f.unchecked}. `tokfuzz replay` can"
            for f in suite.fixtures
            if f.unchecked
        )
        head = {"key": suite.key, "versions": dict(sorted(suite.versions.items()))}
        tokenizer = json.dumps(_tokenizer(suite, files))
        # Each case has its own line, so that a diff shows which cases changed.
        cases = ",\n".join(json.dumps(_case(fixture), separators=(",", ":")) for fixture in suite.fixtures)
        blocks.append(f'{json.dumps(head)[:-1]},\n"tokenizer": {tokenizer},\n"cases": [\n{cases}\n]}}')
    top = json.dumps({"$schema": _SCHEMA_FILE, "format": FORMAT, "version": FORMAT_VERSION})[:-1]
    host = (_RUNNER / "parity_host.py").read_text("utf-8")
    body = ",\n".join(blocks)
    export.files |= {
        FILE_NAME: f'{top}, "suites": [\n{body}\n]}}\n'.encode(),
        _SCHEMA_FILE: (json.dumps(schema(), indent=1) + "\n").encode(),
        "test_parity.py": _RUNNER / "parity_tests.py",
        "parity_host.py": host.replace("from tokfuzz.", f"from {_PACKAGE}.").encode(),
        "parity_leeway.py": Path(leeway.__file__),
        **standalone_sources(_PACKAGE),
    }
    return export


def _tokenizer(suite: Suite, files: dict[str, Path]) -> dict[str, Any]:
    tokenizer = suite.tokenizer
    return {
        "name": tokenizer.ref.name,
        "revision": tokenizer.ref.revision,
        "format": tokenizer.format,
        "hashes": dict(sorted(tokenizer.ref.hashes.items())),
        "variant": tokenizer.mutation and tokenizer.mutation.description,
        "files": {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()},
        "rank_file": tokenizer.rank_file,
        "json_file": tokenizer.json_file,
        "pattern": tokenizer.pattern,
        "markers": [[marker.text, marker.id, marker.special] for marker in tokenizer.markers],
    }


def _case(fixture: Fixture) -> dict[str, Any]:
    data: dict[str, Any] = {"name": fixture.name}
    if finding := fixture.finding:
        data["finding"] = {
            "id": finding.id,
            "library": finding.library,
            "title": finding.title,
            "strict": finding.strict,
        }
        if fixture.unchecked:
            data["finding"]["unchecked"] = fixture.unchecked
    if fixture.private:
        data["private"] = True
    if fixture.pins:
        data["pins"] = [pin._asdict() for pin in fixture.pins]
    expected = [_expected(*pair) for pair in zip(fixture.case, fixture.answers, strict=True)]
    return data | case_to_json(fixture.case, compact=True) | {"expected": expected}


def _expected(call: Call, answer: Answer) -> dict[str, Any]:
    outcome = answer.outcome
    data: dict[str, Any] = {"reference": answer.reference} if answer.reference else {}
    if answer.policy:
        data["policy"] = answer.policy
    if answer.leeway is not None:
        data["leeway"] = answer.leeway
    if call.operation.result_type is COUNT and isinstance(outcome, int | bytes):
        return data | {"count": outcome if isinstance(outcome, int) else len(unpack(outcome))}
    if isinstance(outcome, int):
        return data | {"none": "count"}
    if isinstance(outcome, Failure):
        # The error's message is left out, because it may vary from run to run or name a local file.
        refused = outcome.kind == "error" and answer.policy
        return data | ({"error": outcome.message.partition(":")[0]} if refused else {"none": outcome.kind})
    ((field, value),) = outcome_to_json(outcome, call.op).items()
    return data | {"length": len(value), "checksum": outcome_digest(outcome), field: value}
