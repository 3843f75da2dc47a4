"""Checks that an adapter calls its library rightly, by running each operation on trivial input.

Libraries agree on such input, so a difference from the reference points at the adapter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import is_chat_only
from tokfuzz.model.added_tokens import ADDED_TOKENS
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.operations import WAYS_TO_COPY
from tokfuzz.model.outcome import NOT_COMPARED, Failure, Outcome, outcome_to_json
from tokfuzz.model.results import TEXT_LIST, unpack
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.tokens import token_bytes

Status = Literal["passed", "failed", "unsupported"]

_TEXTS = ["a", "Hello world", "one two three"]
_NOT_ASCII = "café au lait"
_CONVERSATION = [{"role": "user", "content": "Hi"}]
_NEW_TOKEN = "<|new|>"
_MAX_SHOWN = 120
_INPUTS: dict[str, dict[str, Any]] = {
    "truncation": {"max_length": 4},
    "truncation on the left": {"max_length": 4, "truncation_side": "left"},
    "overflow": {"max_length": 4, "stride": 1, "overflow": True},
    "padding": {"max_length": 16, "pad_to": 16},
    "attention mask": {"max_length": 16, "pad_to": 16, "padding_side": "left", "output": "attention_mask"},
}


@dataclass(frozen=True)
class Result:
    name: str
    status: Status
    detail: str = ""


def check_conformance(host: Host, reference: Host, tokenizer: Tokenizer) -> list[Result]:
    """One result for each check. A check that the backend or the reference cannot run is `unsupported`."""
    host.ready()
    reference.ready()
    checks = dict(_checks(reference, tokenizer))
    if is_chat_only(host.backend.spec):
        return [_compare("chat", checks["chat"], host, reference)]
    results = [_compare(name, calls, host, reference) for name, calls in checks.items()]
    return [*results, _fresh_instance_agrees(host)]


def _checks(reference: Host, tokenizer: Tokenizer) -> Iterator[tuple[str, list[Call]]]:
    encoded = reference.run([Call("encode", text) for text in (*_TEXTS, _NOT_ASCII)])
    ids = [unpack(outcome) for outcome in encoded if isinstance(outcome, bytes)]
    markers = [marker for marker in tokenizer.markers if marker.special and not marker.reserved][:1]
    marked_ids = [[marker.id] for marker in markers]
    markers_as_text = [marker.text for marker in markers if _stays_text(marker, reference)]

    yield "encode", [Call("encode", text) for text in _TEXTS]
    yield "encode: empty text", [Call("encode", "")]
    yield "encode: beyond ASCII", [Call("encode", _NOT_ASCII)]
    yield "encode: markers are recognised", [Call("encode", marker.text) for marker in markers]
    yield "encode: add_special_tokens", [make_call("encode", _TEXTS[1], add_special_tokens=True)]
    yield "encode_ordinary", [Call("encode_ordinary", text) for text in _TEXTS]
    yield "encode_ordinary: markers are text", [Call("encode_ordinary", text) for text in markers_as_text]
    yield "encode_offsets", [Call("encode_offsets", text) for text in (_TEXTS[1], _NOT_ASCII)]
    words = [*_TEXTS[:1], *markers_as_text]
    segments = [{"text": word, "allow_special": allowed} for word in words for allowed in (True, False)]
    yield "encode_segments", [Call("encode_segments", segments)]
    for op in ("encode_batch", "encode_threads"):
        yield op, [Call(op, _TEXTS)]
    for op in ("decode", "decode_stream"):
        yield op, [Call(op, tokens) for tokens in ids]
        yield f"{op}: markers are kept", [Call(op, tokens) for tokens in marked_ids]
        skipping = [make_call(op, tokens, skip_special_tokens=True) for tokens in marked_ids]
        yield f"{op}: skip_special_tokens", skipping
    yield (
        "decode_stream: after a prompt",
        [make_call("decode_stream", last, prompt_ids=ids[0]) for last in ids[1:]],
    )
    for op in ("count_tokens", "count_ordinary", "encode_word_ids"):
        yield op, [Call(op, text) for text in _TEXTS]
    yield "decode_batch", [make_call("decode_batch", ids)]
    yield (
        "decode_batch: skip_special_tokens",
        [make_call("decode_batch", ids + marked_ids, skip_special_tokens=True)],
    )
    spelled = reference.run([Call("id_to_token", tokens) for tokens in ids[1:]])
    pieces = [
        piece for outcome in spelled if isinstance(outcome, bytes) for piece in TEXT_LIST.unpack(outcome)
    ]
    yield "id_to_token", [Call("id_to_token", tokens) for tokens in (*ids, *marked_ids)]
    yield "token_to_id", [Call("token_to_id", piece) for piece in (*pieces, "no such token")]
    # If some ids are unused, libraries differ by policy on whether those count.
    yield "vocab_size", [Call("vocab_size", [])] if all(token_bytes(tokenizer)) else []
    for name, options in _INPUTS.items():
        yield f"encode_inputs: {name}", [make_call("encode_inputs", [" ".join(_TEXTS)], **options)]
    yield "encode_inputs: a pair", [make_call("encode_inputs", _TEXTS[1:], add_special_tokens=True)]
    types = make_call("encode_inputs", _TEXTS[1:], add_special_tokens=True, output="type_ids")
    yield "encode_inputs: type ids", [types]
    adding: dict[str, Any] = {ADDED_TOKENS: [{"content": _NEW_TOKEN}]}
    for op in ("encode_added", "decode_added"):
        yield op, [make_call(op, text, **adding) for text in (_NEW_TOKEN, _TEXTS[1])]
    for way in WAYS_TO_COPY:
        yield (
            f"a copy by {way}",
            [make_call(op, _TEXTS[1], copied_by=way) for op in ("encode_copy", "decode_copy")],
        )
    yield "chat", [make_call("chat", _CONVERSATION, add_generation_prompt=flag) for flag in (True, False)]


def _stays_text(marker: Marker, reference: Host) -> bool:
    """False if even `encode_ordinary` gives the marker's id, as when it is a piece of a Unigram vocabulary."""
    (outcome,) = reference.run([Call("encode_ordinary", marker.text)])
    return not isinstance(outcome, bytes) or marker.id not in unpack(outcome)


def _compare(name: str, calls: list[Call], host: Host, reference: Host) -> Result:
    if not calls:
        return Result(name, "unsupported", "the tokenizer offers no input for this check")
    for call in calls:
        operation = call.operation
        (actual,) = host.run([call])
        if isinstance(actual, Failure) and actual.kind == "unsupported":
            return Result(name, "unsupported", "" if actual.message == call.op else actual.message)
        if isinstance(actual, Failure):
            return Result(name, "failed", f"{_input(call)} gives {_shown(actual, call)}")
        oracle = host if operation.against_itself else reference
        (expected,) = oracle.run([call._replace(op=operation.baseline or call.op)])
        if isinstance(expected, Failure):
            verb = "does not offer it" if expected.kind in NOT_COMPARED else f"fails: {expected.message}"
            return Result(name, "unsupported", f"nothing to compare with: {oracle.backend.spec} {verb}")
        if not _same(expected, actual):
            wanted = f"{oracle.backend.spec} gives {_shown(expected, call)}"
            return Result(name, "failed", f"{_input(call)} gives {_shown(actual, call)}, and {wanted}")
    return Result(name, "passed")


def _fresh_instance_agrees(host: Host) -> Result:
    """Findings are confirmed on a fresh instance, so it must start and give the warm instance's ids."""
    name, call = "a fresh instance agrees", Call("encode", _TEXTS[1])
    if not host.backend.restartable:
        return Result(name, "unsupported", "a server at a URL cannot be restarted")
    (warm,) = host.run([call])
    if isinstance(warm, Failure):
        return Result(name, "unsupported", "encode gives no ids")
    (cold,) = host.run_cold([call])
    if warm == cold:
        return Result(name, "passed")
    return Result(name, "failed", f"{_input(call)} gives {_shown(warm, call)}, then {_shown(cold, call)}")


def _same(expected: Outcome, actual: Outcome) -> bool:
    if isinstance(actual, int) and isinstance(expected, bytes):
        return actual == len(unpack(expected))
    return expected == actual


def _input(call: Call) -> str:
    return ascii(call.payload)[:_MAX_SHOWN]


def _shown(outcome: Outcome, call: Call) -> str:
    ((field, value),) = outcome_to_json(outcome, call.op).items()
    return f"{field} {ascii(value)[:_MAX_SHOWN]}"
