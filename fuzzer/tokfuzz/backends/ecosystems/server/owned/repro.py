"""Adds to a server's curl commands a script that installs and starts the release."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from tokfuzz.backends.catalogue import ServerRelease
from tokfuzz.backends.ecosystems.literals import comment
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.server.owned.program import server_environment
from tokfuzz.backends.ecosystems.server.owned.sources import source_of
from tokfuzz.backends.ecosystems.server.repro import curl_command
from tokfuzz.backends.process import served

_SCRIPT = """\
#!/bin/sh
# {job}
# Run: sh serve.sh {usage} [PORT]    The server's URL is then http://127.0.0.1:PORT, by default with 8000.
set -eu
{settings}
{environment} \\
    exec {command}
"""


def release_repro(request: ReproRequest, release: ServerRelease) -> ReproProgram:
    @contextmanager
    def running() -> Iterator[Mapping[str, str]]:
        with served(request.backend, request.example.tokenizer) as url:
            yield {"URL": url}

    at_a_url = replace(request.backend, options=request.backend.options | {"url": ""})
    program = curl_command(replace(request, backend=at_a_url))
    return replace(
        program, files={**program.files, "serve.sh": _serve_script(request, release)}, running=running
    )


def _serve_script(request: ReproRequest, release: ServerRelease) -> str:
    _, *arguments = request.backend.options["command"]
    usage = ["MODEL.gguf" if "{gguf}" in arguments else "TOKENIZER_FOLDER"]
    settings = ["files=${1:?the files of the model}"]
    if version := request.backend.options["version"]:
        steps, program = source_of(release).by_hand(version)
        job = f"Installs {release.package} {version} into ./server, and starts it."
        settings += ["port=${2:-8000}", f"if [ ! -x {program} ]; then", *(f"    {s}" for s in steps), "fi"]
    else:
        job, program = f"Starts your build of {request.library}.", '"$program"'
        usage.append("PROGRAM")
        settings += ["program=${2:?the program of the server}", "port=${3:-8000}"]
    variables = dict.fromkeys(("{folder}", "{gguf}"), '"$files"')
    variables |= {"{port}": '"$port"', "{second_port}": '"$((port + 1))"'}
    return _SCRIPT.format(
        job=comment(job),
        usage=" ".join(usage),
        settings="\n".join(settings),
        environment=" ".join(
            f"{k}={shlex.quote(v)}" for k, v in server_environment(release.environment).items()
        ),
        command=" ".join([program, *(variables.get(word) or shlex.quote(word) for word in arguments)]),
    )
