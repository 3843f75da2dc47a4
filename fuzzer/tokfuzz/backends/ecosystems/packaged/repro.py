"""Writes a finding as a program in the library's own language, and the Python lines that run that program.

This module decides which calls the program makes and what it checks. A language's template only spells that out.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.literals import comment, value_of
from tokfuzz.backends.ecosystems.packaged.adapter import without_ids
from tokfuzz.backends.ecosystems.packaged.language import Language
from tokfuzz.backends.ecosystems.packaged.source import AdapterSource
from tokfuzz.backends.ecosystems.repro import (
    ReproProgram,
    ReproRequest,
    skipped_ids,
    specials_of,
)
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.document import document_of

_FILE_NAMES = {"rank_file": "tiktoken.model", "json_file": "tokenizer.json"}


class Variable(NamedTuple):
    name: str
    field: str
    """The JSON field that the value would travel in, such as `ids`. A typed language derives a type from it."""
    literal: str


def write_program(
    request: ReproRequest, library: Library, language: Language, lock_files: Mapping[str, str] = {}
) -> ReproProgram:
    """`lock_files` go beside the program as they are."""
    source = AdapterSource(language.syntax, library, request.version)
    tokenizer, case = request.example.tokenizer, request.example.case
    functions = {"load"}

    def variable(name: str, field: str, value: object) -> Variable:
        return Variable(name, field, language.literal(field, value))

    def expression(call: Call, names: Mapping[str, str]) -> str:
        """`names` has the variable for each field of the payload."""
        if call.op not in source:
            raise TokfuzzError(f"a repro cannot make the call {call.op} on {request.library}")
        functions.add(call.op)
        variables = {"tokenizer": "tokenizer", **names}
        arguments = (
            variables.get(name) or language.literal(name, call.option(name))
            for name in source.parameters(call.op)
        )
        return f"{call.op}({', '.join(arguments)})"

    last, calls, payloads = case[-1], [], []
    for number, call in enumerate(case, 1):
        given = _as_the_library_gets_it(call, source, tokenizer)
        values = call.operation.payload_type.write(given.payload)
        names = {field: f"{field}{number}" if len(case) > 1 else field for field in values}
        calls.append(expression(given, names))
        payloads += [variable(names[field], field, value) for field, value in values.items()]
    if request.check == "roundtrip":
        calls.append(expression(Call("decode", []), {"ids": "encoded"}))
    elif request.check == "growth":
        long = payloads[-1]
        short = variable("short", long.field, last.payload[: len(last.payload) // 16])
        payloads, calls = [long._replace(name="long"), short], [expression(last, {long.field: "input"})]
    check, operand = _check(request)

    other_parameters = [name for name in source.parameters("load") if name != source.file_parameter]
    own_file = "rank_file" if tokenizer.format == "ranks" else "json_file"
    file_field = own_file if source.file_parameter == "own_file" else source.file_parameter
    file_name = file_field and _FILE_NAMES[file_field]
    outside_file = None if request.embedded else file_field
    fields = language.load_fields(tokenizer.for_host())
    fields["marker_ids"] = [list(pair) for pair in specials_of(request.example).items()]
    path_setting = f"TOKENIZER_FILE=/path/to/{file_name} " if outside_file else ""
    files = language.render(
        language.repro_files,
        program="repro",
        library=library,
        version=request.version,
        title=comment(request.title),
        usage=language.repro_usage.format(variables=path_setting),
        code=source.code_for(functions),
        file_name=file_name,
        load_arguments=[variable(name, name, fields[name]) for name in other_parameters],
        payloads=payloads,
        calls=calls,
        roundtrip=request.check == "roundtrip",
        check=check,
        is_flaky=request.is_flaky,
        operand=operand and variable(check, *operand),
    )
    files |= lock_files
    if request.embedded and file_field:
        files |= _tokenizer_files(tokenizer, file_field, with_config=library.pipeline)
    return ReproProgram(files, _driver(request, language, list(files), outside_file))


def _as_the_library_gets_it(call: Call, source: AdapterSource, tokenizer: Tokenizer) -> Call:
    """The host drops special ids for a decoder that cannot skip them, so the repro leaves them out too."""
    skipped = skipped_ids(call, tokenizer)
    if not skipped or "skip_special_tokens" in source.parameters(call.op):
        return call
    options = {k: without_ids(v, skipped) if isinstance(v, list) else v for k, v in call.options.items()}
    return Call(call.op, without_ids(call.items, skipped), options)


def _check(request: ReproRequest) -> tuple[str, tuple[str, object] | None]:
    """Which assertion ends the program, and the field and value that the assertion compares the result with."""
    last, actual = request.example.case[-1], request.example.verdict.actual
    field = "text" if request.check == "roundtrip" else last.operation.result_type.name
    if request.check == "growth":
        return "linear", None
    if request.check == "control":
        return "forbidden", ("ids", request.control_ids)
    if request.goes_beyond_a_policy:
        # A mended library may still differ from the reference here, so only this answer counts as wrong.
        return (
            ("survives", None)
            if isinstance(actual, Failure)
            else ("wrong", (field, value_of(actual, last.op)))
        )
    if request.expected is None:
        return "survives", None
    expected = value_of(request.expected, last.op)
    return "expected", (field, len(expected) if field == "count" and isinstance(expected, list) else expected)


def _tokenizer_files(tokenizer: Tokenizer, file_field: str, with_config: bool) -> dict[str, str]:
    """The files that go beside the program when the tokenizer is small enough to be part of the repro."""
    if file_field == "rank_file":
        content = Path(tokenizer.for_host()[file_field]).read_text()
    else:
        content = json.dumps(document_of(tokenizer)) + "\n"
    files = {_FILE_NAMES[file_field]: content}
    config = tokenizer.folder / "tokenizer_config.json"
    if with_config and config.exists():
        files[config.name] = json.dumps(json.loads(config.read_bytes())) + "\n"
    return files


def _driver(request: ReproRequest, language: Language, files: list[str], outside_file: str | None) -> str:
    """Lines for `repro.py`, which defines `drive` and a variable with the name of `outside_file`."""
    build, run = json.dumps(language.repro_build), json.dumps(language.repro_run)
    path = f", TOKENIZER_FILE=os.path.abspath({outside_file})" if outside_file else ""
    return (
        f"files = {json.dumps(files)}\nbuild = {build}\n"
        f"actual = drive(files, build, {run}, {request.seconds + 5}{path})"
    )
