"""Writes a repro's calls on a user's own adapter. The repro loads that adapter, so it copies no source."""

from collections.abc import Mapping

from tokfuzz.backends.ecosystems.literals import python
from tokfuzz.backends.ecosystems.python_repro import Caller
from tokfuzz.backends.ecosystems.repro import ReproRequest
from tokfuzz.model.operations import Operation
from tokfuzz.model.results import BATCH, TOKEN_IDS

_WITH_FLAG = """\
def with_flag(decode, ids, skip):
    parameters = inspect.signature(decode).parameters
    if "skip_special_tokens" in parameters:
        return decode(ids, skip_special_tokens=skip)
    return decode(ids, skip) if len(parameters) > 1 else decode(ids)"""


class UserCaller(Caller):
    def __init__(self, request: ReproRequest, load: str) -> None:
        """`load` is the code that sets the variable `tokenizer`."""
        super().__init__(request)
        self._blocks = [load]

    def method_call(self, operation: Operation, payload: str, options: Mapping[str, str]) -> str:
        method = f"tokenizer.{operation.name}"
        if operation.positional_options:
            self._blocks.append(_WITH_FLAG)
            return f"with_flag({', '.join([method, payload, *options.values()])})"
        # The host gives `chat` every option. Other methods need not have a parameter for a default.
        keywords = [
            f"{name}={value}"
            for name, value in options.items()
            if operation.uses_template or value != python(operation.defaults[name])
        ]
        code = f"{method}({', '.join([payload, *keywords])})"
        if operation.result_type is BATCH:
            return f"[list(ids) for ids in {code}]"
        return f"list({code})" if operation.result_type is TOKEN_IDS else code

    def setup(self) -> tuple[list[str], list[str]]:
        return [], self._blocks
