"""Says which releases of a library have a finding's bug, from what `bisect` and `replay` have recorded."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from packaging.version import InvalidVersion, Version

from tokfuzz.backends import registry
from tokfuzz.model.finding import Finding

_LABELS = {
    "found": "Releases with the bug",
    "reproduced": "Releases with the bug",
    "changed": "Releases with another wrong outcome",
    "agrees": "Releases without it",
}


def release_facts(finding: Finding, sightings: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Lists of versions, by label. Empty unless more than one published release was tried.

    `sightings` come oldest first, so the latest result on a release counts.
    """
    library = registry.implementation_of(finding.backend)
    labels: dict[Version, str] = {}
    for sighting in sightings:
        spec = sighting["backend"]
        if sighting["result"] in _LABELS and registry.is_release_of(spec, library):
            with suppress(InvalidVersion):
                labels[Version(sighting["version"])] = _LABELS[sighting["result"]]
    if len(labels) < 2:
        return {}
    return {
        label: ", ".join(str(version) for version in sorted(labels) if labels[version] == label)
        for label in _LABELS.values()
        if label in labels.values()
    }
