"""What several servers' adapters need to know about the model: its name on the server, and its settings."""

import json
from pathlib import Path
from typing import Any

from tokfuzz.backends.ecosystems.server.http import Server
from tokfuzz.tokenizer.formats.gguf_metadata import read_fields


def name_the_only_model(server: Server, listed: object) -> None:
    """For a server that requires `model`. `listed` is the field `data` of its list of models."""
    if not server.model:
        if not isinstance(listed, list) or len(listed) != 1:
            raise ConnectionError(f"{server.url} does not list exactly one model; name it with model=")
        server.model = listed[0]["id"]


def settings_in(tokenizer: dict[str, Any], name: str) -> dict[str, Any]:
    """One of the model's JSON files, or nothing if the model lacks it."""
    path = Path(tokenizer["folder"]) / name
    return json.loads(path.read_bytes()) if path.exists() else {}


def adds_no_tokens(tokenizer: dict[str, Any]) -> bool:
    """Whether the model is known to put no BOS or EOS around a plain prompt."""
    if tokenizer["format"] == "gguf":
        fields = read_fields(Path(tokenizer["model_file"]))
        bos, eos = (fields.get(f"tokenizer.ggml.add_{role}_token") for role in ("bos", "eos"))
        return bos is not None and not bos.value and not (eos and eos.value)
    if tokenizer["format"] != "json":
        return (tokenizer["family"] or "").startswith("kimi")
    processor = settings_in(tokenizer, tokenizer["json_file"]).get("post_processor")
    settings = settings_in(tokenizer, "tokenizer_config.json")
    adds_by_config = settings.get("add_bos_token") or settings.get("add_eos_token")
    return (not processor or processor["type"] == "ByteLevel") and not adds_by_config


def is_from_mistral(tokenizer: dict[str, Any]) -> bool:
    """Servers go by the model's files. Of a Hub model tokfuzz has only some files, so it goes by a marker there."""
    if tokenizer["origin"] is None:
        return any(marker["text"] == "[INST]" for marker in tokenizer["markers"])
    return any(any(Path(tokenizer["origin"]).glob(name)) for name in ("tekken.json", "tokenizer.model.v*"))
