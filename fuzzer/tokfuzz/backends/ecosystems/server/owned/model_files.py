"""Gives a server the tokenizer in the form that its command asks for: `{folder}` or `{gguf}`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokfuzz.backends.ecosystems.server.owned.program import fill_in
from tokfuzz.backends.ecosystems.toolchain import digest
from tokfuzz.cache import cached


def with_model_files(command: Sequence[str], tokenizer: dict[str, Any]) -> list[str]:
    """Raises NotImplementedError if the tokenizer does not have that form."""
    name, is_gguf = tokenizer["ref"]["name"], tokenizer["format"] == "gguf"
    if "{gguf}" in command:
        if not is_gguf:
            raise NotImplementedError(
                f"it reads only GGUF, and {name} is none; add files=MODEL.gguf to its spec"
            )
        return fill_in(command, {"gguf": _with_tiny_model(Path(tokenizer["model_file"]))})
    if is_gguf:
        raise NotImplementedError(f"it cannot read the GGUF file {name}; add files=FOLDER to its spec")
    return fill_in(command, {"folder": _named_link(tokenizer["folder"], name)})


def _named_link(snapshot: str, name: str) -> Path:
    """A snapshot's folder is named by a hash, and a server may choose its parsers for tools by the folder's name."""
    name = re.sub(r"[^\w.-]|^\.", "-", name, flags=re.ASCII)[-100:] or "model"
    return (
        cached("model-links", digest(snapshot, name), lambda folder: (folder / name).symlink_to(snapshot))
        / name
    )


def _with_tiny_model(metadata: Path) -> Path:
    from tokfuzz.tokenizer.formats.gguf_stub import (
        write_stub,  # Late, since it would slow other servers' restarts.
    )

    name = "model.gguf"
    return (
        cached("gguf-stubs", metadata.parent.name, lambda folder: write_stub(metadata, folder / name)) / name
    )
