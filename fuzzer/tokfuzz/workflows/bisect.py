"""Finds the release of a library that introduced a finding's bug, and the release that fixed it."""

from bisect import bisect_left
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
    searched: Literal["both", "older", "newer"] = "both"
    """Which side of the bad release was searched. A release that the user calls good picks its own side."""


def edges(
    releases: Sequence[str], bad: str, good: str | None, state_of: Callable[[str], State]
) -> tuple[str, str | None, str, str | None]:
    """The first bad release and the good one before it, then the last bad release and the good one after it.

    If a good release is known, only the releases between it and `bad` are tried.
    """
    at = releases.index(bad)
    older, newer = releases[:at][::-1], releases[at + 1 :]
    if good is not None:
        older, newer = (side[: side.index(good) + 1] if good in side else [] for side in (older, newer))
    last_bad, first_fixed = edge(newer, state_of, ends_good=good in newer)
    first_bad, last_good = edge(older, state_of, ends_good=good in older)
    return first_bad or bad, last_good, last_bad or bad, first_fixed


def edge(
    outward: Sequence[str], state_of: Callable[[str], State], *, ends_good: bool = False
) -> tuple[str | None, str | None]:
    """The last bad release in `outward`, and the first good one after it.

    `outward` lists releases in order of their distance from a release that is known to be bad. The step
    doubles until a release is good, and bisection follows. A bug that went and came back within a step is missed.
    With `ends_good`, the last release is known to be good, and bisection starts at once.
    """
    bad, good = -1, len(outward) - ends_good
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
    for index in () if ends_good else sorted(steps - {-1}):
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
    store: FindingStore,
    finding: Finding,
    consent: Consent,
    progress: Progress = silent,
    *,
    good: str | None = None,
    bad: str | None = None,
) -> Bisection:
    finding = with_files_found(finding, store)
    spec, reference = recorded_release(finding, finding.backend), recorded_reference(finding, consent)
    library, releases = registry.implementation_of(spec), registry.releases_of(spec)
    recorded = finding.versions.get(finding.backend, "")
    if bad is None and _parsed(recorded) is None:
        raise TokfuzzError(
            f"{finding.id} does not record which release of {library} it is in; name one with --bad"
        )
    # The finding's own release was installed once, so it counts even if the registry no longer lists it.
    listed = {version: name for name in (recorded, *releases) if (version := _parsed(name))}
    releases = [listed[version] for version in sorted(listed)]
    good = None if good is None else _release(good, "--good", library, releases)
    start = _release(recorded if bad is None else bad, "--bad", library, releases)
    if good == start:
        both = "--good and --bad both name" if bad else f"{finding.id} was found in"
        raise TokfuzzError(f"{both} {library} {good}, so it cannot be the good release")

    def try_release(version: str) -> Trial:
        release = registry.pinned_spec(spec, version)
        try:
            with bench_for(finding, release, consent, progress, reference) as bench:
                replayed = replay(bench, finding, release)
        except TokfuzzError as error:
            replayed = Replayed(finding, release, version, "not tested", str(error))
        store.note_replay(finding.id, release, version, replayed.result)
        trial = _trial(finding, version, replayed)
        progress(f"{release}: {trial.state}" + (f" ({trial.detail})" if trial.detail else ""))
        return trial

    first = try_release(start)
    if first.state != "bad" and bad is None:
        why = first.detail or "it agrees"
        raise TokfuzzError(f"{finding.id} does not reproduce on {spec}, so there is nothing to bisect: {why}")
    _require(first, "bad", finding.id)
    trials = {start: first}
    if good:
        trials[good] = _require(try_release(good), "good", finding.id)

    def state_of(version: str) -> State:
        trials[version] = try_release(version)
        return trials[version].state

    first_bad, last_good, last_bad, first_fixed = edges(releases, start, good, state_of)
    return Bisection(
        finding.id,
        library,
        reference,
        last_good,
        first_bad,
        last_bad,
        first_fixed,
        releases[-1],
        tuple(trials[version] for version in releases if version in trials),
        "both" if not good else "older" if last_good else "newer",
    )


def _parsed(version: str) -> Version | None:
    try:
        return Version(version)
    except InvalidVersion:
        return None


def _release(given: str, option: str, library: str, releases: Sequence[str]) -> str:
    """The release as its registry spells it, so that `v1.2` finds `1.2.0`."""
    version = _parsed(given)
    if version is None:
        raise TokfuzzError(
            f"{option} {given} is no version; the newest release of {library} is {releases[-1]}"
        )
    at = bisect_left(releases, version, key=Version)
    if at == len(releases) or Version(releases[at]) != version:
        nearest = " and ".join(releases[max(0, at - 1) : at + 1])
        raise TokfuzzError(f"{option} {given} is no release of {library}; the nearest: {nearest}")
    return releases[at]


def _require(trial: Trial, claimed: State, finding_id: str) -> Trial:
    """A wrong claim would make the search name a wrong release, so each is tested first."""
    claim = f"--{claimed} {trial.version}"
    if trial.state == "skipped":
        raise TokfuzzError(f"{claim} cannot be tested, so name another release: {trial.detail}")
    if trial.state != claimed:
        shows = "reproduces" if trial.state == "bad" else "does not reproduce"
        raise TokfuzzError(f"{claim} is not {claimed}: {finding_id} {shows} on that release")
    return trial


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
