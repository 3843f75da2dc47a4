"""Draws values from Hypothesis strategies, outside a test. The only use of Hypothesis's internals.

`@given` would not do: its first example is always the simplest, and it mixes in constants from whatever
modules are loaded, which it caches in the current folder. A seed would not repeat a campaign.
"""

from random import Random
from typing import Any, NoReturn, TypeVar

from hypothesis.control import BuildContext
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import PrimitiveProvider
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


class _Uniform(PrimitiveProvider):
    """Draws integers uniformly, without Hypothesis's own bias, since recipes weight their choices themselves."""

    def __init__(self, data: ConjectureData | None, /, *, random: Random) -> None:
        super().__init__(data)
        self._uniform = random.random

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
        assert min_value is not None and max_value is not None
        return min_value + int(self._uniform() * (max_value - min_value + 1))

    def draw_boolean(self, p: float = 0.5) -> bool:
        return self._uniform() < p

    def _unused(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("recipes draw only integers")

    draw_float = draw_string = draw_bytes = _unused


def draw(strategy: SearchStrategy[T], random: Random) -> T:
    data = ConjectureData(random=random, provider=_Uniform, provider_kw={"random": random})
    with BuildContext(data, wrapped_test=draw):
        return data.draw(strategy)
