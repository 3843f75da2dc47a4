"""Turns conversations into the prompts that the reference renders, for backends that have no `chat`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tokfuzz.backends import registry
from tokfuzz.backends.client import Host
from tokfuzz.compare.bench import Bench
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call, Case, make_call
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.results import unpack

_PROMPT_TEXT = ".prompt_text"
"""A chat-only reference has this second adapter in its folder, which gives the prompt's code points as its ids."""


@dataclass
class Rendered:
    backends: tuple[str, ...] = ()
    """The specs of the candidates that can encode and cannot be compared on `chat`."""
    cases: list[Case] = field(default_factory=list)
    not_rendered: Counter[str] = field(default_factory=Counter)
    """How many cases gave no prompt, by reason. A reason never quotes a conversation, which may be private."""


def as_encode_cases(bench: Bench, cases: Sequence[Case]) -> Rendered:
    """Each case that holds a conversation, with `encode` of the rendered prompt in place of `chat`.

    Cases without a conversation are left out. If every candidate has `chat`, no cases are returned.
    """
    lacking = [s for s in bench.candidates if bench.oracle(s, "encode") and not bench.oracle(s, "chat")]
    rendered = Rendered(tuple(lacking))
    conversations = [case for case in cases if any(call.operation.uses_template for call in case)]
    if not lacking or not conversations:
        return rendered
    reference = registry.default_reference(bench.tokenizer, bench.candidates[lacking[0]].backend, "chat")
    if reference is None:
        rendered.not_rendered["the model has no chat template that tokfuzz can render"] = len(conversations)
        return rendered
    try:
        renderer = _renderer(bench, reference)
        outcomes = iter(
            renderer.run([call for case in conversations for call in case if call.operation.uses_template])
        )
    except LoadError as error:
        rendered.not_rendered[f"{reference} could not load: {error}"] = len(conversations)
        return rendered
    for case in conversations:
        calls = [
            _encoding(bench, renderer, next(outcomes)) if call.operation.uses_template else call
            for call in case
        ]
        if failure := next((call for call in calls if isinstance(call, Failure)), None):
            rendered.not_rendered[f"{reference} gives no prompt for it ({failure.kind})"] += 1
        else:
            rendered.cases.append(tuple(call for call in calls if isinstance(call, Call)))
    return rendered


def _renderer(bench: Bench, reference: str) -> Host:
    if bench.renderer is None:
        backend = registry.resolve_backend(reference)
        if registry.is_chat_only(reference):
            backend = replace(backend, adapter=backend.adapter.rpartition(".")[0] + _PROMPT_TEXT)
        bench.renderer = bench.new_host(backend, bench.tokenizer)
    return bench.renderer.ready()


def _encoding(bench: Bench, renderer: Host, outcome: Outcome) -> Call | Failure:
    if isinstance(outcome, Failure):
        return outcome
    assert isinstance(outcome, bytes)
    if renderer.backend.adapter.endswith(_PROMPT_TEXT):
        return make_call("encode", "".join(map(chr, unpack(outcome))))
    # A reference with a vocabulary of its own, such as Kimi's, gives real ids whose tokens spell the prompt exactly.
    return make_call("encode", bench.tokens.join(unpack(outcome)).decode(errors="replace"))
