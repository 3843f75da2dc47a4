"""Reads what a snapshot leaves out from the tokenizer's own folder or Hub repository."""

import hashlib
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.configs import read_object
from tokfuzz.tokenizer.formats.tokenizer_json import JSON_FILE
from tokfuzz.user_files import read_text

_TEMPLATE_FILES = "additional_chat_templates/*.jinja"
_TIMEOUT_S = 8


def padding_block(tokenizer: Tokenizer) -> Any:
    source = Path(tokenizer.ref.source)
    if tokenizer.ref.revision:
        from huggingface_hub import try_to_load_from_cache

        path = Path(str(try_to_load_from_cache(tokenizer.ref.source, JSON_FILE, revision=tokenizer.ref.revision)))
    else:
        path = source / JSON_FILE if source.is_dir() else source
    for file in (path, path.with_name(JSON_FILE)):
        if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == tokenizer.ref.hashes[JSON_FILE]:
            return read_object(file).get("padding")
    raise TokfuzzError("its tokenizer.json is no longer where it was read from")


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


def _download_templates(name: str, revision: str) -> list[Path]:
    from huggingface_hub import HfApi, hf_hub_download

    try:
        siblings = HfApi().model_info(name, revision=revision, timeout=_TIMEOUT_S).siblings or ()
        files = [file.rfilename for file in siblings if Path(file.rfilename).match(_TEMPLATE_FILES)]
        return [Path(hf_hub_download(name, file, revision=revision, etag_timeout=_TIMEOUT_S)) for file in files]
    # The client's errors have no common base.
    except Exception as error:
        raise TokfuzzError("the Hub did not answer") from error
