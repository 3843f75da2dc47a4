"""Gives a server the tokenizer in the form that its command asks for: `{folder}` or `{gguf}`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokfuzz.backends.ecosystems.server.owned.program import fill_in


def with_model_files(command: Sequence[str], tokenizer: dict[str, Any]) -> list[str]:
    """Raises NotImplementedError if the tokenizer does not have that form."""
    name, is_gguf = tokenizer["ref"]["name"], tokenizer["format"] == "gguf"
    if "{gguf}" not in command:
        if is_gguf:
            raise NotImplementedError(f"it cannot read the GGUF file {name}; add files=FOLDER to its spec")
        return fill_in(command, {"folder": tokenizer["folder"]})
    if not is_gguf:
        raise NotImplementedError(f"it reads only GGUF, and {name} is none; add files=MODEL.gguf to its spec")
    # Imported late, since they would slow every restart of the other servers.
    from tokfuzz.cache import cached
    from tokfuzz.tokenizer.formats.gguf_stub import write_stub

    metadata = Path(tokenizer["model_file"])
    stub = cached(
        "gguf-stubs", metadata.parent.name, lambda folder: write_stub(metadata, folder / "model.gguf")
    )
    return fill_in(command, {"gguf": stub / "model.gguf"})
