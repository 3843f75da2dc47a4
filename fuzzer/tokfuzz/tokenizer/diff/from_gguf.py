"""Translates the tokenizer in a GGUF file into a profile, as llama.cpp reads it."""

from dataclasses import replace
from typing import Any, NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import expression
from tokfuzz.tokenizer.diff.from_sentencepiece import normalizer_steps, pieces_decoder, scored_model
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.steps import Step
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats import families, gguf
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.tokenizer_json import split_step

_PREFIX = "tokenizer.ggml."
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_TEKKEN_PATTERN = families.O200K_PATTERN.replace(r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "").replace("{1,3}", "")


class _Pre(NamedTuple):
    """What a value of `tokenizer.ggml.pre` stands for: the settings of the model that it was made for."""

    pattern: str
    splits_digits: bool = False
    ignore_merges: bool = False
    adds_bos: bool = False


_PRE_ALIASES = {"llama3": "llama-bpe", "llama-v3": "llama-bpe", "pixtral": "tekken", "llama4": "gpt-4o"}
_PRES = {
    name: pre
    for names, pre in {
        "gpt-2 phi-2 mpt olmo": _Pre(families.GPT2_PATTERN),
        "smollm starcoder refact command-r": _Pre(families.GPT2_PATTERN, splits_digits=True),
        "llama-bpe": _Pre(families.LLAMA3_PATTERN, ignore_merges=True, adds_bos=True),
        "dbrx smaug-bpe": _Pre(families.LLAMA3_PATTERN),
        "qwen2 deepseek-r1-qwen stablelm2": _Pre(families.QWEN_PATTERN),
        "gpt-4o": _Pre(families.O200K_PATTERN),
        "kimi-k2": _Pre(families.KIMI_PATTERN),
        "tekken": _Pre(_TEKKEN_PATTERN, ignore_merges=True, adds_bos=True),
    }.items()
    for name in names.split()
}


def gguf_profile(tokenizer: Tokenizer) -> Profile:
    metadata = gguf.metadata_of(tokenizer)
    # Each translation takes out the settings that it reads, so that none of the rest is passed over.
    settings = {
        key.removeprefix(_PREFIX): value for key, value in metadata.items() if key.startswith("tokenizer.")
    }
    for key in gguf.ROLE_KEYS.values():
        settings.pop(key.removeprefix(_PREFIX), None)
    texts, kinds = settings.pop("tokens"), settings.pop("token_type", None)
    pieces = list(map(spm.Piece, texts, kinds or [spm.NORMAL] * len(texts)))
    templates = {
        key.removeprefix(gguf.TEMPLATE).removeprefix(".") or "default": str(settings.pop(key))
        for key in list(settings)
        if key == gguf.TEMPLATE or key.startswith(f"{gguf.TEMPLATE}.")
    }
    settings.pop(f"{gguf.TEMPLATE}s", None)  # Only a list of their names.
    draft = Profile(
        tokenizer,
        {"added_tokens": [doc.added_token(marker) for marker in tokenizer.markers]},
        is_translated=True,
        placeholders=frozenset(p.text for p in pieces if p.type in (spm.CONTROL, spm.UNKNOWN, spm.UNUSED)),
        named_tokens=tokenizer.named_tokens or {},
        templates=templates,
    )
    translate = (
        _as_bpe if gguf.is_byte_level(metadata) else _TRANSLATIONS.get(settings.get("model", ""), _as_other)
    )
    try:
        profile = translate(draft, pieces, settings)
    except (TypeError, ValueError) as error:
        raise TokfuzzError(f"the tokenizer in {tokenizer.ref.name} is malformed: {error}") from error
    return replace(profile, native=settings)


def _as_bpe(draft: Profile, pieces: list[spm.Piece], settings: dict[str, Any]) -> Profile:
    del settings["model"]
    name = settings.pop("pre", "default")
    name = _PRE_ALIASES.get(name, name)
    pre, source = _PRES.get(name), f"{gguf.PRE} {expression(name, limit=40)}"
    known = pre or _Pre(families.GPT2_PATTERN)
    digits = [{"type": "Digits", "individual_digits": True}] * known.splits_digits
    profile = draft.with_parts(
        pre_tokenizer=doc.sequence("pre_tokenizer", [*digits, split_step(known.pattern), _BYTE_LEVEL]),
        post_processor=_post_processor(draft, pieces, settings, bos=known.adds_bos, eos=False),
        decoder=_BYTE_LEVEL,
        model=_bpe_model(pieces, settings) | {"ignore_merges": known.ignore_merges},
    )
    if not settings.get("add_space_prefix"):
        settings.pop("add_space_prefix", None)
    profile = replace(profile, sources={"pre_tokenizer": source})
    if pre:
        return profile
    unread = f"how text is split: the pattern of {source} is inside llama.cpp, and tokfuzz does not know it."
    return replace(profile, untranslated=frozenset({"pre_tokenizer", "ignore_merges"}), unread=(unread,))


def _bpe_model(pieces: list[spm.Piece], settings: dict[str, Any]) -> dict[str, Any]:
    # A merge is cut at the first space after its first character, which may itself be a space.
    cuts = ((merge, merge.index(" ", 1)) for merge in settings.pop("merges", ()))
    vocab = {piece.text: number for number, piece in enumerate(pieces)}
    return {"type": "BPE", "vocab": vocab, "merges": [[merge[:cut], merge[cut + 1 :]] for merge, cut in cuts]}


def _as_pieces(draft: Profile, pieces: list[spm.Piece], settings: dict[str, Any]) -> Profile:
    """The models `llama` and `t5`, which are SentencePiece's BPE and Unigram."""
    is_bpe = settings.pop("model") == "llama"
    settings.pop("pre", None)  # llama.cpp reads it only for the model `gpt2`.
    scores = settings.pop("scores", None) or [0.0] * len(pieces)
    prefix = settings.pop("add_space_prefix", is_bpe)
    table = b"" if is_bpe else bytes(byte & 0xFF for byte in settings.pop("precompiled_charsmap", ()))
    squeezes = not is_bpe and settings.pop("remove_extra_whitespaces", False)
    steps = normalizer_steps(table, removes_extra_spaces=squeezes, prefix=prefix)
    profile = draft.with_parts(
        normalizer=doc.sequence("normalizer", steps),
        post_processor=_post_processor(draft, pieces, settings, bos=is_bpe, eos=not is_bpe),
        decoder=pieces_decoder(fallback=is_bpe, prefix=prefix),
        model=scored_model("BPE" if is_bpe else "Unigram", pieces, scores, fallback=is_bpe),
    )
    return replace(profile, scores={piece.text: score for piece, score in zip(pieces, scores, strict=True)})


def _as_other(draft: Profile, pieces: list[spm.Piece], settings: dict[str, Any]) -> Profile:
    """Only the tokens and merges are compared with another format, and all the rest by running both."""
    name = str(settings.get("model"))
    if name == "bert":
        # llama.cpp's converter marks the tokens that start a word, where WordPiece marks all the others.
        pieces = [p._replace(text=_word_piece(p.text)) if p.type == spm.NORMAL else p for p in pieces]
        draft = replace(draft, placeholders=frozenset(p.text for p in pieces if p.type == spm.UNUSED))
    model = _bpe_model(pieces, settings)
    if not model["merges"]:
        model = {"type": "WordPiece" if name == "bert" else name, "vocab": model["vocab"]}
    unread = (
        f"all but the tokens and merges: tokfuzz does not know the GGUF model {expression(name, limit=40)}."
    )
    untranslated = frozenset({*doc.SEQUENCE_KEYS, "model"})
    return replace(draft.with_parts(model=model), untranslated=untranslated, unread=(unread,))


def _word_piece(text: str) -> str:
    if text.startswith("[") and text.endswith("]"):
        return text
    return text[1:] if text.startswith("▁") else f"##{text}"


def _post_processor(
    draft: Profile, pieces: list[spm.Piece], settings: dict[str, Any], *, bos: bool, eos: bool
) -> Step:
    """`bos` and `eos` say whether llama.cpp adds these tokens if the file does not say."""
    texts = [piece.text for piece in pieces]
    added = {
        role: [draft.named_tokens[role]]
        if settings.pop(f"add_{role}", usual) and role in draft.named_tokens
        else []
        for role, usual in (("bos_token", bos), ("eos_token", eos))
    }
    start, end = ([{"SpecialToken": {"id": text, "type_id": 0}} for text in each] for each in added.values())
    first, second = ({"Sequence": {"id": name, "type_id": i}} for i, name in enumerate("AB"))
    tokens = {t: {"id": t, "ids": [texts.index(t)], "tokens": [t]} for each in added.values() for t in each}
    single = [*start, first, *end]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, second],
        "special_tokens": tokens,
    }


_TRANSLATIONS = {"llama": _as_pieces, "t5": _as_pieces}
