"""Turns what the user names (a Hub id, a folder, a file or nothing) into a snapshot."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

from tokfuzz.cache import SNAPSHOTS, Progress, cache_root, cached, in_use, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import TokenizerRef
from tokfuzz.tokenizer import snapshot
from tokfuzz.tokenizer.builtin import builtin_folder
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.configs import TOOL_USE_FILE
from tokfuzz.tokenizer.hub import HUB_ID, download
from tokfuzz.tokenizer.sources import VOCABULARY_FILES, find_files, hashes_of

BUILTIN = "builtin"
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".gguf")


def load_tokenizer(
    source: str | None, *, pattern: str | None = None, progress: Progress = silent
) -> Tokenizer:
    """`pattern` is a regex or a family's name, for a rank file."""
    if source is None or source == BUILTIN:
        return _snapshot(builtin_folder(), _ref_without_digest(BUILTIN, BUILTIN, None, pattern), silent)
    try:
        path = Path(source).expanduser()
        if source and path.exists():
            return _load_path(path, pattern, progress)
        hub_id = HUB_ID.fullmatch(source)
        if not hub_id or source.endswith(_FILE_SUFFIXES):
            raise TokfuzzError(f"the tokenizer {source!r} does not exist: no such file or folder")
        name = hub_id["name"]
        root = download(hub_id["repository"], hub_id["subfolder"] or "", hub_id["revision"], progress)
        ref = _ref_without_digest(name, name, root.name, pattern)
        return _snapshot(root / (hub_id["subfolder"] or ""), ref, progress)
    except OSError as error:
        raise TokfuzzError(f"cannot read {error.filename or source}: {error.strerror or error}") from error


def reload_tokenizer(ref: TokenizerRef, progress: Progress = silent) -> Tokenizer:
    """The tokenizer of a stored finding, exactly as it was."""
    if tokenizer := _from_cache(ref, snapshot.BUILD_VERSION):
        return tokenizer
    try:
        return _from_source(ref, progress)
    except TokfuzzError:
        # A snapshot that an earlier release built may be all that is left of these files.
        for version in reversed(range(snapshot.SNAPSHOT_VERSION, snapshot.BUILD_VERSION)):
            if tokenizer := _from_cache(ref, version):
                return tokenizer
        raise


def _from_cache(ref: TokenizerRef, version: int) -> Tokenizer | None:
    folder = cache_root() / SNAPSHOTS / _key(ref, version)
    is_cached = folder.name.replace("-", "").isalnum() and (folder / snapshot.MANIFEST_FILE).exists()
    return replace(snapshot.open_snapshot(in_use(SNAPSHOTS, folder.name)), ref=ref) if is_cached else None


def _from_source(ref: TokenizerRef, progress: Progress) -> Tokenizer:
    source = f"{ref.source}@{ref.revision}" if ref.revision else ref.source
    tokenizer = load_tokenizer(source, pattern=ref.pattern, progress=progress)
    if tokenizer.ref.digest != ref.digest:
        now = tokenizer.ref.hashes
        changed = sorted(name for name in now | ref.hashes if now.get(name) != ref.hashes.get(name))
        raise TokfuzzError(
            f"the tokenizer {ref.source} has changed since the finding was stored "
            f"({', '.join(changed) or 'its digest differs'}), and the cache no longer holds the old files"
        )
    # Keep the stored name, even if the folder that gave the tokenizer its name has been renamed since.
    return replace(tokenizer, ref=replace(tokenizer.ref, name=ref.name))


def _ref_without_digest(source: str, name: str, revision: str | None, pattern: str | None) -> TokenizerRef:
    return TokenizerRef(source, name, digest="", format="", hashes={}, revision=revision, pattern=pattern)


def _load_path(path: Path, pattern: str | None, progress: Progress) -> Tokenizer:
    # If the file is a link, do not follow it. In the Hub's cache that would lose its name and the files beside it.
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    name = path.parent.name if path.name in VOCABULARY_FILES else path.name
    tokenizer = _snapshot(path, _ref_without_digest(str(path), name or path.name, None, pattern), progress)
    if not path.is_dir() or tokenizer.own_padding:
        return tokenizer
    copies = [(path / file, tokenizer.folder / file) for file in tokenizer.ref.hashes]
    unchanged = all(own.exists() and own.stat().st_size == copy.stat().st_size for own, copy in copies)
    return replace(tokenizer, origin=path if unchanged else None)


def _key(ref: TokenizerRef, version: int = snapshot.BUILD_VERSION) -> str:
    return f"{ref.digest[:24]}{ref.hashes.get(TOOL_USE_FILE, '')[:8]}-v{version}"


def _snapshot(path: Path, ref: TokenizerRef, progress: Progress) -> Tokenizer:
    files = find_files(path)
    hashes = hashes_of(files)
    # Stored findings and pins know a tokenizer by a digest without the template for tools, so it stays out.
    identifying = {name: value for name, value in hashes.items() if name != TOOL_USE_FILE}
    digest = hashlib.sha256(json.dumps([identifying, ref.pattern]).encode()).hexdigest()
    ref = replace(ref, digest=digest, hashes=hashes)

    def build(folder: Path) -> None:
        progress(f"Reading the tokenizer {ref.name}")
        try:
            snapshot.build_snapshot(folder, files, ref)
        except TokfuzzError:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    tokenizer = snapshot.open_snapshot(cached(SNAPSHOTS, _key(ref), build))
    return replace(tokenizer, ref=replace(ref, format=tokenizer.format))
