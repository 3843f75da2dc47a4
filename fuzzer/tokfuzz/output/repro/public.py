"""A finding as it may leave this machine: releases pinned, and no path, address or command of the user's."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.backends.spec import without_name
from tokfuzz.cache import cache_root
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case_json import case_to_json
from tokfuzz.model.finding import Finding
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.serialize import to_data
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.tokenizer.load import BUILTIN
from tokfuzz.tokenizer.shrink.search import compact_form

FIXTURE_VERSION = 1


def public_spec(spec: str, version: str = "") -> str:
    try:
        if not registry.needs_naming(spec):
            return registry.pinned_spec(without_name(spec), version)
        return registry.public_name(spec)
    except TokfuzzError:
        return "another backend"


def name_of(party: VersionedBackend) -> str:
    """Such as `tiktoken 0.14.0`."""
    if party.backend.implementation == "kimi":
        return "tokfuzz's model of Kimi's own tokenizer"
    name = public_spec(party.backend.implementation).removesuffix(":URL")
    return f"{name} {party.version}".strip()


def public_finding(evidence: Evidence) -> Finding:
    finding, ref = evidence.finding, evidence.finding.tokenizer
    local = ref.source != BUILTIN and not ref.revision
    # A name given with `name=` means nothing to a stranger, who is told what really ran.
    library, title = registry.implementation_of(finding.backend), finding.title
    if title.startswith(f"{finding.library}: "):
        title = library + title.removeprefix(finding.library)
    specs = {*finding.versions, *finding.outcomes, finding.backend, finding.reference, library}
    hidden = {spec: public_spec(spec) for spec in specs if spec == library or registry.needs_naming(spec)}
    hidden |= {ref.source: ref.name} if local else {}
    places = {cache_root(): "CACHE", Path.cwd(): ".", Path.home(): "~", Path(tempfile.gettempdir()): "TMP"}
    folders = {f"{path}/": f"{name}/" for path, name in places.items() if path != path.parent}

    def scrub(text: str, words: dict[str, str] = hidden) -> str:
        pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return re.sub(pattern, lambda match: words[match[0]], text)

    def outcome(given: Outcome) -> Outcome:
        return (
            Failure(given.kind, scrub(given.message, hidden | folders))
            if isinstance(given, Failure)
            else given
        )

    def pinned(spec: str) -> str:
        return public_spec(spec, finding.versions.get(spec, ""))

    about = finding.explanation
    return replace(
        finding,
        backend=pinned(finding.backend),
        library=public_spec(library).removesuffix(":URL"),
        reference=pinned(finding.reference),
        title=scrub(title, hidden | folders),
        tokenizer=replace(ref, source=ref.name) if local else ref,
        # The case as first met is long, and is the likeliest to hold a user's own text.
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
        note="",
    )


def fixture(evidence: Evidence, embedded: Example | None) -> str:
    shrunk = None
    if embedded is not None and embedded is evidence.shrunk:
        shrunk = {
            "tokenizer": compact_form(embedded.tokenizer),
            "case": case_to_json(embedded.case, compact=True),
        }
    parts = {"version": FIXTURE_VERSION, "finding": to_data(public_finding(evidence)), "shrunk": shrunk}
    return "{\n" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in parts.items()) + "\n}\n"
