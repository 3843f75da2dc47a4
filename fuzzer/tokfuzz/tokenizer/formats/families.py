"""What the makers of well-known rank files keep in their code: the split pattern and the markers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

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
"""The markers by id, given the first id after the ranks."""


@dataclass(frozen=True)
class Family:
    name: str
    pattern: str
    rank_count: int
    sha256: str
    slots: Slots
    named_tokens: dict[str, str] = field(default_factory=dict)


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


def _openai(name: str, pattern: str, rank_count: int, sha256: str, **ids: int) -> Family:
    slots = {number: f"<|{tag}|>" for tag, number in ids.items()}
    return Family(name, pattern, rank_count, sha256, lambda _: slots, {"eos_token": "<|endoftext|>"})


_LLAMA_NAMES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
_KIMI = Family(
    "kimi_k2",
    KIMI_PATTERN,
    163_584,
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103",
    _kimi,
    {"bos_token": "[BOS]", "eos_token": "[EOS]"},
)
FAMILIES = {
    family.name: family
    for family in (
        _KIMI,
        replace(_KIMI, name="kimi_k25"),
        replace(_KIMI, name="kimi_k3"),
        Family(
            "llama3",
            LLAMA3_PATTERN,
            128_000,
            "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
            _llama3,
            _LLAMA_NAMES,
        ),
        Family(
            "llama4",
            O200K_PATTERN,
            200_000,
            "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
            _llama4,
            _LLAMA_NAMES,
        ),
        Family(
            "qwen",
            QWEN_PATTERN,
            151_643,
            "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
            _qwen,
            {"eos_token": "<|endoftext|>"},
        ),
        _openai(
            "r50k_base",
            R50K_PATTERN,
            50_256,
            "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
            endoftext=50_256,
        ),
        _openai(
            "p50k_base",
            R50K_PATTERN,
            50_280,
            "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
            endoftext=50_256,
        ),
        _openai(
            "cl100k_base",
            CL100K_PATTERN,
            100_256,
            "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
            endoftext=100_257,
            fim_prefix=100_258,
            fim_middle=100_259,
            fim_suffix=100_260,
            endofprompt=100_276,
        ),
        _openai(
            "o200k_base",
            O200K_PATTERN,
            199_998,
            "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
            endoftext=199_999,
            endofprompt=200_018,
        ),
    )
}
_ALIASES = {"kimi": "kimi_k2", "gpt2": "r50k_base"}


def family_named(name: str) -> Family | None:
    name = name.lower().replace("-", "_")
    return FAMILIES.get(_ALIASES.get(name, name)) or FAMILIES.get(f"{name}_base")


def family_of_hash(sha256: str) -> Family | None:
    return next((family for family in FAMILIES.values() if family.sha256 == sha256), None)


def family_of_config(model: dict[str, Any], settings: dict[str, Any]) -> Family | None:
    """The family that `config.json` or `tokenizer_config.json` declares."""
    if family := FAMILIES.get(str(model.get("model_type"))):
        return family
    if "KimiK3" in str(model.get("architectures")):
        return FAMILIES["kimi_k3"]
    code = f"{settings.get('auto_map')} {model.get('auto_map')}"
    if "tokenization_kimi." in code or "tokenization_moonshot." in code:
        return _KIMI
    return FAMILIES["qwen"] if "tokenization_qwen." in code else None
