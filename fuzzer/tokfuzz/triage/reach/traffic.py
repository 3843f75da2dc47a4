"""Everyday input for a campaign's search, so that an everyday bug is met whatever the other families draw."""

from itertools import chain, islice

from tokfuzz.backends.client import Host
from tokfuzz.compare.bench import Bench
from tokfuzz.model.case import Call, Case
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.payloads import MESSAGES, TEXT
from tokfuzz.triage.reach import long_texts
from tokfuzz.triage.reach.calls import calls_like, conversations, sessions
from tokfuzz.triage.reach.placing import marked_texts
from tokfuzz.triage.reach.short_texts import short_texts

ROUNDS = 3
_OTHER_CALLS = 160
_RUN_SIZES, _DOCUMENT_SIZE = (80, 700), 6000


def everyday_cases(index: int, bench: Bench, encoder: Host) -> list[Case]:
    """The everyday cases of round `index`. Round 0 encodes the short texts. Round 1 sends some of them, and
    conversations, to the remaining operations. Round 2 has long texts, and sessions of several calls."""
    operations, tokens = bench.operations(), bench.tokens
    offered = [
        operation
        for operation in OPERATIONS.values()
        if operation.name in operations and not operation.changed_by
    ]
    calls = [Call(operation.name, operation.payload_type.trivial) for operation in offered]
    if not calls:
        return []
    texts = [*marked_texts(tokens), *short_texts().items()]
    if index == 0:
        examples = calls_like(calls[0], texts, encoder, tokens)
    elif index == 1:
        if "add_special_tokens" in operations:
            calls.append(Call("encode", "", {"add_special_tokens": True}))
        examples = chain(
            *(conversations(call) for call in calls if call.holds(MESSAGES)),
            *(islice(calls_like(call, texts, encoder, tokens), _OTHER_CALLS) for call in calls[1:]),
        )
    else:
        # A tenth of `--max-size` is left free, for the words or the chat template around a long text.
        size = min(_DOCUMENT_SIZE, (bench.lineup.max_size or 2 * _DOCUMENT_SIZE) * 9 // 10)
        long = chain(*(long_texts.runs(min(run, size)) for run in _RUN_SIZES), long_texts.documents(size))
        cases = [example.case for example in calls_like(calls[0], long, encoder, tokens)]
        series = sessions(size, 2) if calls[0].holds(TEXT) else ()
        return cases + [tuple(map(calls[0].with_payload, texts)) for texts, _ in series]
    return [example.case for example in examples]
