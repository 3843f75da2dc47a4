"""Finds the release of a library that introduced a finding's bug, and the release that fixed it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from packaging.version import InvalidVersion, Version

from tokfuzz.backends import registry
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Finding, kind_family
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.replay import Replayed, replay
from tokfuzz.workflows.stored import (
    Consent,
    bench_for,
    recorded_reference,
    recorded_release,
    with_files_found,
)

State = Literal["bad", "good", "skipped"]
MAX_SKIPS = 8
"""The search in one direction gives up after skipping so many releases, since each try may be an install."""


@dataclass(frozen=True)
class Trial:
    version: str
    state: State
    detail: str = ""


@dataclass(frozen=True)
class Bisection:
    id: str
    library: str
    reference: str | None
    last_good: str | None
    """None if no older release was seen to be good, so that the bug may be older than `first_bad`."""
    first_bad: str
    last_bad: str
    first_fixed: str | None
    newest: str
    releases: tuple[Trial, ...]
    """The releases that were tried, oldest first."""


def edge(outward: Sequence[str], state_of: Callable[[str], State]) -> tuple[str | None, str | None]:
    """The last bad release in `outward`, and the first good one after it.

    `outward` lists releases in order of their distance from a release that is known to be bad. The step
    doubles until a release is good, and bisection follows. A bug that went and came back within a step is missed.
    """
    bad, good = -1, len(outward)
    skipped: set[int] = set()

    def attempt(index: int) -> None:
        nonlocal bad, good
        match state_of(outward[index]):
            case "bad":
                bad = index
            case "good":
                good = index
            case "skipped":
                skipped.add(index)

    steps = {min(2**power, len(outward)) - 1 for power in range(len(outward).bit_length() + 1)}
    for index in sorted(steps - {-1}):
        if index < good:
            attempt(index)
    while len(skipped) < MAX_SKIPS:
        untried = [index for index in range(bad + 1, good) if index not in skipped]
        if not untried:
            break
        # Releases beyond a skipped one often cannot be tested either, so those before it are tried first.
        first_skipped = min((index for index in skipped if index > bad), default=good)
        nearer = [index for index in untried if index < first_skipped]
        attempt(
            nearer[len(nearer) // 2] if nearer else untried[0 if good == len(outward) else len(untried) // 2]
        )
    return outward[bad] if bad >= 0 else None, outward[good] if good < len(outward) else None


def bisect_finding(
    store: FindingStore, finding: Finding, consent: Consent, progress: Progress = silent
) -> Bisection:
    finding = with_files_found(finding, store)
    spec, reference = recorded_release(finding, finding.backend), recorded_reference(finding, consent)
    releases = registry.releases_of(spec)
    known = finding.versions.get(finding.backend, "")
    try:
        older = [version for version in reversed(releases) if Version(version) < Version(known)]
        newer = [version for version in releases if Version(version) > Version(known)]
    except InvalidVersion:
        raise TokfuzzError(
            f"{finding.id} does not record which release of {finding.library} it is in"
        ) from None
    trials: dict[str, Trial] = {}

    def state_of(version: str) -> State:
        release = registry.pinned_spec(spec, version)
        try:
            with bench_for(finding, release, consent, progress, reference) as bench:
                replayed = replay(bench, finding, release)
        except TokfuzzError as error:
            replayed = Replayed(finding, release, version, "not tested", str(error))
        store.note_replay(finding.id, release, version, replayed.result)
        trial = trials[version] = _trial(finding, version, replayed)
        progress(f"{release}: {trial.state}" + (f" ({trial.detail})" if trial.detail else ""))
        return trial.state

    if state_of(known) != "bad":
        why = trials[known].detail or "it agrees"
        raise TokfuzzError(f"{finding.id} does not reproduce on {spec}, so there is nothing to bisect: {why}")
    last_bad, first_fixed = edge(newer, state_of)
    first_bad, last_good = edge(older, state_of)
    return Bisection(
        finding.id,
        registry.implementation_of(spec),
        reference,
        last_good,
        first_bad or known,
        last_bad or known,
        first_fixed,
        [known, *newer][-1],
        tuple(trials[version] for version in sorted(trials, key=Version)),
    )


def release_results(store: FindingStore, finding: Finding) -> dict[str, str]:
    """The latest result that `bisect` or `replay` recorded for each release of the library, oldest first."""
    library = registry.implementation_of(finding.backend)
    results: dict[Version, str] = {}
    for sighting in store.sightings(finding.id):
        result = sighting["result"]
        if result != "not tested" and registry.is_release_of(sighting["backend"], library):
            with suppress(InvalidVersion):
                results[Version(sighting["version"])] = "reproduced" if result == "found" else result
    return {str(version): results[version] for version in sorted(results)}


def _trial(finding: Finding, version: str, replayed: Replayed) -> Trial:
    if replayed.result == "agrees":
        return Trial(version, "good")
    if replayed.result == "not tested":
        return Trial(version, "skipped", replayed.detail)
    kind = replayed.finding.kind
    if kind_family(finding.check, kind) != kind_family(finding.check, finding.kind):
        return Trial(version, "skipped", f"it fails in another way: {kind}")
    return Trial(version, "bad", "with another wrong outcome" if replayed.result == "changed" else "")
