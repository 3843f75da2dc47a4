"""Reads Mistral's Tekken files. They hold tiktoken ranks, but the markers take the lowest ids."""

import base64
from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer, make_marker
from tokfuzz.tokenizer.formats.base import TEKKEN_KEY, Format, PathsByName, is_json
from tokfuzz.tokenizer.formats.configs import Configs, read_object, with_usual_roles
from tokfuzz.tokenizer.formats.ranks import RANK_FILE, finish_ranks, write_ranks
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON
from tokfuzz.user_files import read_text

TEKKEN_FILE = "tekken.json"
_MAX_MARKERS = 100_000

# PathsByName up to version 7 do not list their markers. These are the markers that mistral-common assumes for them.
_IMPLIED_MARKERS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] "
    "[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] "
    "[/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def _read(draft: Tokenizer, files: PathsByName, configs: Configs) -> Tokenizer:
    path = files[TEKKEN_FILE]
    data = read_object(path)
    try:
        config = data["config"]
        shift = config["default_num_special_tokens"]
        count = config["default_vocab_size"] - shift
        # Adding the same number to every rank gives the model's ids and leaves the order of merges alone.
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
    rank_file = Path(CONVERTED_JSON).with_name(RANK_FILE)
    (draft.folder / rank_file).parent.mkdir()
    write_ranks(draft.folder / rank_file, ranks)
    draft = replace(
        draft,
        format="tekken",
        pattern=config["pattern"],
        markers=markers,
        rank_file=rank_file.as_posix(),
        model_file=TEKKEN_FILE,
        named_tokens=with_usual_roles(configs, markers),
    )
    return finish_ranks(draft, ranks)


def _recognizes(path: Path, head: bytes) -> bool:
    return is_json(path, head) and TEKKEN_KEY in read_text(path)


FORMAT = Format((TEKKEN_FILE,), _read, _recognizes)
