"""Turns the project's values into plain JSON data and back."""

from typing import Any, TypeVar

from cattrs import Converter

from tokfuzz.model.case import Case
from tokfuzz.model.case_json import case_from_json, case_to_json
from tokfuzz.model.outcome import Outcome, outcome_from_json, outcome_to_json

T = TypeVar("T")

_converter = Converter()
_converter.register_unstructure_hook_func(lambda t: t == Case, lambda case: case_to_json(case, compact=True))
_converter.register_structure_hook_func(
    lambda t: t == Case, lambda data, _: case_from_json(data) if data["calls"] else ()
)
_converter.register_structure_hook(str | int | None, lambda record_id, _: record_id)
for _type in (Outcome, Outcome | None):
    _converter.register_unstructure_hook(_type, lambda o: None if o is None else outcome_to_json(o))
    _converter.register_structure_hook(_type, lambda d, _: None if d is None else outcome_from_json(d))


def to_data(value: Any) -> Any:
    return _converter.unstructure(value)


def from_data(data: Any, kind: type[T]) -> T:
    return _converter.structure(data, kind)
