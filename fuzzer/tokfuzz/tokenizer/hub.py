"""Fetches a model's tokenizer files, and never its weights, from the Hugging Face Hub."""

import re
from pathlib import Path

from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.sources import VOCABULARY_FILES, is_tokenizer_file

HUB_ID = re.compile(r"(?P<name>\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(?P<revision>\w[\w./-]*))?", re.ASCII)
_TIMEOUT_S = 8


def download(name: str, revision: str | None, progress: Progress) -> Path:
    """Fetch the files if needed, and return their folder in the Hub's cache. The folder's name is the commit."""
    from huggingface_hub import HfApi

    cached = _in_cache(name, revision)
    try:
        info = HfApi().model_info(name, revision=revision, timeout=_TIMEOUT_S)
    # The client's errors have no common base: it has changed its HTTP library between releases.
    except Exception as error:
        if cached is None:
            raise TokfuzzError(_explain(name, revision, error)) from error
        progress(f"The Hub did not answer for {name}; using the cached files")
        return cached
    wanted = [file.rfilename for file in info.siblings or () if is_tokenizer_file(file.rfilename)]
    if not any(file in VOCABULARY_FILES or file.endswith(".tiktoken") for file in wanted):
        raise TokfuzzError(f"the Hub model {name} has no tokenizer files that tokfuzz can read")
    if cached and cached.name == info.sha and all((cached / file).exists() for file in wanted):
        return cached
    progress(f"Downloading the tokenizer files of {name}")
    return _fetch(name, revision, wanted)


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
    return Path(paths[0]).parent


def _in_cache(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for file in (*VOCABULARY_FILES, "tokenizer_config.json"):
        try:
            path = try_to_load_from_cache(name, file, revision=revision)
        except ValueError:
            return None
        if isinstance(path, str):
            return Path(path).parent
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
