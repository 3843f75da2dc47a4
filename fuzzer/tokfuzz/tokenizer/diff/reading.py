"""Reads a tokenizer of any format into a profile."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.diff import originals
from tokfuzz.tokenizer.diff.from_gguf import gguf_profile
from tokfuzz.tokenizer.diff.from_sentencepiece import sentencepiece_profile
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.templates import mean_the_same
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.configs import read_object
from tokfuzz.tokenizer.formats.ranks import ranks_to_document, read_ranks
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON, JSON_FILE

_TEKKEN_PARTS_READ = ("config", "vocab", "special_tokens")
_TEKKEN_SETTINGS_READ = ("pattern", "num_vocab_tokens", "default_vocab_size", "default_num_special_tokens")


def profile_of(tokenizer: Tokenizer) -> Profile:
    if tokenizer.format not in _READERS:
        raise TokfuzzError(f"{tokenizer.ref.name} has the format {tokenizer.format}, which diff cannot read")
    profile = _READERS[tokenizer.format](tokenizer)
    config = _optional(tokenizer, "tokenizer_config.json")
    token_map = _optional(tokenizer, "special_tokens_map.json") or {}
    added = (
        {} if "added_tokens_decoder" in (config or {}) else _optional(tokenizer, "added_tokens.json") or {}
    )
    if config is not None or token_map or added:
        config = _with_older_files(config or {}, token_map, added)
    templates, unread = _templates(tokenizer, config or {})
    named = _named_tokens(config or {}) | (tokenizer.named_tokens or {})
    # Releases of transformers differ in which file wins, so a second opinion counts too.
    others = {role: text for role, text in _named_tokens(token_map).items() if text != named.get(role)}
    return replace(
        profile,
        config=config,
        named_tokens=named | {f"{role} in special_tokens_map.json": text for role, text in others.items()},
        templates=profile.templates | templates,
        unread=profile.unread + unread,
    )


def _with_older_files(
    config: dict[str, Any], token_map: dict[str, Any], added: dict[str, Any]
) -> dict[str, Any]:
    """transformers reads `special_tokens_map.json` and `added_tokens.json` if the config declares no added tokens."""
    merged = token_map | config
    if "added_tokens_decoder" in config:
        return merged
    for key, value in token_map.items():
        if isinstance(value, list) and isinstance(merged[key], list):
            merged[key] = [*merged[key], *(token for token in value if token not in merged[key])]
        elif isinstance(value, dict) and _named_tokens({key: value}) == _named_tokens({key: merged[key]}):
            merged[key] = value
    if added:
        merged["added_tokens_decoder"] = {str(number): {"content": text} for text, number in added.items()}
    return merged


def _address(tokenizer: Tokenizer) -> str:
    return "@".join(filter(None, [tokenizer.ref.source, tokenizer.ref.revision]))


def _optional(tokenizer: Tokenizer, name: str) -> dict[str, Any] | None:
    return read_object(tokenizer.folder / name) if name in tokenizer.ref.hashes else None


def _named_tokens(config: dict[str, Any]) -> dict[str, str]:
    """Every token that has a role, including a model's own roles such as `image_token`."""
    named = {key: value for key, value in config.items() if key.endswith("_token")}
    for key in ("extra_special_tokens", "model_specific_special_tokens"):
        named |= config[key] if isinstance(config.get(key), dict) else {}
    texts = {
        role: value.get("content") if isinstance(value, dict) else value for role, value in named.items()
    }
    return {role: text for role, text in texts.items() if isinstance(text, str)}


def _templates(tokenizer: Tokenizer, config: dict[str, Any]) -> tuple[dict[str, str], tuple[str, ...]]:
    """The templates by name, and what could not be read of them."""
    templates: dict[str, str] = {}
    unread: tuple[str, ...] = ()
    for_processor = (_optional(tokenizer, "chat_template.json") or {}).get("chat_template")
    if "chat_template.jinja" in tokenizer.ref.hashes:
        try:
            templates = originals.additional_templates(tokenizer)
        except TokfuzzError as error:
            unread = (f"any further chat templates of {_address(tokenizer)}: {error}.",)
    else:
        match config.get("chat_template") or for_processor:
            case list(entries):
                templates = {
                    str(e.get("name")): str(e.get("template")) for e in entries if isinstance(e, dict)
                }
            case dict(by_name):
                templates = {name: str(template) for name, template in by_name.items()}
    if tokenizer.chat_template is not None:
        templates["default"] = tokenizer.chat_template
    if tokenizer.tool_use_template is not None:
        templates["tool_use"] = tokenizer.tool_use_template
    # Processors and older releases of transformers read these copies, even if another file comes first.
    for file, copy in (
        ("chat_template.json", for_processor),
        ("tokenizer_config.json", config.get("chat_template")),
    ):
        if isinstance(copy, str) and copy and not mean_the_same(copy, templates.get("default", "")):
            templates[f"in {file}"] = copy
    return templates, unread


def _json_profile(tokenizer: Tokenizer) -> Profile:
    document = doc.document_of(tokenizer)
    unread: tuple[str, ...] = ()
    if tokenizer.own_padding:  # The snapshot's copy of the file has lost the block.
        try:
            document["padding"] = read_object(originals.original_file(tokenizer, JSON_FILE)).get("padding")
        except TokfuzzError as error:
            unread = (f"the padding block of {_address(tokenizer)}: {error}.",)
    scores = None
    if isinstance(rows := document["model"]["vocab"], list):
        if not all(type(score) in (int, float) for _, score in rows):
            raise TokfuzzError(f"the tokenizer.json of {tokenizer.ref.name} has a score that is no number")
        scores = dict(rows)
    return Profile(tokenizer, document, tokenizer.json_file == CONVERTED_JSON, scores=scores, unread=unread)


def _ranks_profile(tokenizer: Tokenizer) -> Profile:
    assert tokenizer.rank_file and tokenizer.pattern
    if tokenizer.json_file == CONVERTED_JSON:
        document = doc.document_of(tokenizer)
    else:
        ranks = read_ranks(tokenizer.folder / tokenizer.rank_file)
        document = ranks_to_document(ranks, tokenizer.pattern, tokenizer.markers)
    vocab = doc.vocab_of(document)
    placeholders = frozenset(m.text for m in tokenizer.markers if vocab.get(m.text) == m.id)
    is_k3 = tokenizer.family == "kimi_k3"
    unread = ("Kimi K3's chat format, which is in the model's code and not in a template.",) * is_k3
    return Profile(tokenizer, document, True, placeholders, unread=unread)


def _tekken_profile(tokenizer: Tokenizer) -> Profile:
    data = read_object(tokenizer.folder / str(tokenizer.model_file))
    prompts = {key: value for key, value in data.items() if key not in _TEKKEN_PARTS_READ}
    prompts |= {f"config.{k}": v for k, v in data["config"].items() if k not in _TEKKEN_SETTINGS_READ}
    plain = [token["token_str"] for token in data.get("special_tokens") or () if not token.get("is_control")]
    native = prompts | {"special tokens without is_control": plain or None}
    return replace(_ranks_profile(tokenizer), native=native)


_READERS: dict[str, Callable[[Tokenizer], Profile]] = {
    "json": _json_profile,
    "ranks": _ranks_profile,
    "tekken": _tekken_profile,
    "sentencepiece": sentencepiece_profile,
    "gguf": gguf_profile,
}
