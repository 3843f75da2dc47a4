"""Generates prompts like those in a request log: prose, code, numbered lists and conversations."""

import random
from collections.abc import Callable, Iterator
from typing import Any

_VOCABULARY = (
    "the a of to and in for on with we you they it is are was will can should report customer order meeting data "
    "model server invoice team quarter result answer question summary table value price city week file error "
    "please explain write check translate compare quickly new large first last open café naïve Zürich"
)
_WORDS = _VOCABULARY.split()


def _sentence(rng: random.Random) -> str:
    words = rng.choices(_WORDS, k=rng.randint(5, 16))
    if rng.random() < 0.25:
        words.insert(rng.randrange(1, len(words)), rng.choice(["2024", "$19.99", "7", "3.5%", "10:30"]))
    return " ".join(words).capitalize() + rng.choice("...?!")


def _prose(rng: random.Random) -> str:
    return " ".join(_sentence(rng) for _ in range(rng.randint(1, 8)))


def _code(rng: random.Random) -> str:
    name, items = rng.sample(_WORDS[16:40], 2)
    lines = [f"def {name}({items}):", "    total = 0", f"    for item in {items}:"]
    lines += [f"        total += item * {rng.randrange(100)}", "    return total"]
    if rng.random() < 0.1:
        lines += ["", "LIMITS = [", *(f"    {rng.randrange(1000)}," for _ in range(3)), "]"]
    return _sentence(rng) + "\n```python\n" + "\n".join(lines) + "\n```"


def _numbered_list(rng: random.Random) -> str:
    indent = "  " if rng.random() < 0.15 else ""
    steps = (f"{indent}{number}. {_sentence(rng)}" for number in range(1, rng.randint(3, 6)))
    return _sentence(rng) + "\n" + "\n".join(steps)


_KINDS: list[Callable[[random.Random], str]] = [_prose, _prose, _prose, _code, _numbered_list]


def _text(rng: random.Random) -> str:
    return rng.choice(_KINDS)(rng)


def records(count: int, *, chat_share: float = 0.0, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Each has an `id`, and a `prompt` or `messages`."""
    rng = random.Random(seed)
    for number in range(1, count + 1):
        if rng.random() < chat_share:
            roles = ["system", "user", "assistant", "user"][rng.randrange(2) : rng.choice([2, 4])]
            yield {"id": f"req-{number}", "messages": [{"role": r, "content": _text(rng)} for r in roles]}
        else:
            yield {"id": f"req-{number}", "prompt": _text(rng)}
