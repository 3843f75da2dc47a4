"""Lets Hypothesis's own engine run a search for one unit of work: seeded, silent, and without touching the disk.

A search never fails, since the probe records what differs and triage does the shrinking. This is the only module
that reaches past Hypothesis's public API, in `_without_constants`. pyproject.toml names the releases that it fits.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings, target
from hypothesis.internal.conjecture.providers import HypothesisProvider
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test
from hypothesis.strategies import SearchStrategy

from tokfuzz.engines.batches import compare_all
from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.model.case import Case

EXAMPLES = 24
"""Hypothesis generates the first half of a search's examples, and then climbs from the best of them."""


class _Stop(BaseException):
    """Ends a search. Hypothesis would take an `Exception` for a failed test, and run that example again."""


def explore(gen: CaseGenerator, values: SearchStrategy[Any], cases_of: Callable[[Any], list[Case]]) -> None:
    """Compares the cases that each value gives, and steers toward values whose first case has many behaviours."""

    @seed(gen.dice.below(2**32))
    @_settings(EXAMPLES)
    @given(values)
    def search(value: Any) -> None:
        first, *others = cases_of(value)
        with _stopping(gen):
            target(len(gen.probe.observe(first)), label="behaviours")
            compare_all(others, gen.probe)

    _run(search)


def explore_machine(
    gen: CaseGenerator, machine: Callable[[], RuleBasedStateMachine], steps: int, examples: int = EXAMPLES
) -> None:
    """Runs a state machine, whose `teardown` must call `compare_example`."""
    seeded = seed(gen.dice.below(2**32))(lambda: machine())
    options = _settings(examples, stateful_step_count=steps)
    _run(lambda: run_state_machine_as_test(seeded, settings=options))  # type: ignore[arg-type]


def compare_example(gen: CaseGenerator, cases: Iterable[Case]) -> None:
    with _stopping(gen):
        compare_all(cases, gen.probe)


@contextmanager
def _stopping(gen: CaseGenerator) -> Iterator[None]:
    """Ends the search if the probe raises an error or expires."""
    try:
        yield
    except Exception as error:
        raise _Stop from error
    if gen.probe.expired():
        raise _Stop


def _settings(examples: int, **more: Any) -> settings:
    """Every setting that a profile could change is given, so that the environment makes no difference."""
    return settings(
        max_examples=examples,
        phases=(Phase.generate, Phase.target),
        backend="hypothesis",
        derandomize=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        **more,
    )


def _run(search: Callable[[], None]) -> None:
    try:
        with _without_constants():
            search()
    except _Stop as stop:
        if stop.__cause__ is not None:
            raise stop.__cause__ from None


@contextmanager
def _without_constants() -> Iterator[None]:
    """Hypothesis mixes in constants from the source of whatever modules are loaded, and caches them in
    `.hypothesis/` in the current folder. A seed would not repeat a campaign, and no setting turns that off."""
    name = "_maybe_draw_constant"
    original = getattr(HypothesisProvider, name, None)
    setattr(HypothesisProvider, name, lambda *_, **__: None)
    try:
        yield
    finally:
        setattr(HypothesisProvider, name, original)
