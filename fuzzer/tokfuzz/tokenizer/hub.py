"""Fetches a model's tokenizer files, and never its weights, from the Hugging Face Hub."""

import re
from pathlib import Path

from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.sources import VOCABULARY_FILES, is_tokenizer_file

_WORD = r"\w[\w.-]*"
HUB_ID = re.compile(
    rf"(?P<name>(?P<repository>{_WORD}(?:/{_WORD})?)(?:/(?P<subfolder>{_WORD}(?:/{_WORD})*))?)"
    r"(?:@(?P<revision>\w[\w./-]*))?",
    re.ASCII,
)
_TIMEOUT_S = 8


def download(name: str, subfolder: str, revision: str | None, progress: Progress) -> Path:
    """Fetch the files if needed, and return the repository's folder in the Hub's cache, whose name is the commit."""
    from huggingface_hub import HfApi

    prefix = subfolder and f"{subfolder}/"
    cached = _in_cache(name, prefix, revision)
    try:
        info = HfApi().model_info(name, revision=revision, timeout=_TIMEOUT_S)
    # The client's errors have no common base: it has changed its HTTP library between releases.
    except Exception as error:
        if cached is None:
            raise TokfuzzError(_explain(name, revision, error)) from error
        progress(f"The Hub did not answer for {name}; using the cached files")
        return cached
    paths = [file.rfilename for file in info.siblings or ()]
    wanted = [
        path for path in paths if path.startswith(prefix) and is_tokenizer_file(path.removeprefix(prefix))
    ]
    if not any(map(_is_vocabulary, wanted)):
        others = sorted(
            {f"{name}/{Path(path).parent}".removesuffix("/.") for path in paths if _is_vocabulary(path)}
        )
        place = f"{name}/{subfolder}".rstrip("/")
        hint = f"; try {' or '.join(others[:4])}" if others else ""
        raise TokfuzzError(f"the Hub model {place} has no tokenizer files that tokfuzz can read{hint}")
    if cached and cached.name == info.sha and all((cached / file).exists() for file in wanted):
        return cached
    progress(f"Downloading the tokenizer files of {name}")
    return _fetch(name, revision, wanted)


def _is_vocabulary(path: str) -> bool:
    return Path(path).name in VOCABULARY_FILES or path.endswith(".tiktoken")


def _fetch(name: str, revision: str | None, files: list[str]) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    bars_were_off = are_progress_bars_disabled()
    try:
        if not bars_were_off:
            disable_progress_bars()
        # Ask for the user's revision, not its commit, so that the cache can resolve that revision offline.
        paths = [hf_hub_download(name, file, revision=revision, etag_timeout=_TIMEOUT_S) for file in files]
    except Exception as error:
        raise TokfuzzError(_explain(name, revision, error)) from error
    finally:
        if not bars_were_off:
            enable_progress_bars()
    return Path(paths[0].removesuffix(files[0]))


def _in_cache(name: str, prefix: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for file in (*VOCABULARY_FILES, "tokenizer_config.json"):
        try:
            path = try_to_load_from_cache(name, prefix + file, revision=revision)
        except ValueError:
            return None
        if isinstance(path, str):
            return Path(path.removesuffix(prefix + file))
    return None


def _explain(name: str, revision: str | None, error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    kind = type(error).__name__
    if kind == "GatedRepoError":
        return f"the Hub model {name} is gated: accept its licence there, then set HF_TOKEN"
    if kind == "RevisionNotFoundError":
        return f"the Hub model {name} has no revision {revision}"
    if status in (401, 403, 404) or kind == "HFValidationError":
        wanted = f"{name}@{revision}" if revision else name
        return f"{wanted} is neither a file or folder here nor a Hub model that you can read"
    cause = f"HTTP {status}" if status else kind
    return f"{name} is not a file or folder here, and the Hub cannot be reached ({cause})"
