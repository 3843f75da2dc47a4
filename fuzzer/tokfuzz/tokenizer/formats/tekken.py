"""Mistral's Tekken files: tiktoken ranks whose ids start after the markers."""

import base64
from pathlib import Path
from typing import NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Marker
from tokfuzz.tokenizer.formats.configs import make_marker, read_object

_MAX_MARKERS = 100_000

# Files up to version 7 leave their markers to mistral-common.
_IMPLIED_MARKERS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] "
    "[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] "
    "[/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


class Tekken(NamedTuple):
    ranks: dict[bytes, int]
    """Shifted to the model's ids. Merging depends only on their order."""
    pattern: str
    markers: tuple[Marker, ...]


def read_tekken(path: Path) -> Tekken:
    data = read_object(path)
    try:
        config = data["config"]
        shift = config["default_num_special_tokens"]
        count = config["default_vocab_size"] - shift
        ranks = {base64.b64decode(t["token_bytes"]): t["rank"] + shift for t in data["vocab"][:count]}
        if len(ranks) != count or count < 256 or sorted(ranks.values()) != list(range(shift, shift + count)):
            raise ValueError(f"its config promises {count} consecutive ranks")
        if not 0 <= shift <= _MAX_MARKERS or not isinstance(config["pattern"], str):
            raise ValueError(f"its config needs a pattern and at most {_MAX_MARKERS:,} special tokens")
        listed = {token["rank"]: token["token_str"] for token in data.get("special_tokens") or ()}
        names = listed or dict(enumerate(_IMPLIED_MARKERS.split()))
        markers = tuple(make_marker(names.get(i, f"<SPECIAL_{i}>"), i, True) for i in range(shift))
    except (KeyError, TypeError, ValueError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TokfuzzError(f"the Tekken file {path} is truncated or malformed: {reason}") from error
    return Tekken(ranks, config["pattern"], markers)
