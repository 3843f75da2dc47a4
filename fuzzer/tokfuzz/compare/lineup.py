"""Says which backends are compared on which tokenizer. A worker on any machine can start its hosts from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.load import load_tokenizer


@dataclass(frozen=True)
class Lineup:
    tokenizer: Tokenizer
    backends: tuple[Backend, ...]
    reference: Backend | None = None
    """The reference that the user chose. If None, each backend and operation has its default reference."""
    own_files: dict[str, Tokenizer] = field(default_factory=dict)
    """The tokenizer of each backend that was given files of its own, by the backend's spec."""
    strict: bool = False
    """Differences of policy are findings too."""
    max_size: int | None = None
    """No backend is sent a call of more bytes or ids than this."""
    may_stand_alone: bool = False
    """A candidate whose default reference cannot load becomes its own reference."""
    lacks_second_backend: bool = False
    """The user named no backend, and only the reference is installed. It is the candidate too."""
    tests_references: bool = False
    """The user named no backend, so the references' own streams, offsets, markers and auxiliary operations are
    tested too. Otherwise their faults would fail a run that asks about another library."""

    def reference_specs(self, backend: Backend, op: str) -> list[str]:
        """The references to try, in order. If the chosen reference has no chat, the default one serves for chat."""
        default = registry.default_reference(self.tokenizer, backend, op)
        if self.reference is None:
            return [default] if default else []
        return [self.reference.spec, *([default] if default and OPERATIONS[op].uses_template else [])]

    def reference_backend(self, spec: str, progress: Progress = silent) -> Backend:
        if self.reference is not None and spec == self.reference.spec:
            return registry.as_reference(self.reference)
        return registry.as_reference(registry.resolve_backend(spec, progress=progress))

    def as_candidate(self, backend: Backend) -> Backend:
        """Gives a candidate the reference's options if both are the same library, or else they would always differ.

        The exception is a candidate with files of its own that truncate at another length.
        """
        libraries = map(registry.implementation_of, self.reference_specs(backend, "encode"))
        files = self.own_files.get(backend.spec, self.tokenizer)
        alike = backend.implementation in libraries and files.max_length == self.tokenizer.max_length
        return registry.as_reference(backend) if alike else backend


def make_lineup(
    tokenizer: Tokenizer,
    specs: Sequence[str],
    reference: str | None = None,
    *,
    strict: bool = False,
    trust_remote_code: bool = False,
    may_stand_alone: bool = False,
    progress: Progress = silent,
) -> Lineup:
    """Resolve the specs, building what they need. No specs means all installed backends but the references.

    With `may_stand_alone`, a backend that has nothing to be compared with is checked against itself.
    """

    def resolve(spec: str) -> Backend:
        return registry.resolve_backend(spec, trust_remote_code=trust_remote_code, progress=progress)

    chosen = resolve(reference) if reference else None
    backends = [resolve(spec) for spec in dict.fromkeys(specs or registry.installed_backends(tokenizer))]
    lacks_second_backend = False
    if not specs:
        roles = Lineup(tokenizer, (), chosen)
        others = [b for b in backends if b.spec not in roles.reference_specs(b, main_operation(b))[-1:]]
        lacks_second_backend = may_stand_alone and not others
        backends = [b for b in backends if main_operation(b) == "encode"] if lacks_second_backend else others
        if not backends:
            raise TokfuzzError(
                f"nothing to compare: no second backend for {tokenizer.ref.name} is installed. "
                "Name one with -b (`tokfuzz backends` lists them), or install the extra `backends`."
            )
    own_files = {
        b.spec: load_tokenizer(b.files, pattern=tokenizer.ref.pattern, progress=progress)
        for b in (*backends, chosen)
        if b is not None and b.files
    }
    for backend in backends:
        if own_files.get(backend.spec, tokenizer).own_padding not in (None, tokenizer.own_padding):
            raise TokfuzzError(
                f"{backend.files} has a padding block that {tokenizer.ref.name} does not have, "
                "which would change the ids of every text; take it out of that tokenizer.json"
            )
    lineup = Lineup(tokenizer, tuple(backends), chosen, own_files, strict, tests_references=not specs)
    lineup = replace(lineup, may_stand_alone=may_stand_alone, lacks_second_backend=lacks_second_backend)
    for spec in {s for b in backends for s in lineup.reference_specs(b, main_operation(b))}:
        lineup.reference_backend(spec, progress)
    return lineup


def main_operation(backend: Backend) -> str:
    return "chat" if registry.is_chat_only(backend.spec) else "encode"
