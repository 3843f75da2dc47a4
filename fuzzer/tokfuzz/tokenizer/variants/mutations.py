"""Draws random changes to a tokenizer's settings. `build.py` applies them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

from tokfuzz.model.finding import Mutation
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.byte_level import ALPHABET, UTF8_BYTES
from tokfuzz.tokenizer.formats.document import Document
from tokfuzz.tokenizer.formats.patterns import respellings
from tokfuzz.tokenizer.variants.build import NORMALIZERS, byte_token

_NEW_TOKENS = ("<|added|>", "[NEW TOKEN]", "zqx", "Zq_9", "   ", "\t\t", "\n\n", "<größe>", "〈終〉", "ﬁn.")


@dataclass(frozen=True)
class _Choices:
    """The changes that are possible in one tokenizer.json."""

    spare_bytes: list[int]
    """The bytes that take part in no merge, so that their tokens can be renamed without affecting other tokens."""
    added: list[dict[str, object]]
    new_tokens: list[str]
    normalizers: list[str]
    ignore_merges: bool | None
    patterns: list[str]


def _spare_bytes(document: Document) -> list[int]:
    if doc.model_type(document) != "BPE" or not (
        doc.is_byte_level(document) or document["model"].get("byte_fallback")
    ):
        return []
    vocab = doc.vocab_of(document)
    merged = {part for merge in doc.merges_of(document) for part in merge}
    # Printable ASCII, space and newline are kept, since the checks before a campaign must be able to encode text.
    rare = (byte for byte in UTF8_BYTES if not (ALPHABET[byte].isascii() or byte in b" \n"))
    return [b for b in rare if (token := byte_token(document, b)) in vocab and token not in merged]


@lru_cache(maxsize=4)
def _choices_in(path: Path) -> _Choices:
    document = doc.read_document(path)
    added = doc.added_tokens(document)
    texts = [token["content"] for token in added]
    overlapping = [
        overlap for text in texts[:2] for overlap in (text[:-1], text[1:], text + text, text + "x")
    ]
    taken = {"", *doc.vocab_of(document), *texts}
    # Respelling adds a split step, after which `add_prefix_space` would put a space before every piece.
    prefixed = any(step.get("add_prefix_space") for step in doc.steps(document, "pre_tokenizer"))
    pattern = None if prefixed else doc.pattern_of(document)
    return _Choices(
        _spare_bytes(document),
        added,
        [text for text in (*_NEW_TOKENS, *overlapping) if text not in taken],
        [name for name in NORMALIZERS if name not in doc.step_types(document, "normalizer")],
        bool(document["model"].get("ignore_merges")) if doc.model_type(document) == "BPE" else None,
        respellings(pattern) if pattern else [],
    )


def _missing_byte(choices: _Choices, random: Random) -> Mutation | None:
    if not choices.spare_bytes:
        return None
    byte = random.choice(choices.spare_bytes)
    return Mutation("missing_byte", {"byte": byte}, f"no token for byte 0x{byte:02x}")


def _truncation(_: _Choices, random: Random) -> Mutation:
    length, direction = 2 ** random.randint(6, 9), random.choice(("Right", "Right", "Left"))
    arguments = {"max_length": length, "direction": direction}
    return Mutation("truncation", arguments, f"a truncation block ({length} tokens, {direction.lower()})")


def _padding(_: _Choices, random: Random) -> Mutation:
    length, direction = 2 ** random.randint(2, 6), random.choice(("Right", "Left"))
    fixed = random.random() < 0.5
    target = f"{length} tokens" if fixed else f"a multiple of {length}"
    arguments = {"length": length, "fixed": fixed, "direction": direction}
    return Mutation("padding", arguments, f"a padding block (to {target}, {direction.lower()})")


def _marker_flag(choices: _Choices, random: Random) -> Mutation | None:
    if not choices.added:
        return None
    token = random.choice(choices.added[:8])
    flag = random.choice((*doc.STRIPPING_FLAGS, *doc.STRIPPING_FLAGS, "normalized", "special"))
    value = not token.get(flag)
    description = f"{flag} {'set' if value else 'cleared'} on {token['content']!r}"
    return Mutation("marker_flag", {"content": token["content"], "flag": flag, "value": value}, description)


def _added_token(choices: _Choices, random: Random) -> Mutation | None:
    if not choices.new_tokens:
        return None
    content = random.choice(choices.new_tokens)
    flags = random.choice(([], ["special"], ["normalized"]))
    # Stripping around a token that is itself whitespace has no agreed meaning.
    if not content.isspace() and random.random() < 0.4:
        flags = [*flags, random.choice(doc.STRIPPING_FLAGS)]
    description = f"the added token {content!r}" + (f" ({', '.join(flags)})" if flags else "")
    return Mutation("added_token", {"content": content, "flags": flags}, description)


def _normalizer(choices: _Choices, random: Random) -> Mutation | None:
    if not choices.normalizers:
        return None
    name = random.choice(choices.normalizers)
    return Mutation("normalizer", {"name": name}, f"the {name} normalizer")


def _ignore_merges(choices: _Choices, _: Random) -> Mutation | None:
    if choices.ignore_merges is None:
        return None
    value = not choices.ignore_merges
    return Mutation("ignore_merges", {"value": value}, f"ignore_merges {'on' if value else 'off'}")


def _pattern(choices: _Choices, random: Random) -> Mutation | None:
    if not choices.patterns:
        return None
    return Mutation(
        "pattern", {"pattern": random.choice(choices.patterns)}, "another spelling of the pattern"
    )


KINDS: dict[str, Callable[[_Choices, Random], Mutation | None]] = {
    "missing_byte": _missing_byte,
    "truncation": _truncation,
    "marker_flag": _marker_flag,
    "normalizer": _normalizer,
    "added_token": _added_token,
    "padding": _padding,
    "ignore_merges": _ignore_merges,
    "pattern": _pattern,
}


def draw_mutation(tokenizer: Tokenizer, seed: int, index: int) -> Mutation | None:
    """Mutation number `index`. Successive indexes cycle through the kinds. None if there is no tokenizer.json."""
    if tokenizer.json_file is None:
        return None
    choices = _choices_in(tokenizer.folder / tokenizer.json_file)
    drawn = [m for kind, draw in KINDS.items() if (m := draw(choices, Random(f"{seed} {index} {kind}")))]
    return drawn[index % len(drawn)]
