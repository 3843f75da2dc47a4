"""The running hosts of a lineup, and which of them answers for which."""

from dataclasses import replace
from functools import cached_property
from types import TracebackType
from typing import Self

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.compare.lineup import Lineup, main_operation
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.errors import LoadError
from tokfuzz.model.finding import Mutation
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport
from tokfuzz.tokenizer.variants.mutations import apply_mutation


def _operations_of(host: Host) -> list[str]:
    return ["chat"] if main_operation(host.backend) == "chat" else [*OPERATIONS, "add_special_tokens"]


class Bench:
    """Hosts start loading at once; `ready` (or `with`) waits for them.

    A backend that is its own reference gets two hosts.
    """

    def __init__(self, lineup: Lineup) -> None:
        self.lineup = lineup
        self.tokenizer = lineup.tokenizer
        self.candidates: dict[str, Host] = {}
        self.references: dict[str, Host] = {}
        self.problems: dict[str, str] = {}
        """Why a backend could not load, or was set aside."""
        self.renderer: Host | None = None
        """Renders conversations for backends without `chat`. It starts when it is first needed."""
        self._routes: dict[tuple[str, str], Host] = {}
        self._set_aside: set[tuple[str, str | None]] = set()
        for backend in lineup.backends:
            self._start(lineup.as_candidate(backend), self.candidates)
            for spec in lineup.reference_specs(backend, main_operation(backend))[:1]:
                self._start_reference(spec)

    @classmethod
    def of_variant(cls, lineup: Lineup, mutation: Mutation | None) -> "Bench":
        """Without the backends that cannot be handed other files."""
        if mutation is None:
            return cls(lineup)
        backends = tuple(b for b in lineup.backends if not b.remote and not b.files)
        return cls(replace(lineup, tokenizer=apply_mutation(lineup.tokenizer, mutation), backends=backends))

    @cached_property
    def tokens(self) -> TokenTable:
        return TokenTable(self.tokenizer)

    def ready(self) -> Self:
        for spec in list(self.candidates):
            host = self._loaded(spec, self.candidates)
            if host is None:
                continue
            for op in host.operations.intersection(_operations_of(host)):
                if oracle := self._find_oracle(host, op):
                    self._routes[spec, op] = oracle
        for spec in list(self.references):
            self._loaded(spec, self.references)
        return self

    def oracle(self, spec: str, op: str) -> Host | None:
        """The host whose baseline a candidate is held to, or None if the operation cannot be compared."""
        return self._routes.get((spec, op))

    def host(self, spec: str) -> Host:
        return self.candidates.get(spec) or self.references[spec]

    def hosts(self) -> dict[str, Host]:
        return self.references | self.candidates

    def operations(self) -> frozenset[str]:
        return frozenset(op for _, op in self._routes)

    def not_compared(self, spec: str) -> dict[str, str]:
        """Why each operation that is never sent to a candidate is not. `add_special_tokens` counts as one.

        What neither the candidate nor a reference offers is left out.
        """
        host = self.candidates[spec]
        offered = host.operations.union(*(reference.operations for reference in self.references.values()))
        reasons = {}
        for op in _operations_of(host):
            if op in offered and not self.oracle(spec, op):
                lacks = (
                    "the backend does not offer it" if op not in host.operations else "no reference has it"
                )
                reasons[op] = "it fails on trivial input" if (spec, op) in self._set_aside else lacks
        return reasons

    def set_aside(self, spec: str, problem: str, op: str | None = None) -> None:
        """Stop comparing a candidate, or one of its operations."""
        self._routes = {
            route: host
            for route, host in self._routes.items()
            if route[0] != spec or op not in (None, route[1])
        }
        self._set_aside.add((spec, op))
        self.problems[spec] = "; ".join(filter(None, [self.problems.get(spec), problem]))
        if op is None and spec in self.candidates:
            self.candidates.pop(spec).close()

    def follow(self, base: "Bench") -> None:
        """A variant's bench takes over what the preflight learned on the original files."""
        self._routes = {
            r: host for r, host in self._routes.items() if r[0] not in base.problems or base.oracle(*r)
        }
        for spec, host in self.hosts().items():
            if spec in base.hosts():
                host.seconds_per_byte = base.host(spec).seconds_per_byte

    def describe(self) -> tuple[BackendReport, ...]:
        reports = [
            BackendReport(spec, host.version, True, tuple(op for op in OPERATIONS if op in host.operations))
            for spec, host in self.references.items()
        ]
        for backend in self.lineup.backends:
            spec = backend.spec
            version = self.candidates[spec].version if spec in self.candidates else ""
            operations = tuple(op for op in OPERATIONS if self.oracle(spec, op))
            left_out = self.not_compared(spec) if spec in self.candidates else {}
            problem = self.problems.get(spec, "")
            reports.append(BackendReport(spec, version, False, operations, problem, left_out=left_out))
        listed = {report.spec for report in reports}
        failed = [BackendReport(s, "", True, (), why) for s, why in self.problems.items() if s not in listed]
        return (*failed, *reports)

    def _find_oracle(self, host: Host, op: str) -> Host | None:
        operation = OPERATIONS.get(op)
        if operation and operation.against_itself:
            return None if host.backend.remote else host
        needed = (operation and operation.baseline) or op
        for spec in self.lineup.reference_specs(host.backend, op if operation else "encode"):
            self._start_reference(spec)
            reference = self._loaded(spec, self.references)
            if reference is not None and needed in reference.operations:
                return reference
        return None

    def _start_reference(self, spec: str) -> None:
        if spec not in self.references and spec not in self.problems:
            self._start(self.lineup.reference_backend(spec), self.references)

    def _start(self, backend: Backend, hosts: dict[str, Host]) -> None:
        try:
            hosts[backend.spec] = Host(backend, self.lineup.own_files.get(backend.spec, self.tokenizer))
        except LoadError as error:
            self.problems[backend.spec] = f"could not load: {error}"

    def _loaded(self, spec: str, hosts: dict[str, Host]) -> Host | None:
        try:
            return hosts[spec].ready() if spec in hosts else None
        except LoadError as error:
            del hosts[spec]
            self.problems[spec] = f"could not load: {error}"
            return None

    def close(self) -> None:
        for host in (*self.candidates.values(), *self.references.values(), *filter(None, [self.renderer])):
            host.close()

    def __enter__(self) -> Self:
        try:
            return self.ready()
        except BaseException:
            self.close()
            raise

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()
