"""Makes a finding fit to publish: it names exact releases, and no path, address or command of the user's."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends import registry
from tokfuzz.backends.client import Host
from tokfuzz.backends.spec import without_name
from tokfuzz.cache import cache_root
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Finding
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.tokenizer.load import BUILTIN


def _public_spec(spec: str, version: str = "") -> str:
    try:
        if not registry.needs_naming(spec):
            return registry.pinned_spec(without_name(spec), version)
        return registry.public_name(spec)
    except TokfuzzError:
        return "another backend"


def public_title(host: Host) -> str:
    """What a report calls the host's backend, such as `tiktoken 0.14.0`."""
    library = registry.described_by(host.backend.spec)
    if library and library.public_title:
        return library.public_title
    return f"{_public_spec(host.backend.implementation)} {host.version}".strip()


def public_finding(finding: Finding) -> Finding:
    ref = finding.tokenizer
    local = ref.source != BUILTIN and not ref.revision
    # A name that the user gave with `name=` means nothing to others, so the real library is named.
    library, title = registry.implementation_of(finding.backend), finding.title
    if title.startswith(f"{finding.library}: "):
        title = library + title.removeprefix(finding.library)
    specs = {*finding.versions, *finding.outcomes, finding.backend, finding.reference, library}
    hidden = {spec: _public_spec(spec) for spec in specs if spec == library or registry.needs_naming(spec)}
    hidden |= {ref.source: ref.name} if local else {}
    places = {cache_root(): "CACHE", Path.cwd(): ".", Path.home(): "~", Path(tempfile.gettempdir()): "TMP"}
    folders = {f"{path}/": f"{name}/" for path, name in places.items() if path != path.parent}

    def scrub(text: str, words: dict[str, str] = hidden) -> str:
        pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return re.sub(pattern, lambda match: words[match[0]], text)

    def outcome(given: Outcome) -> Outcome:
        if isinstance(given, Failure):
            return Failure(given.kind, scrub(given.message, hidden | folders))
        return given

    def pinned(spec: str) -> str:
        return _public_spec(spec, finding.versions.get(spec, ""))

    about, reach = finding.explanation, finding.reach
    return replace(
        finding,
        backend=pinned(finding.backend),
        library=_public_spec(library),
        reference=pinned(finding.reference),
        title=scrub(title, hidden | folders),
        tokenizer=replace(ref, source=ref.name) if local else ref,
        # The case from before shrinking is left out: it is long, and may hold the user's own prompts.
        original=finding.case,
        expected=None if finding.expected is None else outcome(finding.expected),
        actual=outcome(finding.actual),
        outcomes={pinned(spec): tuple(map(outcome, given)) for spec, given in finding.outcomes.items()},
        versions={pinned(spec): version for spec, version in finding.versions.items()},
        explanation=replace(
            about,
            symptom=scrub(about.symptom, hidden | folders),
            votes=scrub(about.votes),
            varies=tuple(map(scrub, about.varies)),
        ),
        reach=reach.without_text()
        if finding.private
        else replace(reach, change=scrub(reach.change, hidden | folders)),
        note="",
    )
