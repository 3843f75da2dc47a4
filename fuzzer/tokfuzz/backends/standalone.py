"""A copy of the adapters and the host's dispatch code that runs without tokfuzz, for an exported suite."""

import re
from pathlib import Path

from tokfuzz.backends.catalogue import libraries_in

_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from tokfuzz\.([\w.]+) import", re.MULTILINE)


def standalone_sources(package: str) -> dict[str, bytes]:
    """The source files by relative path, rewritten to form a package of this name.

    A suite describes only rank files and `tokenizer.json`, so it gets the libraries that need nothing else.
    """
    waiting = ["backends.host.dispatch", "backends.ecosystems.user.file_adapter"] + [
        f"backends.{library.module}"
        for library in libraries_in("pypi").values()
        if {"ranks", "json"}.intersection(library.formats) and not (library.pipeline or library.chat_only)
    ]
    sources = {}
    while waiting:
        path = waiting.pop().replace(".", "/") + ".py"
        if f"{package}/{path}" not in sources:
            source = (_ROOT / path).read_text("utf-8")
            sources[f"{package}/{path}"] = re.sub(r"\btokfuzz\.(?=\w)", f"{package}.", source).encode()
            waiting += _IMPORT.findall(source)
    return sources
