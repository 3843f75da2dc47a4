"""Narrows the trigger of a bug in truncation or padding to the calls and the kind of difference that it covers.

Such a trigger is taken out by dropping a parameter, which also cures every other bug that needs the same one.
"""

import random
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

from tokfuzz.model.case import Call, call_size, texts_of
from tokfuzz.triage.experiment import Experiment, Probed
from tokfuzz.triage.symptom import row_faults
from tokfuzz.triage.triggers.base import meets, optional_arguments

SMALL = 16
"""A number below this says more about the minimal case's texts than about the bug."""
_WORDS = ("the", "man", "in", "a", "red", "car", "is")
_WORD_COUNTS = (0, 1, 2, 3, 5, 8, 18, 24)
_LENGTHS = ("max_length", "pad_to", "pad_multiple")
_PROBES, _LARGEST_CALL = 400, 256


def ordinary_text(words: int) -> str:
    return " ".join(islice(cycle(_WORDS), words))


def limits_of(call: Call, experiment: Experiment) -> dict[str, Any]:
    """The fields `rows` and `unless` of the trigger `any`, as far as experiments bear them out."""
    limits: dict[str, Any] = {}
    if faults := row_faults(call, experiment.verdict):
        limits["rows"] = faults[0]
    if experiment.is_costly or call_size(call) > _LARGEST_CALL:
        return limits
    extras = list(_extras(call, experiment))
    dice = random.Random(0)
    probes = [_varied(call, extras, dice) for _ in range(_PROBES)]
    probes += [_given(call, name, value) for name, value in extras]
    results = experiment.with_any_effect().probe_all([(probe,) for probe in probes])

    def never_shows(needs: dict[str, Any]) -> bool:
        met: set[Probed] = {
            result for probe, result in zip(probes, results, strict=True) if meets(probe, needs)
        }
        return experiment.rules_out(met)

    features = [{name: value if name in call.operation.choices else None} for name, value in extras]
    features += [{name: SMALL} for name in _LENGTHS if 0 < call.option(name) < SMALL]
    if unless := list(filter(never_shows, features)):
        limits["unless"] = unless
    return limits


def _extras(call: Call, experiment: Experiment) -> Iterator[tuple[str, Any]]:
    """The parameters that the backend offers and the call leaves alone, with each value to try."""
    operation, given = call.operation, optional_arguments(call)
    for name, default in operation.optional_parameters.items():
        if name in given or operation.feature(name) not in experiment.judge.host.operations:
            continue
        if name in operation.choices:
            yield from ((name, value) for value in operation.choices[name] if value != default)
        elif default is False:
            yield name, True
        elif name in _LENGTHS:
            yield name, 2
        elif name in operation.payload_type.optional:
            yield name, ordinary_text(1)


def _given(call: Call, name: str, value: Any) -> Call:
    if name in call.operation.payload_type.optional:
        return call.with_payload([*texts_of(call), value])
    return call._replace(options={**call.options, name: value})


def _varied(call: Call, extras: list[tuple[str, Any]], dice: random.Random) -> Call:
    """The call with some further parameters, and often with other texts and lengths."""
    varied = call
    for name, value in extras:
        if dice.random() < 0.2:
            varied = _given(varied, name, value)
    if dice.random() < 0.2:
        return varied
    counts = dice.choices(_WORD_COUNTS, k=len(varied.payload))
    options, growth = dict(varied.options), sum(counts) - len(" ".join(texts_of(call)).split())
    for name in filter(options.__contains__, _LENGTHS):
        # A bug may need the very length of the minimal case, or the same distance from the texts' length.
        own = options[name]
        options[name] = max(1, dice.choice((own, own + growth, dice.randint(1, sum(counts) + 4))))
    return Call(call.op, list(map(ordinary_text, counts)), options)
