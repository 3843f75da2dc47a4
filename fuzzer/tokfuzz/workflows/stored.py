"""Starts the tokenizer and backends that a stored finding names, as far as the user allows that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokfuzz.backends import registry
from tokfuzz.backends.spec import given_name
from tokfuzz.cache import Progress
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Finding
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.load import reload_tokenizer
from tokfuzz.tokenizer.moved import located


@dataclass(frozen=True)
class Consent:
    """Which stored backends the user allows to run. Published releases of known libraries always may."""

    named: Sequence[str] = ()
    """The specs that the user gave on this command line."""
    trust_stored: bool = False
    trust_remote_code: bool = False

    def respelled(self, stored: str) -> str:
        """The user's spec that has the same `name=` as a stored spec, such as a server at a new address.

        Without such a spec, the stored one is returned.
        """
        name = given_name(stored)
        if name is None or stored in self.named or not registry.needs_naming(stored):
            return stored
        return next((spec for spec in self.named if given_name(spec) == name), stored)

    def require(self, spec: str) -> None:
        if not registry.needs_naming(spec) or spec in self.named or self.trust_stored:
            return
        if _plain(spec) not in map(_plain, self.named):
            raise TokfuzzError(
                f"what is stored names {spec!r}, which runs only if you name it with -b or pass --trust-stored"
            )


def _plain(spec: str) -> str:
    """`./model.gguf` and `model.gguf` are one file, and any published release may run on it."""
    return registry.without_release(spec).removeprefix("./")


def with_files_found(finding: Finding, store: FindingStore) -> Finding:
    """The finding with its tokenizer's present path, which changes when the project is moved."""
    return replace(finding, tokenizer=located(finding.tokenizer, store.folder))


def recorded_release(finding: Finding, spec: str) -> str:
    """The spec of exactly the release that ran when the finding was stored."""
    return registry.pinned_spec(spec, finding.versions.get(spec, ""))


def recorded_reference(finding: Finding, consent: Consent) -> str | None:
    """The release of the finding's reference, or None if its check needs no second backend."""
    if finding.check != "reference":
        return None
    return consent.respelled(recorded_release(finding, finding.reference))


def bench_for(
    finding: Finding, spec: str, consent: Consent, progress: Progress, reference: str | None = None
) -> Bench:
    """The finding's tokenizer and reference with `spec` as the backend. Use it in a `with` block."""
    reference = reference or (consent.respelled(finding.reference) if finding.check == "reference" else spec)
    consent.require(spec)
    consent.require(reference)
    lineup = make_lineup(
        reload_tokenizer(finding.tokenizer, progress),
        [spec],
        reference,
        strict=finding.strict,
        trust_remote_code=consent.trust_remote_code,
        progress=progress,
    )
    return Bench.of_variant(lineup, finding.mutation)
