"""Asks the reference libraries for the outcomes that an exported suite expects."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.cache import Progress
from tokfuzz.compare.policy import excuse_for
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import baseline
from tokfuzz.model.case import Call
from tokfuzz.model.case_json import call_to_json
from tokfuzz.model.outcome import Failure, Outcome, outcome_to_json
from tokfuzz.output.suites.suite import Answer
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.stored import Consent


class References(ExitStack):
    """Sends each call to the first reference that offers its operation. Use it in a `with` block.

    A reference's host starts when it is first needed.
    """

    def __init__(self, tokenizer: Tokenizer, specs: Sequence[str], consent: Consent, progress: Progress):
        super().__init__()
        self.tokenizer, self.tokens = tokenizer, TokenTable(tokenizer)
        self.versions: dict[str, str] = {}
        self._specs, self._consent, self._progress = specs, consent, progress
        self._hosts: dict[tuple[str, bool], Host] = {}

    def host(self, spec: str, *, as_reference: bool = True) -> Host:
        key = spec, as_reference
        if key not in self._hosts:
            self._consent.require(spec)
            trust = self._consent.trust_remote_code
            backend = registry.resolve_backend(spec, trust_remote_code=trust, progress=self._progress)
            files = self.tokenizer
            if backend.files:
                files = load_tokenizer(backend.files, pattern=files.ref.pattern, progress=self._progress)
            host = Host(registry.as_reference(backend) if as_reference else backend, files)
            self.callback(host.close)
            self.versions.setdefault(name_in_suite(backend.implementation), host.ready().version)
            self._hosts[key] = host
        return self._hosts[key]

    def ask(self, calls: Sequence[Call], preferred: str | None = None) -> list[Answer]:
        by_host: dict[Host | None, list[int]] = defaultdict(list)
        routes: dict[str, Host | None] = {}
        for i, call in enumerate(calls):
            needed = "add_special_tokens" if call.options.get("add_special_tokens") else baseline(call).op
            if needed not in routes:
                routes[needed] = self._route(call, needed, preferred)
            by_host[routes[needed]].append(i)
        answers = [Answer(Failure("unsupported", ""))] * len(calls)
        for host, indexes in by_host.items():
            if host is not None:
                for i, outcome in zip(indexes, host.run([baseline(calls[i]) for i in indexes]), strict=True):
                    answers[i] = answer_with_leeway(calls[i], outcome, host, self.tokens)
        return answers

    def outcomes(self, calls: Sequence[Call]) -> list[Outcome]:
        return [answer.outcome for answer in self.ask(calls)]

    def _route(self, call: Call, needed: str, preferred: str | None) -> Host | None:
        for spec in filter(None, (preferred, *self._specs, default_reference(self.tokenizer, call.op))):
            suits = call.operation.uses_template or not registry.is_chat_only(spec)
            if suits and needed in self.host(spec).operations:
                return self.host(spec)
        return None


def default_reference(tokenizer: Tokenizer, op: str, *, pipeline: bool = False) -> str | None:
    return registry.default_reference(tokenizer, Backend("", "", "", pipeline=pipeline), op)


@cache
def name_in_suite(library: str) -> str:
    """A published library's name as it is, and any other name without the folders of this machine."""
    return re.sub(r"[^:]*/", "", library) if registry.needs_naming(library) else library


def answer_with_leeway(call: Call, outcome: Outcome, reference: Host, tokens: TokenTable) -> Answer:
    """If a policy covers the call, adds what a suite needs to apply that policy without the reference."""
    name = name_in_suite(reference.backend.implementation)
    excuse = excuse_for(call, outcome, None, tokens)
    if excuse is None:
        return Answer(outcome, name)

    def ask(trial: Call) -> Outcome:
        return reference.run([baseline(trial)])[0]

    if excuse.rest is None or excuse.leeway is None or isinstance(rest := ask(excuse.rest), Failure):
        return Answer(outcome, name, excuse.policy)
    leeway = excuse.leeway(ask)
    leeway["rest"] = {
        "call": call_to_json(excuse.rest, compact=True),
        "expected": outcome_to_json(rest, call.op),
    }
    if excuse.alone:
        leeway["alone"] = [call_to_json(alone, compact=True) for alone in excuse.alone]
    if excuse.whole:
        leeway["whole"] = call_to_json(excuse.whole, compact=True)
    return Answer(outcome, name, excuse.policy, leeway)
