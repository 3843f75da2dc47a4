"""Writes a repro's calls on a user's own adapter. The repro loads that adapter, so it copies no source."""

from collections.abc import Mapping

from tokfuzz.backends.ecosystems.literals import python
from tokfuzz.backends.ecosystems.python_repro import Caller
from tokfuzz.backends.ecosystems.repro import ReproRequest
from tokfuzz.model.operations import Operation
from tokfuzz.model.results import BATCH, TOKEN_IDS, WORD_IDS

_WITH_FLAG = """\
def with_flag(decode, ids, skip, **options):
    parameters = inspect.signature(decode).parameters.keys() - {"prompt_ids"}
    if "skip_special_tokens" in parameters:
        return decode(ids, skip_special_tokens=skip, **options)
    return decode(ids, skip, **options) if len(parameters) > 1 else decode(ids, **options)"""
_LOOKUPS = {
    "token_to_id": "[found for found in [{method}({payload})] if found is not None]",
    "id_to_token": '[{method}(token) or "" for token in {payload}]',
}


class UserCaller(Caller):
    def __init__(self, request: ReproRequest, load: str) -> None:
        """`load` is the code that sets the variable `tokenizer`."""
        super().__init__(request)
        self._blocks = [load]
        self._imports: list[str] = []

    def method_call(self, operation: Operation, payload: str, options: Mapping[str, str]) -> str:
        method = f"tokenizer.{operation.name}"
        defaults = {**operation.defaults, **operation.optional_parameters}
        # The host gives `chat` every option. Other methods need not have a parameter for a default.
        keywords = [
            f"{name}={value}"
            for name, value in options.items()
            if operation.uses_template or value != python(defaults[name])
        ]
        if operation.positional_options:
            self._blocks.append(_WITH_FLAG)
            rare = [keyword for keyword in keywords if keyword.partition("=")[0] in operation.rare_options]
            return f"with_flag({', '.join([method, payload, *map(options.__getitem__, operation.defaults), *rare])})"
        if operation.name in _LOOKUPS:
            return _LOOKUPS[operation.name].format(method=method, payload=payload)
        code = f"{method}({', '.join([payload, *keywords])})"
        if operation.result_type is BATCH:
            return f"[list(ids) for ids in {code}]"
        return f"list({code})" if operation.result_type in (TOKEN_IDS, WORD_IDS) else code

    def life_cycle_call(self, function: str, *arguments: str) -> str:
        if function == "with_tokens":
            return f"tokenizer.with_tokens({arguments[0]})"
        source, value, *flag = arguments
        if function == "decode_with":
            self._blocks.append(_WITH_FLAG)
            return f"with_flag({source}.decode, {value}, {flag[0]})"
        if function == "copy_by":
            return f"{source}.copy_by({value})"
        return f"list({source}.encode({value}{', add_special_tokens=True' * (flag == ['True'])}))"

    def define(self, name: str, value: str) -> None:
        self._imports = ["import functools"]
        self._blocks.append(f"@functools.cache\ndef {name}():\n    return {value}")

    def setup(self) -> tuple[list[str], list[str]]:
        return self._imports, self._blocks
