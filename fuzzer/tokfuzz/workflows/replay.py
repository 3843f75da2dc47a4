"""Replays stored findings and pins outside a campaign."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from tokfuzz.backends import registry
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Finding
from tokfuzz.output.folder import folder_writer
from tokfuzz.store.findings import FindingStore
from tokfuzz.store.life_cycle import record_replay
from tokfuzz.triage.replay import Replayed, replay, with_reach_classified
from tokfuzz.workflows.stored import Consent, bench_for, with_files_found


def _unpinned(finding: Finding) -> Finding:
    """A pin accepts a bug in one library only. For any other library it is an ordinary test case."""
    return replace(finding, status="new", note="") if finding.status == "pinned" else finding


def replay_stored(
    store: FindingStore, ids: Sequence[str], consent: Consent, progress: Progress = silent
) -> Iterator[Replayed]:
    """Replays the findings and pins with these ids, or all of them, each on the backend that it names.

    If the user names backends, each of those replays the findings about its own library instead. A named
    backend whose library has no finding replays all of them.
    """
    if not store.pins_file.exists() and not store.database.path.exists():
        raise TokfuzzError(f"nothing to replay: there is neither {store.database.path} nor {store.pins_file}")
    pins = {pin.id: pin for pin in store.pins}
    wanted = {i if i in pins else store.get(i).id for i in ids}
    everything = store.findings(merged_too=True)
    stored = {f.id: f for f in everything if not ids or not wanted.isdisjoint((f.id, f.merged_into))}
    chosen_pins = {key: pin for key, pin in pins.items() if not ids or key in ids or key in stored}
    # A pin replaces the stored finding of the same id, because the pin holds the behaviour that was accepted.
    fixtures = (stored | chosen_pins).values()
    jobs = [] if consent.named else [(finding, finding.backend) for finding in fixtures]
    references = {consent.respelled(f.reference) for f in fixtures if f.check == "reference"}
    for spec in consent.named:
        own = [f for f in fixtures if f.library == registry.library_of(spec)]
        only_a_reference = spec in references and len(consent.named) > 1
        borrowed = [] if own or only_a_reference else [_unpinned(finding) for finding in fixtures]
        jobs += [(finding, spec) for finding in own or borrowed]

    def bench_key(job: tuple[Finding, str]) -> tuple[str, ...]:
        finding, spec = job
        setting = str((finding.mutation, finding.strict))
        return (spec, finding.tokenizer.digest, finding.reference, finding.check, setting)

    for _, group in groupby(sorted(jobs, key=bench_key), bench_key):
        alike = list(group)
        try:
            with bench_for(with_files_found(alike[0][0], store), alike[0][1], consent, progress) as bench:
                known = [finding for finding, _ in alike]
                results = [with_reach_classified(replay(bench, f, spec), bench, known) for f, spec in alike]
        except TokfuzzError as error:
            results = [Replayed(finding, spec, "", "not tested", str(error)) for finding, spec in alike]
        for result in results:
            if (own_finding := stored.get(result.finding.id)) and not result.missed_a_rare_pin:
                record_replay(store, own_finding, result, folder_writer(store.folder))
            yield result


def fails(result: Replayed) -> bool:
    """A pinned finding fails when it stops behaving as pinned. Any other finding fails while it diverges."""
    if result.finding.status == "pinned":
        return result.result in ("changed", "agrees") and not result.missed_a_rare_pin
    return result.result in ("reproduced", "changed")
