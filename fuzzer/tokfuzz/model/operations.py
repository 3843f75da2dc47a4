"""The table of operations. A row says all that the other stages know about an operation.

To add an operation, add a row, give the adapters that offer it a method of that name, and generate it in a
family. Other code may make a call by an operation's name, but it decides only by the fields of the row.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from tokfuzz.model.json_schema import NATURAL, Schema, list_of, record
from tokfuzz.model.payloads import IDS, MESSAGES, SEGMENTS, TEXT, TEXTS, PayloadType
from tokfuzz.model.results import BATCH, DECODED_TEXT, OFFSETS, TOKEN_IDS, ResultType

_OPTION_TYPES = {
    bool: "boolean",
    int: "integer",
    str: "string",
    dict: "object",
    type(None): ["array", "null"],
}


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    payload_type: PayloadType[Any]
    result_type: ResultType
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Its options, with their default values. An option whose default is None takes a list of objects."""
    _: KW_ONLY
    rare_options: Mapping[str, Any] = field(default_factory=dict)
    """Further options, with their defaults. An adapter gets one by name, and only if the call sets it. Such a call
    is unsupported unless the adapter's method has a parameter of that name. A list here is a list of ids."""

    # How a host calls the adapter.
    for_each: str | None = None
    """Adapters have no method for this operation. The host calls the method of this name on each item."""
    threaded: bool = False
    """The calls of `for_each` run on several threads at once, so the outcome may vary from run to run."""
    streams: bool = False
    """The adapter yields pieces of text as it is fed ids, and may hold back an unfinished character."""
    positional_options: bool = False
    """The adapter is given the options in order, not by name."""

    # What it means.
    plain_encode: bool = False
    """It turns one text into that text's ids, so decoding the ids should give the text back."""
    markers_as_text: bool = False
    """A marker in its text is encoded as ordinary text, and must never become the marker's id."""
    uses_template: bool = False
    """It renders the model's chat template and encodes the prompt. Its options can hold text too."""

    # What it is compared with.
    baseline: str | None = None
    """The operation that gives the expected outcome, if that is another operation."""
    against_itself: bool = False
    """Each backend runs the baseline itself. No reference is needed, and the reference is tested too."""
    formats: tuple[str, ...] = ()
    """If any are given, only tokenizers in these file formats have a reference for this operation."""

    # How triage varies it.
    simpler: str | None = None
    """A more basic operation on the same payload. A bug that shows there too is reported there."""
    twin: str | None = None
    """A like operation on the same payload, which triage tries in order to tell whether a bug needs this one."""

    @property
    def options(self) -> Mapping[str, Any]:
        """Every option that a call may set, with its default."""
        return {**self.defaults, **self.rare_options} if self.rare_options else self.defaults

    @property
    def schema(self) -> Schema:
        """The JSON Schema of a call."""
        options = {name: {"type": _OPTION_TYPES[type(v)], "default": v} for name, v in self.defaults.items()}
        options |= {name: {**list_of(NATURAL), "default": v} for name, v in self.rare_options.items()}
        return record({"op": {"const": self.name}, **self.payload_type.schema}, **options)


def _by_name(*operations: Operation) -> Mapping[str, Operation]:
    return {operation.name: operation for operation in operations}


PROMPT_IDS = "prompt_ids"
"""The ids that come before those to be decoded. The result is the text that follows the prompt's text."""
_DECODE = Operation(
    "decode",
    IDS,
    DECODED_TEXT,
    {"skip_special_tokens": False},
    rare_options={PROMPT_IDS: []},
    positional_options=True,
)
_BATCH = Operation("encode_batch", TEXTS, BATCH, baseline="encode_each", against_itself=True)
_CHAT_OPTIONS: dict[str, Any] = {
    "tools": None,
    "add_generation_prompt": True,
    "continue_final_message": False,
    "chat_template_kwargs": {},
}

OPERATIONS = _by_name(
    Operation(
        "encode", TEXT, TOKEN_IDS, {"add_special_tokens": False}, plain_encode=True, twin="encode_ordinary"
    ),
    Operation(
        "encode_ordinary",
        TEXT,
        TOKEN_IDS,
        plain_encode=True,
        markers_as_text=True,
        simpler="encode",
        twin="encode",
    ),
    Operation("encode_offsets", TEXT, OFFSETS, formats=("json",)),
    Operation("encode_segments", SEGMENTS, TOKEN_IDS),
    _BATCH,
    replace(_BATCH, name="encode_threads", for_each="encode", threaded=True),
    replace(_DECODE, twin="decode_stream"),
    replace(_DECODE, name="decode_stream", streams=True, baseline="decode", simpler="decode"),
    Operation("chat", MESSAGES, TOKEN_IDS, _CHAT_OPTIONS, uses_template=True),
)
"""The operations that a case can hold. When a case is shrunk, an earlier row counts as simpler."""

HOST_OPERATIONS = _by_name(
    *OPERATIONS.values(),
    Operation("encode_each", TEXTS, BATCH, for_each="encode"),
    Operation("cpu_time", TEXT, TOKEN_IDS),
)
"""All that a host serves. The last two help in checks, and are never part of a case. `cpu_time` encodes the text
and answers with a count of nanoseconds."""
