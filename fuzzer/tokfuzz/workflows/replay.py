"""Replays stored findings and pins outside a campaign."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from tokfuzz.backends import registry
from tokfuzz.backends.spec import given_name
from tokfuzz.cache import Progress, silent
from tokfuzz.campaign.life_cycle import record_replay
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Finding
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.load import reload_tokenizer
from tokfuzz.tokenizer.moved import located
from tokfuzz.triage.replay import Replayed, replay


@dataclass(frozen=True)
class Consent:
    """What the user allows a stored finding to bring back, beyond releases of known libraries."""

    named: Sequence[str] = field(default_factory=tuple)
    """Specs given on this command line."""
    trust_stored: bool = False
    trust_remote_code: bool = False

    def respelled(self, stored: str) -> str:
        """A stored reference as the user now writes it, if both spellings give it the same `name=`."""
        name = given_name(stored)
        if name is None or stored in self.named or not registry.needs_naming(stored):
            return stored
        return next((spec for spec in self.named if given_name(spec) == name), stored)

    def require(self, spec: str) -> None:
        if registry.needs_naming(spec) and spec not in self.named and not self.trust_stored:
            raise TokfuzzError(
                f"what is stored names {spec!r}, which runs only if you name it with -b or pass --trust-stored"
            )


def bench_for(
    finding: Finding, spec: str, consent: Consent, progress: Progress = silent, reference: str | None = None
) -> Bench:
    """The finding's tokenizer and reference with `spec` as the backend. Use it in a `with` block."""
    reference = reference or (consent.respelled(finding.reference) if finding.check == "reference" else spec)
    consent.require(spec)
    consent.require(reference)
    tokenizer = reload_tokenizer(finding.tokenizer, progress)
    lineup = make_lineup(
        tokenizer,
        [spec],
        reference,
        strict=finding.strict,
        trust_remote_code=consent.trust_remote_code,
        progress=progress,
    )
    return Bench.of_variant(lineup, finding.mutation)


def with_files_found(finding: Finding, store: FindingStore) -> Finding:
    """The finding with its tokenizer's present path, which changes when the project is moved."""
    return replace(finding, tokenizer=located(finding.tokenizer, store.folder))


def _unpinned(finding: Finding) -> Finding:
    """A pin accepts the behaviour of one library. On any other it is only a case to try, as in a campaign."""
    return replace(finding, status="new", note="") if finding.status == "pinned" else finding


def replay_stored(
    store: FindingStore, ids: Sequence[str], consent: Consent, progress: Progress = silent
) -> Iterator[Replayed]:
    """With backends named, each takes its own library's fixtures; all of them, if it has none."""
    pins = {pin.id: pin for pin in store.pins}
    wanted = {i if i in pins else store.get(i).id for i in ids}
    everything = store.findings(merged_too=True)
    stored = {f.id: f for f in everything if not ids or not wanted.isdisjoint((f.id, f.merged_into))}
    # A pin stands in for its finding, since it holds the behaviour that was accepted.
    fixtures = list(
        (stored | {key: pin for key, pin in pins.items() if not ids or key in ids or key in stored}).values()
    )
    jobs = [] if consent.named else [(finding, finding.backend) for finding in fixtures]
    references = {consent.respelled(f.reference) for f in fixtures if f.check == "reference"}
    for spec in consent.named:
        own = [f for f in fixtures if f.library == registry.library_of(spec)]
        only_a_reference = spec in references and len(consent.named) > 1
        borrowed = [] if own or only_a_reference else [_unpinned(finding) for finding in fixtures]
        jobs += [(finding, spec) for finding in own or borrowed]

    def set_up(job: tuple[Finding, str]) -> tuple[str, ...]:
        finding, spec = job
        setting = str((finding.mutation, finding.strict))
        return (spec, finding.tokenizer.digest, finding.reference, finding.check, setting)

    for _, group in groupby(sorted(jobs, key=set_up), set_up):
        alike = list(group)
        try:
            with bench_for(with_files_found(alike[0][0], store), alike[0][1], consent, progress) as bench:
                results = [replay(bench, finding, spec) for finding, spec in alike]
        except TokfuzzError as error:
            results = [Replayed(finding, spec, "", "not tested", str(error)) for finding, spec in alike]
        for result in results:
            if own_finding := stored.get(result.finding.id):
                record_replay(store, own_finding, result)
            yield result


def fails(result: Replayed) -> bool:
    """A pinned finding fails when it stops behaving as pinned; any other, while it still diverges."""
    if result.finding.status == "pinned":
        return result.result in ("changed", "agrees")
    return result.result in ("reproduced", "changed")
