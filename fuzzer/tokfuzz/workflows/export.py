"""Gathers a folder's findings, pins and corpus into suites, with the references' answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.cache import Progress, silent
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import baseline
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.case_json import case_key
from tokfuzz.model.finding import Finding, TokenizerRef
from tokfuzz.model.outcome import Failure
from tokfuzz.output.suites.answers import answer_with_leeway
from tokfuzz.output.suites.suite import Answer, Fixture, Suite, public_name
from tokfuzz.store.campaigns import CampaignLog
from tokfuzz.store.corpus import Corpus, pruned
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.load import load_tokenizer, reload_tokenizer
from tokfuzz.tokenizer.moved import located
from tokfuzz.tokenizer.variants.mutations import apply_mutation
from tokfuzz.workflows.export_pins import with_pins
from tokfuzz.workflows.stored import Consent


@dataclass(frozen=True)
class Selection:
    """What to export of one tokenizer."""

    ref: TokenizerRef
    references: tuple[str, ...]
    """Those of its latest campaign, or else of its findings."""
    fixtures: tuple[Fixture, ...]
    pinned: tuple[Finding, ...]
    """The pins, and the stored findings that they cover, whose triggers may have widened since."""

    def without_private(self) -> "Selection":
        return replace(self, fixtures=tuple(fixture for fixture in self.fixtures if not fixture.private))


def select(store: FindingStore, source: str | None = None, progress: Progress = silent) -> list[Selection]:
    """Every tokenizer that the folder knows, or only `source`."""
    reports = [status.report for status in CampaignLog(store.database).latest()]
    refs = {item.tokenizer.digest: item.tokenizer for item in [*store.pins, *store.findings()]}
    refs |= {report.tokenizer.digest: report.tokenizer for report in reversed(reports)}
    if source is not None:
        named = {digest: ref for digest, ref in refs.items() if source == ref.name}
        refs = named or {(ref := load_tokenizer(source, progress=progress).ref).digest: ref}
    if not refs:
        raise TokfuzzError(
            f"nothing to export: {store.folder} has no campaign, finding or pin. "
            "To export imported seeds alone, name a tokenizer with --tokenizer."
        )
    selections = []
    for ref in sorted(refs.values(), key=lambda ref: (ref.name, ref.digest)):
        stored = store.changed_since(ref.digest, 0)[0]
        pins = [pin for pin in store.pins if pin.tokenizer.digest == ref.digest]
        covered = {finding.id for finding in stored if finding.status == "pinned"}
        pinned = (*pins, *(f for f in stored if f.id in covered or f.merged_into in covered))
        # A pin stands in for its finding, since it holds the behaviour that was accepted.
        findings = sorted({f.id: f for f in (*stored, *pins)}.values(), key=lambda f: f.id)
        latest = next((r.backends for r in reports if r.tokenizer.digest == ref.digest), ())
        references = [b.spec for b in latest if b.is_reference and not b.problem]
        references = references or [
            f.reference for f in findings if f.check == "reference" and not f.mutation
        ]
        fixtures = [Fixture(f"finding_{_slug(f.id)}", f.case, f.private, f) for f in findings]
        shown = {case_key(f.case) for f in findings if f.mutation is None}
        with Corpus(store.folder) as corpus:
            entries = pruned(corpus.entries(ref.digest))
        by_key = {case_key(entry.case): entry for entry in sorted(entries, key=lambda e: e.private)}
        fixtures += [
            Fixture(f"case_{key[:12]}", by_key[key].case, by_key[key].private)
            for key in sorted(by_key.keys() - shown)
        ]
        selections.append(
            Selection(located(ref, store.folder), tuple(dict.fromkeys(references)), tuple(fixtures), pinned)
        )
    return selections


class References:
    """Puts each call to the first reference that has its operation. A host starts when it is first needed."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        specs: Sequence[str],
        consent: Consent,
        stack: ExitStack,
        progress: Progress,
    ) -> None:
        self.tokenizer, self.tokens = tokenizer, TokenTable(tokenizer)
        self.versions: dict[str, str] = {}
        self._specs, self._consent, self._stack, self._progress = specs, consent, stack, progress
        self._hosts: dict[tuple[str, bool], Host] = {}

    def host(self, spec: str, *, as_reference: bool = True) -> Host:
        key = spec, as_reference
        if key not in self._hosts:
            self._consent.require(spec)
            trust = self._consent.trust_remote_code
            backend = registry.resolve_backend(spec, trust_remote_code=trust, progress=self._progress)
            files = self.tokenizer
            if backend.files:
                files = load_tokenizer(backend.files, pattern=files.ref.pattern, progress=self._progress)
            host = Host(registry.as_reference(backend) if as_reference else backend, files)
            self._stack.callback(host.close)
            self.versions.setdefault(public_name(backend.implementation), host.ready().version)
            self._hosts[key] = host
        return self._hosts[key]

    def ask(self, calls: Sequence[Call], preferred: str | None = None) -> list[Answer]:
        by_host: dict[Host | None, list[int]] = defaultdict(list)
        routes: dict[str, Host | None] = {}
        for i, call in enumerate(calls):
            needed = "add_special_tokens" if call.options.get("add_special_tokens") else baseline(call).op
            if needed not in routes:
                routes[needed] = self._route(needed, preferred)
            by_host[routes[needed]].append(i)
        answers = [Answer(Failure("unsupported", ""))] * len(calls)
        for host, indexes in by_host.items():
            if host is not None:
                for i, outcome in zip(indexes, host.run([baseline(calls[i]) for i in indexes]), strict=True):
                    answers[i] = answer_with_leeway(calls[i], outcome, host, self.tokens)
        return answers

    def _route(self, needed: str, preferred: str | None) -> Host | None:
        default = _default_reference(self.tokenizer, needed)
        for spec in filter(None, (preferred, *self._specs, default)):
            suits = needed == "chat" or not registry.is_chat_only(spec)
            if suits and needed in self.host(spec).operations:
                return self.host(spec)
        return None


def _default_reference(tokenizer: Tokenizer, op: str, *, pipeline: bool = False) -> str | None:
    return registry.default_reference(tokenizer, Backend("", "", "", pipeline=pipeline), op)


@contextmanager
def open_suites(
    selections: Sequence[Selection],
    consent: Consent,
    progress: Progress = silent,
    *,
    reference: str | None = None,
    pins: bool = False,
    pipeline: bool = False,
) -> Iterator[list[Suite]]:
    """`pins` also runs the pinned backends. `pipeline` asks for the model's own behaviour, not a library's."""
    suites = []
    names = Counter(_slug(selection.ref.name) for selection in selections)
    with ExitStack() as stack:
        for selection in selections:
            original = reload_tokenizer(selection.ref, progress)
            key = _slug(selection.ref.name)
            if names[key] > 1 or key == "corpus":
                key += f"-{selection.ref.digest[:8]}"
            default = _default_reference(original, "encode")
            specs = sorted(selection.references, key=lambda spec: spec != default)
            if pipeline and (own := _default_reference(original, "encode", pipeline=True)) and own != default:
                specs = [own if spec == default else spec for spec in specs] or [own]
            variants: dict[str, list[Fixture]] = {"": []}
            for fixture in selection.fixtures:
                mutation = fixture.finding and fixture.finding.mutation
                variants.setdefault(str(mutation or ""), []).append(fixture)
            for variant, fixtures in variants.items():
                first = fixtures[0].finding if variant else None
                tokenizer = apply_mutation(original, first.mutation) if first and first.mutation else original
                # A variant may be in another format, which only its finding's reference is known to read.
                chosen = [] if variant else [reference] if reference else specs
                references = References(tokenizer, chosen, consent, stack, progress)
                own_references = bool(variant) or not (reference or pipeline)
                answered = _answered(fixtures, references, own_references=own_references)
                if pins:
                    answered = with_pins(answered, selection.pinned, references, progress)
                name = f"{key}-variant-{_slug(first.id)}" if first else key
                suites.append(Suite(name, tokenizer, answered, references.ask, references.versions))
        yield suites


def _answered(fixtures: Sequence[Fixture], references: References, *, own_references: bool) -> list[Fixture]:
    corpus = iter(references.ask([call for f in fixtures if not f.finding for call in f.case]))
    answered = []
    for fixture in fixtures:
        if finding := fixture.finding:
            own = finding.reference if own_references and finding.check in ("reference", "survives") else None
            answers = references.ask(fixture.case, own)
        else:
            answers = [next(corpus) for _ in fixture.case]
        answered.append(replace(fixture, answers=tuple(answers)))
    return answered


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", name.rpartition("/")[2].lower()).strip("-.") or "tokenizer"
