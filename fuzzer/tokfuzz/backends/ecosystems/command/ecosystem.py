"""Handles specs such as `cmd:./my-tokenizer --serve`, which name a program of the user's."""

import shlex
from pathlib import Path
from shutil import which

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.command.repro import command_repro
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.errors import TokfuzzError


class Commands(Ecosystem):
    name = "command"

    def parse(self, text: str) -> Target | None:
        return Target(text, location=text.removeprefix("cmd:")) if text.startswith("cmd:") else None

    def install(self, target: Target, wanted: Installation) -> Backend:
        wanted.refuse_other_options(["pipeline"])
        name = target.implementation
        try:
            words = shlex.split(target.location or "")
        except ValueError as error:
            raise TokfuzzError(f"cannot read the command in {name}: {str(error).lower()}") from None
        if not words:
            raise TokfuzzError("cmd: needs a command, as in 'cmd:./my-tokenizer --serve'")
        program = which(words[0])
        if program is None:
            raise TokfuzzError(f"{name}: {words[0]} is not an executable file, nor a program on PATH")
        pipeline = wanted.options.get("pipeline", "false")
        if pipeline not in ("true", "false"):
            raise TokfuzzError(f"{name}: pipeline must be true or false, not {pipeline!r}")
        settings = {"command": [str(Path(program).absolute()), *words[1:]], "folder": str(Path.cwd())}
        return Backend(wanted.spec, name, "ecosystems.command.adapter", settings, pipeline=pipeline == "true")

    def listings(self) -> list[Listing]:
        return [Listing("cmd:COMMAND", "any program that speaks JSON lines")]

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        return command_repro(request)

    def releases(self, target: Target) -> list[str]:
        raise TokfuzzError("a command has no published releases; try another build with `tokfuzz replay -b`")

    def public_name(self, target: Target) -> str:
        return "cmd:COMMAND"
