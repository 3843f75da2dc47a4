"""The split patterns and markers of well-known rank files, which the files themselves do not hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokfuzz.errors import TokfuzzError

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}"
_LOWER = r"\p{Ll}\p{Lm}\p{Lo}\p{M}"


def _cased_words(restriction: str = "") -> str:
    upper, lower = f"[{_UPPER}{restriction}]", f"[{_LOWER}{restriction}]"
    return f"{_LEAD}{upper}*{lower}+{_CONTRACTION}?|{_LEAD}{upper}+{lower}*{_CONTRACTION}?"


GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3_PATTERN = _CONTRACTION + "|" + _LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
QWEN_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
O200K_PATTERN = _cased_words() + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES
KIMI_PATTERN = (
    r"[\p{Han}]+|" + _cased_words(r"&&[^\p{Han}]") + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
)
R50K_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
CL100K_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)

Slots = Callable[[int], dict[int, str]]
"""A function from the first id after the ranks to the family's markers, by id."""


@dataclass(frozen=True)
class Family:
    name: str
    pattern: str
    rank_count: int
    slots: Slots
    named_tokens: dict[str, str]


def _tags(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


def _reserved(group: str, start: int, stop: int) -> list[str]:
    return [f"<|{group}reserved_special_token_{i}|>" for i in range(start, stop)]


def _kimi(first: int) -> dict[int, str]:
    reserved = {i: f"<|reserved_token_{i}|>" for i in range(first, first + 256)}
    return reserved | {first: "[BOS]", first + 1: "[EOS]"}


def _llama3(first: int) -> dict[int, str]:
    names = _tags("begin_of_text end_of_text") + _reserved("", 0, 2)
    names += _tags(
        "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"
    )
    return dict(enumerate(names + _reserved("", 2, 246), first))


def _llama4(first: int) -> dict[int, str]:
    text, vision = "text_post_train_", "vision_"
    names = _tags("begin_of_text end_of_text fim_prefix fim_middle fim_suffix")
    names += _tags("header_start header_end eom eot step") + _reserved(text, 0, 6)
    names += _tags("python_start python_end finetune_right_pad") + _reserved(text, 8, 69)
    names += _tags("image_start image_end") + _reserved(vision, 0, 2)
    names += _tags("tile_x_separator tile_y_separator") + _reserved(vision, 2, 6)
    names += _tags("image") + _reserved(vision, 6, 7) + _tags("patch") + _reserved(vision, 7, 1048)
    names += _reserved("reasoning_", 0, 8) + _tags("reasoning_thinking_start reasoning_thinking_end")
    return dict(enumerate(names + _reserved("", 0, 2048 - len(names)), first))


def _qwen(first: int) -> dict[int, str]:
    return dict(enumerate(_tags("endoftext im_start im_end") + [f"<|extra_{i}|>" for i in range(205)], first))


def _harmony(_: int) -> dict[int, str]:
    """tiktoken gives id 200018 two names. The first of them is kept here."""
    names = _tags("startoftext endoftext reserved_200000 reserved_200001 return constrain reserved_200004")
    names += _tags("channel start end message reserved_200009 reserved_200010 reserved_200011 call")
    reserved = {i: f"<|reserved_{i}|>" for i in range(200_013, 201_088)}
    return dict(enumerate(names, 199_998)) | reserved | {200_018: "<|endofprompt|>"}


def _openai(name: str, pattern: str, rank_count: int, **ids: int) -> Family:
    slots = {number: f"<|{tag}|>" for tag, number in ids.items()}
    return Family(name, pattern, rank_count, lambda _: slots, _END_OF_TEXT)


_KIMI_NAMES = {"bos_token": "[BOS]", "eos_token": "[EOS]"}
_LLAMA_NAMES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
_END_OF_TEXT = {"eos_token": "<|endoftext|>"}
_HARMONY_NAMES = {"bos_token": "<|startoftext|>", "eos_token": "<|return|>"}
_CL100K_FIM = {"fim_prefix": 100_258, "fim_middle": 100_259, "fim_suffix": 100_260}
FAMILIES = {
    family.name: family
    for family in (
        Family("kimi_k2", KIMI_PATTERN, 163_584, _kimi, _KIMI_NAMES),
        Family("kimi_k25", KIMI_PATTERN, 163_584, _kimi, _KIMI_NAMES),
        Family("kimi_k3", KIMI_PATTERN, 163_584, _kimi, _KIMI_NAMES),
        Family("llama3", LLAMA3_PATTERN, 128_000, _llama3, _LLAMA_NAMES),
        Family("llama4", O200K_PATTERN, 200_000, _llama4, _LLAMA_NAMES),
        Family("qwen", QWEN_PATTERN, 151_643, _qwen, _END_OF_TEXT),
        _openai("r50k_base", R50K_PATTERN, 50_256, endoftext=50_256),
        _openai("p50k_base", R50K_PATTERN, 50_280, endoftext=50_256),
        _openai(
            "cl100k_base", CL100K_PATTERN, 100_256, endoftext=100_257, **_CL100K_FIM, endofprompt=100_276
        ),
        _openai("o200k_base", O200K_PATTERN, 199_998, endoftext=199_999, endofprompt=200_018),
        Family("o200k_harmony", O200K_PATTERN, 199_998, _harmony, _HARMONY_NAMES),
    )
}
_NAME_BY_SHA256 = {
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103": "kimi_k2",
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": "llama3",
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": "llama4",
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": "qwen",
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": "r50k_base",
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": "p50k_base",
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": "cl100k_base",
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": "o200k_base",
}
_ALIASES = {"kimi": "kimi_k2", "gpt2": "r50k_base"}


def family_named(name: str) -> Family | None:
    name = name.lower().replace("-", "_")
    return FAMILIES.get(_ALIASES.get(name, name)) or FAMILIES.get(f"{name}_base")


def given_pattern(option: str | None) -> str | None:
    """The regex that the value of `--pattern` stands for: a family's pattern, or the value itself."""
    if option is None:
        return None
    if family := family_named(option):
        return family.pattern
    if not option or option.replace("-", "_").replace(".", "_").isidentifier():
        raise TokfuzzError(f"--pattern {option!r} is neither a regex nor one of {', '.join(FAMILIES)}")
    return option


def family_of_hash(sha256: str) -> Family | None:
    return FAMILIES.get(_NAME_BY_SHA256.get(sha256, ""))


def family_of_config(model: dict[str, Any], settings: dict[str, Any]) -> Family | None:
    """The family that `config.json` or `tokenizer_config.json` declares."""
    if family := FAMILIES.get(str(model.get("model_type"))):
        return family
    if model.get("model_type") == "gpt_oss":
        return FAMILIES["o200k_harmony"]
    if model.get("model_type") == "kimi_k31" or "KimiK3" in str(model.get("architectures")):
        return FAMILIES["kimi_k3"]
    code = f"{settings.get('auto_map')} {model.get('auto_map')}"
    if "tokenization_kimi." in code or "tokenization_moonshot." in code:
        return FAMILIES["kimi_k2"]
    return FAMILIES["qwen"] if "tokenization_qwen." in code else None
