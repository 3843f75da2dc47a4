"""Writes a repro that calls llama.cpp's shared library through ctypes, on the GGUF that its user names."""

import sys
from dataclasses import replace

from tokfuzz.backends.ecosystems.gguf.builds import CONDA_PACKAGE, PYTHON_PACKAGE
from tokfuzz.backends.ecosystems.pypi.repro import AdapterCaller
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.errors import TokfuzzError


def _where_to_get(version: str) -> str:
    own = "# LIBLLAMA is llama.cpp's shared library, such as build/bin/libllama.so."
    if version.isdecimal():
        return (
            f"{own} For a prebuilt one, at llama/lib/libllama.so:\n"
            f"#     micromamba create -p ./llama -c conda-forge {CONDA_PACKAGE}=={version}"
        )
    if version:
        return (
            f"{own} To compile one, at llama/llama_cpp/lib/libllama.so:\n"
            f"#     pip install --no-deps --target llama {PYTHON_PACKAGE}=={version}"
        )
    return own


def write_program(request: ReproRequest) -> ReproProgram:
    if request.as_reference:
        raise TokfuzzError("a repro cannot install llama.cpp as its reference")
    backend, tokenizer = request.backend, request.example.tokenizer
    # The adapter's two paths become placeholders, and then the script's arguments.
    calls = replace(
        backend,
        adapter=backend.adapter.removesuffix("adapter") + "calls",
        options={"library": "LIBLLAMA", "file": "GGUF"},
    )
    program = AdapterCaller(replace(request, backend=calls)).program()
    arguments = {"LIBLLAMA": backend.options["library"], "GGUF": tokenizer.for_host()["model_file"]}
    setup = list(program.setup)
    for name in arguments:
        setup = [block.replace(f'"{name}"', f"arguments.{name.lower()}") for block in setup]
    renders = any(call.operation.uses_template for call in request.example.case)
    return replace(
        program,
        setup=[_where_to_get(request.version), *setup],
        arguments=arguments,
        requirements=["jinja2>=3.1.6"] * renders,
        python=None if renders else sys.executable,
        can_import_reference=False,
    )
