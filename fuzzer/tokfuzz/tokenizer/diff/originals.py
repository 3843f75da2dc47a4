"""Reads what a snapshot leaves out from the tokenizer's own folder or Hub repository."""

import hashlib
from fnmatch import fnmatchcase
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.hub import HUB_ID
from tokfuzz.user_files import read_text

_TEMPLATE_FILES = "additional_chat_templates/*.jinja"
_TIMEOUT_S = 8


def original_file(tokenizer: Tokenizer, name: str) -> Path:
    """The user's own file, which the snapshot knows by this name."""
    ref, source = tokenizer.ref, Path(tokenizer.ref.source)
    if ref.revision:
        from huggingface_hub import try_to_load_from_cache

        repository, prefix = _place_on_hub(ref.source)
        paths = [Path(str(try_to_load_from_cache(repository, prefix + name, revision=ref.revision)))]
    else:
        paths = [source / name, source, source.parent / name]
    for path in paths:
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == ref.hashes[name]:
            return path
    raise TokfuzzError(f"its {name} is no longer where it was read from")


def additional_templates(tokenizer: Tokenizer) -> dict[str, str]:
    """The named templates that transformers saves beside `chat_template.jinja`."""
    source = Path(tokenizer.ref.source)
    if tokenizer.ref.revision:
        paths = _download_templates(tokenizer.ref.source, tokenizer.ref.revision)
    elif source.is_absolute():
        paths = sorted((source if source.is_dir() else source.parent).glob(_TEMPLATE_FILES))
    else:
        paths = []
    return {path.stem: read_text(path) for path in paths}


def _place_on_hub(source: str) -> tuple[str, str]:
    """The repository, and what the paths of the tokenizer's files start with."""
    parts = HUB_ID.fullmatch(source)
    assert parts is not None
    return parts["repository"], f"{parts['subfolder']}/" if parts["subfolder"] else ""


def _download_templates(source: str, revision: str) -> list[Path]:
    from huggingface_hub import HfApi, hf_hub_download

    name, prefix = _place_on_hub(source)
    try:
        siblings = HfApi().model_info(name, revision=revision, timeout=_TIMEOUT_S).siblings or ()
        files = [file.rfilename for file in siblings if fnmatchcase(file.rfilename, prefix + _TEMPLATE_FILES)]
        return [
            Path(hf_hub_download(name, file, revision=revision, etag_timeout=_TIMEOUT_S)) for file in files
        ]
    # The client's errors have no common base.
    except Exception as error:
        raise TokfuzzError("the Hub did not answer") from error
