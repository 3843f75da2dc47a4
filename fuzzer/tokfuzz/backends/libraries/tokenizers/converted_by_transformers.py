"""tokenizers, on a rank file as transformers' TikTokenConverter converts it."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tokenizers import AddedToken

from tokfuzz.backends.libraries.tokenizer_files import require
from tokfuzz.backends.libraries.tokenizers.adapter import Tokenizers


def _convert(tokenizer: dict[str, Any]) -> Any:
    from transformers.convert_slow_tokenizer import TikTokenConverter

    # tiktoken would keep a copy of the file by its path, and never look at the file again.
    os.environ["TIKTOKEN_CACHE_DIR"] = ""
    # The argument for markers was renamed in 5.0. It would also flag every one of them special.
    converter = TikTokenConverter(vocab_file=tokenizer["rank_file"], pattern=tokenizer["pattern"])
    converter.additional_special_tokens = []
    converted = converter.converted()
    for marker in sorted(tokenizer["markers"], key=lambda marker: marker["id"]):
        converted.add_tokens([AddedToken(marker["text"], normalized=False, special=marker["special"])])
        if converted.token_to_id(marker["text"]) != marker["id"]:
            raise NotImplementedError(f"TikTokenConverter cannot leave a gap before id {marker['id']}")
    return converted


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Tokenizers:
    digest = hashlib.sha256(Path(require(tokenizer, "rank_file")).read_bytes())
    releases = (version("transformers"), version("tokenizers"))
    digest.update(repr((releases, tokenizer["pattern"], tokenizer["markers"])).encode())
    path = Path(options["cache"], f"{digest.hexdigest()[:16]}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        _convert(tokenizer).save(str(partial), pretty=False)
        partial.replace(path)
    return Tokenizers(str(path))
