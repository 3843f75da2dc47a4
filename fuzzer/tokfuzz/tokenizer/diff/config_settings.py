"""Finds what one side's `tokenizer_config.json` says beyond transformers' defaults and the document."""

from typing import Any

from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.formats import document as doc

TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
_WITHOUT_MEANING = (
    *("name_or_path", "_name_or_path", "_commit_hash", "is_local", "local_files_only", "backend", "use_fast"),
    *("from_slow", "vocab_size", "processor_class", "transformers_version"),
)
_COMPARED_ELSEWHERE = ("chat_template", "added_tokens_decoder", "model_specific_special_tokens", *TOKEN_LISTS)
_DEFAULTS = {
    "add_prefix_space": False,
    "clean_up_tokenization_spaces": False,
    "split_special_tokens": False,
    "padding_side": "right",
    "truncation_side": "right",
    "errors": "replace",
    "tokenize_chinese_chars": True,
    "do_basic_tokenize": True,
    "sp_model_kwargs": {},
}
_COPIED_FROM_BLOCKS = {
    "padding": {
        "direction": "padding_side",
        "pad_type_id": "pad_token_type_id",
        "pad_to_multiple_of": "pad_to_multiple_of",
    },
    "truncation": {
        "direction": "truncation_side",
        "strategy": "truncation_strategy",
        "max_length": "max_length",
        "stride": "stride",
    },
}
"""When transformers saves a tokenizer, it repeats these fields of the document's blocks under other names."""
_AS_IN_CONFIG = {
    "Left": "left",
    "Right": "right",
    "LongestFirst": "longest_first",
    "OnlyFirst": "only_first",
    "OnlySecond": "only_second",
}
RELATIVE_TO_DOCUMENT = (
    *("add_bos_token", "add_eos_token", "add_prefix_space", "do_lower_case", "added_tokens_decoder"),
    *(key for keys in _COPIED_FROM_BLOCKS.values() for key in keys.values()),
    TOKEN_LISTS[0],
)
"""These settings count only where they say something else than the document."""
_NO_LIMIT = 10**20
"""transformers writes a `model_max_length` above this where there is none."""
_GENERIC_CLASSES = ("PreTrainedTokenizer", "TokenizersBackend")
_PADDING_LEFT = ("Llama", "CodeLlama", "Cohere", "Ergo", "Gemma", "Siglip2", "XLNet")
"""These classes pad on the left by default, in some releases of transformers or in all."""


def settings_of(side: Profile) -> dict[str, Any]:
    """The settings of `tokenizer_config.json`, without defaults and without what the document says already."""
    config = side.config or {}
    implied = _defaults_of_class(side) | _implied_by_document(side)
    settings = {
        key: value
        for key, value in config.items()
        if value is not None
        and value != implied.get(key)
        and key not in (*_WITHOUT_MEANING, *_COMPARED_ELSEWHERE, *side.named_tokens)
        and not key.endswith("_file")
    }
    if isinstance(limit := settings.get("model_max_length"), int | float) and limit > _NO_LIMIT:
        del settings["model_max_length"]
    if isinstance(name := settings.get("tokenizer_class"), str):
        name = name.removesuffix("Fast")
        settings["tokenizer_class"] = "PreTrainedTokenizerFast" if name in _GENERIC_CLASSES else name
    return settings | _tokens_beyond_document(side) | _flags_of_named_tokens(side)


def _defaults_of_class(side: Profile) -> dict[str, Any]:
    """The values that change nothing if the config states them. None where every value may change something."""
    name, defaults = str((side.config or {}).get("tokenizer_class")), dict[str, Any](_DEFAULTS)
    if name.startswith(_PADDING_LEFT):
        defaults["padding_side"] = None
    if name.startswith(_GENERIC_CLASSES):
        return defaults
    # The classes of SentencePiece models add a space unless they are told not to, whatever the document does.
    for step in doc.steps(side.document, "pre_tokenizer"):
        if step.get("type") == "Metaspace":
            adds = step.get("prepend_scheme") != "never" and step.get("add_prefix_space") is not False
            defaults["add_prefix_space"] = adds or None
    if "Prepend" in doc.step_types(side.document, "normalizer"):
        defaults["add_prefix_space"] = True
    return defaults


def _implied_by_document(side: Profile) -> dict[str, Any]:
    """The values of settings that would only repeat what the document does."""
    document = side.document
    inserted = doc.inserted_tokens(document)
    implied: dict[str, Any] = {
        f"add_{role}": side.named_tokens.get(role) in inserted for role in ("bos_token", "eos_token")
    }
    for step in doc.steps(document, "normalizer"):
        if step.get("type") == "BertNormalizer":
            implied["do_lower_case"] = step.get("lowercase")
    for name, keys in _COPIED_FROM_BLOCKS.items():
        if isinstance(block := document.get(name), dict):
            implied |= {key: _AS_IN_CONFIG.get(str(block.get(f)), block.get(f)) for f, key in keys.items()}
            if isinstance(strategy := block.get("strategy"), dict):
                implied["max_length"] = strategy.get("Fixed")
    return implied


def _tokens_beyond_document(side: Profile) -> dict[str, Any]:
    """The configured tokens that make transformers add to, or change, the document's added tokens."""
    config, beyond = side.config or {}, {}
    declared = config.get("added_tokens_decoder") or {}
    for number, token in declared.items():
        own = side.added.get(token["content"], {})
        flags = [*doc.STRIPPING_FLAGS, "special", *(() if side.is_translated else ("normalized",))]
        if own.get("id") != int(number) or any(
            bool(token[f]) != bool(own.get(f)) for f in flags if f in token
        ):
            beyond[number] = token
    listed = [token for key in TOKEN_LISTS for token in _listed_tokens(config.get(key))]
    texts = dict.fromkeys(str(token.get("content") if isinstance(token, dict) else token) for token in listed)
    plain = [text for text in texts if not side.added.get(text, {}).get("special")]
    with_ids = {*side.added, *(token["content"] for token in declared.values())}
    # Tokens that have no id yet get theirs in the order of the list.
    new = [text for text in plain if text not in with_ids and text not in side.vocab]
    plain = [*sorted(set(plain).difference(new)), *new]
    return {key: value for key, value in (("added_tokens_decoder", beyond), (TOKEN_LISTS[0], plain)) if value}


def _listed_tokens(value: Any) -> list[Any]:
    """An object gives its tokens roles, which are compared as named tokens. Anything malformed counts as a token."""
    if isinstance(value, dict):
        return [token for token in value.values() if not isinstance(token, str | dict)]
    return value if isinstance(value, list) else [] if value is None else [value]


def _flags_of_named_tokens(side: Profile) -> dict[str, Any]:
    """A named token may be an object with flags, which transformers puts in place of the document's."""
    settings = {}
    for role, text in side.named_tokens.items():
        token, own = (side.config or {}).get(role), side.added.get(text, {})
        stated = {
            flag: token[flag] for flag in doc.STRIPPING_FLAGS if isinstance(token, dict) and flag in token
        }
        if changed := {flag: value for flag, value in stated.items() if bool(value) != bool(own.get(flag))}:
            settings[role] = changed
    return settings
