"""The running hosts of a lineup, and which reference each candidate is compared with on each operation."""

from dataclasses import replace
from functools import cached_property
from typing import Self

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.compare.lineup import Lineup, main_operation
from tokfuzz.compare.size_limit import LimitedHost
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.errors import LoadError
from tokfuzz.model.finding import Mutation
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.variants.build import apply_mutation


def _operations_of(host: Host) -> list[str]:
    """The operations that may be compared on this host. A backend that only renders templates has just one."""
    main = main_operation(host.backend)
    return [main] if OPERATIONS[main].uses_template else [*OPERATIONS, "add_special_tokens"]


def _same_program(host: Host, other: Host) -> bool:
    ours, theirs = (
        (h.backend.adapter, h.backend.options, h.backend.python, h.backend.files, h.version)
        for h in (host, other)
    )
    return ours == theirs


class Bench:
    """All the hosts start loading when a bench is made. `ready`, or a `with` block, waits until they have loaded.

    A backend that is both a candidate and a reference gets two hosts.
    """

    def __init__(self, lineup: Lineup) -> None:
        self.lineup = lineup
        self.tokenizer = lineup.tokenizer
        self.candidates: dict[str, Host] = {}
        self.references: dict[str, Host] = {}
        self.problems: dict[str, str] = {}
        """Why a backend could not load, or was set aside."""
        self.alone: dict[str, Host] = {}
        """The candidates that are the same program as their reference, each with the host of that reference."""
        self._without_reference: set[str] = set()
        self.renderer: Host | None = None
        """Renders conversations for backends without `chat`. It starts when it is first needed."""
        self._oracles: dict[tuple[str, str], Host] = {}
        """By the spec of a candidate and the name of an operation."""
        self._set_aside: set[tuple[str, str | None]] = set()
        self.doubted: dict[tuple[str, str], str] = {}
        """The methods of users' adapters that may not be meant as the operation of their name, each with its fault."""
        for backend in lineup.backends:
            self._start(lineup.as_candidate(backend), self.candidates)
            for spec in lineup.reference_specs(backend, main_operation(backend))[:1]:
                self._start_reference(spec)

    @classmethod
    def of_variant(cls, lineup: Lineup, mutation: Mutation | None) -> "Bench":
        """A bench for the mutated tokenizer. It leaves out servers, and backends that were given their own files."""
        if mutation is None:
            return cls(lineup)
        backends = tuple(b for b in lineup.backends if not b.fixed_tokenizer and not b.files)
        # A variant that the reference refuses may be invalid, so it proves nothing against a candidate.
        lineup = replace(lineup, may_stand_alone=False)
        return cls(replace(lineup, tokenizer=apply_mutation(lineup.tokenizer, mutation), backends=backends))

    @cached_property
    def tokens(self) -> TokenTable:
        return TokenTable(self.tokenizer)

    def ready(self) -> Self:
        for spec in list(self.candidates):
            host = self._loaded(spec, self.candidates)
            if host is None:
                continue
            if self._must_stand_alone(host):
                self._without_reference.add(spec)
                self._start(host.backend, self.references)
            for op in host.operations.intersection(_operations_of(host)):
                if oracle := self._find_oracle(host, op):
                    self._oracles[spec, op] = oracle
            if (oracle := self.oracle(spec, main_operation(host.backend))) and _same_program(host, oracle):
                self.alone[spec] = oracle
        for spec in list(self.references):
            self._loaded(spec, self.references)
        return self

    def oracle(self, spec: str, op: str) -> Host | None:
        """The host that gives a candidate's expected outcomes, or None if the operation cannot be compared."""
        return self._oracles.get((spec, op))

    @property
    def all_alone(self) -> bool:
        """Whether no candidate is compared with another program."""
        return self.candidates.keys() <= self.alone.keys()

    def lone_candidate(self, reference: Host) -> str | None:
        """The spec of the candidate that is the same program as this reference."""
        return next((spec for spec, own in self.alone.items() if own is reference), None)

    def is_under_test(self, reference: Host) -> bool:
        """Whether the run asks about this reference too, and not only about other libraries."""
        return self.lineup.tests_references or self.lone_candidate(reference) is not None

    def host(self, spec: str) -> Host:
        return self.candidates.get(spec) or self.references[spec]

    def hosts(self) -> dict[str, Host]:
        return self.references | self.candidates

    def operations(self) -> frozenset[str]:
        """What can be compared, with the options that only some backends take."""
        rare = (
            feature
            for spec, op in self._oracles
            if op in OPERATIONS
            for feature in map(OPERATIONS[op].feature, OPERATIONS[op].optional_parameters)
            if feature in self.candidates[spec].operations
        )
        return frozenset(op for _, op in self._oracles).union(rare)

    def not_compared(self, spec: str) -> dict[str, str]:
        """The operations that this candidate is never sent, each with the reason.

        The option `add_special_tokens` is listed like an operation. An operation that no host offers is not listed.
        """
        host = self.candidates[spec]
        offered = host.operations.union(*(reference.operations for reference in self.references.values()))
        reasons = {}
        for op in _operations_of(host):
            if op in offered and not self.oracle(spec, op):
                lacks = (
                    "the backend does not offer it" if op not in host.operations else "no reference has it"
                )
                fails = (spec, op) in self._set_aside or (spec, op) in self.doubted
                reasons[op] = "it fails on trivial input" if fails else lacks
        return reasons

    def set_aside(self, spec: str, problem: str, op: str | None = None) -> None:
        """Stop comparing a candidate, or one of its operations."""
        self._oracles = {
            key: host for key, host in self._oracles.items() if key[0] != spec or op not in (None, key[1])
        }
        self._set_aside.add((spec, op))
        if op is None:
            self.alone.pop(spec, None)
        self.problems[spec] = "; ".join(filter(None, [self.problems.get(spec), problem]))
        if op is None and spec in self.candidates:
            self.candidates.pop(spec).close()

    def doubt(self, spec: str, op: str, fault: str) -> None:
        """Stop comparing an operation, as if the candidate did not offer it. Unlike `set_aside`, this allows a pass."""
        self._oracles.pop((spec, op), None)
        self.doubted[spec, op] = fault

    def follow(self, base: "Bench") -> None:
        """Copy into a variant's bench what the preflight found on `base`: what is set aside, and each host's speed."""
        self._oracles = {
            r: host for r, host in self._oracles.items() if r[0] not in base.problems or base.oracle(*r)
        }
        for (spec, op), fault in base.doubted.items():
            self.doubt(spec, op, fault)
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
            report = BackendReport(spec, version, False, operations, problem, left_out=left_out)
            if spec in self.alone:
                report = replace(report, alone=True, lacks_reference=self._why_alone(spec))
            reports.append(report)
        listed = {report.spec for report in reports}
        failed = [BackendReport(s, "", True, (), why) for s, why in self.problems.items() if s not in listed]
        return (*failed, *reports)

    def _why_alone(self, spec: str) -> str:
        if spec in self._without_reference:
            return "no reference could load the tokenizer"
        return "no second backend is installed" if self.lineup.lacks_second_backend else ""

    def _must_stand_alone(self, host: Host) -> bool:
        """A reference that the user chose must load. A server would have to be started twice, so it is left out."""
        lineup, backend = self.lineup, host.backend
        if not lineup.may_stand_alone or lineup.reference or backend.slow_calls:
            return False
        is_encoder = main_operation(backend) == "encode"
        return is_encoder and backend.spec not in self.problems and not self._find_oracle(host, "encode")

    def _find_oracle(self, host: Host, op: str) -> Host | None:
        operation = OPERATIONS.get(op)
        needed = (operation and operation.baseline) or op
        if operation and operation.against_itself:
            return None if host.backend.slow_calls or needed not in host.operations else host
        specs = self.lineup.reference_specs(host.backend, op if operation else "encode")
        for spec in [host.backend.spec] if host.backend.spec in self._without_reference else specs:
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
            hosts[backend.spec] = self.new_host(
                backend, self.lineup.own_files.get(backend.spec, self.tokenizer)
            )
        except LoadError as error:
            self.problems[backend.spec] = f"could not load: {error}"

    def new_host(self, backend: Backend, tokenizer: Tokenizer) -> Host:
        limit = self.lineup.max_size
        return Host(backend, tokenizer) if limit is None else LimitedHost(backend, tokenizer, limit)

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

    def __exit__(self, *_: object) -> None:
        self.close()
