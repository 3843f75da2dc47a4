"""Packs an assignment together with its files, so that a worker on another machine needs no shared disk."""

import hashlib
import io
import pickle
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.cache import cached, silent
from tokfuzz.campaign.units import Assignment
from tokfuzz.tokenizer.files import Tokenizer

Archives = dict[str, bytes]
"""Zipped tokenizer folders and backend files, by the path that each has on the coordinator's machine."""


def pack(assignment: Assignment) -> bytes:
    lineup = assignment.lineup
    archives: Archives = {}
    for folder in {tokenizer.folder for tokenizer in (lineup.tokenizer, *lineup.own_files.values())}:
        archives[str(folder)] = _zipped(folder, sorted(path for path in folder.rglob("*") if path.is_file()))
    for backend in (*lineup.backends, lineup.reference):
        if backend is not None and backend.source_file:
            path = Path(backend.source_file)
            archives[backend.source_file] = _zipped(path.parent, [path])
    return pickle.dumps((assignment, archives))


def unpack(packed: bytes) -> Assignment:
    """Put the files into this machine's cache, and install or build the backends on this machine."""
    contents: tuple[Assignment, Archives] = pickle.loads(packed)
    assignment, archives = contents
    sent = assignment.lineup
    lineup = replace(
        sent,
        tokenizer=_tokenizer(sent.tokenizer, archives),
        backends=tuple(_backend(backend, archives) for backend in sent.backends),
        reference=sent.reference and _backend(sent.reference, archives),
        own_files={spec: _tokenizer(tokenizer, archives) for spec, tokenizer in sent.own_files.items()},
    )
    native_paths = {}
    for backend in lineup.backends:
        if backend.spec in assignment.native_paths:
            from tokfuzz.backends.instrumented import build_instrumented

            if path := build_instrumented(backend, silent):
                native_paths[backend.spec] = str(path)
    return replace(assignment, lineup=lineup, native_paths=native_paths)


def _zipped(root: Path, files: list[Path]) -> bytes:
    """The archive holds no dates, so the same files give the same bytes and are unpacked only once."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in files:
            entry = zipfile.ZipInfo(file.relative_to(root).as_posix())
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def _unzipped(archive: bytes) -> Path:
    key = hashlib.sha256(archive).hexdigest()[:24]
    return cached("received", key, zipfile.ZipFile(io.BytesIO(archive)).extractall)


def _tokenizer(sent: Tokenizer, archives: Archives) -> Tokenizer:
    return replace(sent, folder=_unzipped(archives[str(sent.folder)]), origin=None)


def _backend(sent: Backend, archives: Archives) -> Backend:
    if sent.source_file is None:
        trusted = bool(sent.options.get("trust_remote_code"))
        return registry.resolve_backend(sent.spec, trust_remote_code=trusted, has_snapshots=True)
    path = _unzipped(archives[sent.source_file]) / Path(sent.source_file).name
    return replace(
        sent, python=sys.executable, options=sent.options | {"path": str(path)}, source_file=str(path)
    )
