"""Exports a folder's findings, pins and corpus as test suites: select the cases, get answers, write files."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case_json import case_key
from tokfuzz.model.finding import Finding, TokenizerRef
from tokfuzz.output.suites import parity
from tokfuzz.output.suites.suite import Export, Fixture, Suite
from tokfuzz.store.campaigns import CampaignLog
from tokfuzz.store.corpus import Corpus, pruned
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.load import load_tokenizer, reload_tokenizer
from tokfuzz.tokenizer.moved import located
from tokfuzz.tokenizer.variants.build import apply_mutation
from tokfuzz.user_files import read_text
from tokfuzz.workflows.export_foreign import for_llamacpp, for_smg, for_vllm
from tokfuzz.workflows.export_pins import with_pins
from tokfuzz.workflows.export_references import References, default_reference, name_in_suite
from tokfuzz.workflows.readers.suites import PRIVATE_MARK
from tokfuzz.workflows.stored import Consent

LEFT_OUT_FILE = "left-out.txt"
_PRIVATE_HEADING = "These files may hold text from private prompts, or its ids:"
_SUFFIXES_WITH_CASES = (".json", ".inp", ".out")


@dataclass(frozen=True)
class Selection:
    """What is to be exported for one tokenizer."""

    ref: TokenizerRef
    references: tuple[str, ...]
    """The specs of the references that the latest campaign used, or else those that the findings name."""
    fixtures: tuple[Fixture, ...]
    pinned: tuple[Finding, ...]
    """The pins, and the stored findings that the pins cover. A stored finding may have broader triggers."""

    def without_private(self) -> "Selection":
        return replace(self, fixtures=tuple(fixture for fixture in self.fixtures if not fixture.private))


def select(store: FindingStore, source: str | None = None, progress: Progress = silent) -> list[Selection]:
    """A selection for every tokenizer that the folder knows, or only for the tokenizer `source`."""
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
        # A pin replaces the stored finding of the same id, because the pin holds the accepted behaviour.
        findings = sorted({f.id: f for f in (*stored, *pins)}.values(), key=lambda f: f.id)
        latest = next((r.backends for r in reports if r.tokenizer.digest == ref.digest), ())
        references = [b.spec for b in latest if b.is_reference and not b.problem]
        references = references or [
            f.reference for f in findings if f.check == "reference" and not f.mutation
        ]
        fixtures = [Fixture(f"finding_{_slug(f.id)}", f.case, f.private, _without_paths(f)) for f in findings]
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


def _without_paths(finding: Finding) -> Finding:
    library = name_in_suite(finding.library)
    title = finding.title.replace(finding.backend, library).replace(finding.library, library)
    return replace(finding, library=library, title=title)


def export(
    selections: Sequence[Selection],
    suite_format: str,
    out: Path,
    consent: Consent,
    progress: Progress = silent,
    *,
    reference: str | None = None,
    extend: Path | None = None,
    with_tokenizers: bool = True,
) -> Export:
    """Writes the suite into `out`. `extend` applies to vllm only, and `with_tokenizers` to parity only."""
    # vLLM is held to all that the model's own tokenizer does, which can be more than its library does.
    pipeline = suite_format == "vllm"
    suites = []
    with ExitStack() as stack:
        for key, selection in zip(_keys(selections), selections, strict=True):
            original = reload_tokenizer(selection.ref, progress)
            specs = [reference] if reference else _reference_specs(selection, original, pipeline)
            for name, tokenizer, fixtures in _by_variant(key, original, selection.fixtures):
                # A variant may be in another file format, which only its finding's reference is known to read.
                is_variant = name != key
                references = References(tokenizer, [] if is_variant else specs, consent, progress)
                stack.enter_context(references)
                fixtures = _answered(fixtures, references, is_variant or not (reference or pipeline))
                if suite_format == "parity":
                    fixtures = with_pins(fixtures, selection.pinned, references, progress)
                suites.append((Suite(name, tokenizer, fixtures, references.versions), references))
        if suite_format == "parity":
            result = parity.write([suite for suite, _ in suites], with_tokenizers=with_tokenizers)
        elif suite_format == "vllm":
            result = for_vllm(suites, extend)
        else:
            result = {"llamacpp": for_llamacpp, "smg": for_smg}[suite_format](suites)
    _mark_private(result, out, extend)
    _save(result, out)
    return result


def _keys(selections: Sequence[Selection]) -> Iterator[str]:
    # The key "corpus" is taken too, because vLLM's format has `corpus.json` beside each `KEY.json`.
    uses = Counter(["corpus", *(_slug(selection.ref.name) for selection in selections)])
    for selection in selections:
        key = _slug(selection.ref.name)
        yield f"{key}-{selection.ref.digest[:8]}" if uses[key] > 1 else key


def _reference_specs(selection: Selection, tokenizer: Tokenizer, pipeline: bool) -> list[str]:
    """In order of preference. With `pipeline`, the reference for whole pipelines replaces the default one."""
    default = default_reference(tokenizer, "encode")
    specs = sorted(selection.references, key=lambda spec: spec != default)
    if pipeline and (own := default_reference(tokenizer, "encode", pipeline=True)) and own != default:
        return [own if spec == default else spec for spec in specs] or [own]
    return specs


def _by_variant(
    key: str, original: Tokenizer, fixtures: Sequence[Fixture]
) -> Iterator[tuple[str, Tokenizer, list[Fixture]]]:
    """The key, tokenizer and fixtures of each suite: the original first, then each variant that a finding needs."""
    groups: dict[str, list[Fixture]] = {"": []}
    for fixture in fixtures:
        groups.setdefault(str((fixture.finding and fixture.finding.mutation) or ""), []).append(fixture)
    yield key, original, groups.pop("")
    for group in groups.values():
        first = group[0].finding
        assert first and first.mutation
        yield f"{key}-variant-{_slug(first.id)}", apply_mutation(original, first.mutation), group


def _answered(fixtures: Sequence[Fixture], references: References, own_references: bool) -> list[Fixture]:
    """With `own_references`, a finding's case goes first to the reference that the finding names."""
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


def _mark_private(result: Export, out: Path, extend: Path | None) -> None:
    """Lists the files that may hold private text, so that `import` keeps them private and a later export warns."""
    mark = out / PRIVATE_MARK
    earlier = _marked_files(out)
    stale = [name for name in earlier if name not in result.files and (out / name).exists()]
    if stale:
        result.warnings.append(
            f"{out} still holds private cases from an earlier export, in {', '.join(stale)}"
        )
    inherited = extend is not None and extend.name in _marked_files(extend.parent)
    if inherited:
        result.warnings.append(f"{extend} holds private cases, and so does this export")
    holds_private = inherited or any(fixture.private for fixture in result.held)
    written = [name for name in result.files if holds_private and name.endswith(_SUFFIXES_WITH_CASES)]
    if private := [name for name in (*stale, *written) if not name.startswith("tokenizers/")]:
        result.files[PRIVATE_MARK] = "".join(f"{line}\n" for line in (_PRIVATE_HEADING, *private)).encode()
    elif earlier:
        mark.unlink()


def _marked_files(folder: Path) -> list[str]:
    mark = folder / PRIVATE_MARK
    return read_text(mark).splitlines()[1:] if mark.is_file() else []


def _save(result: Export, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / LEFT_OUT_FILE).unlink(missing_ok=True)
    listing = "".join(f"{name}\t{reason}\n" for name, reason in result.left_out).encode()
    for name, content in (result.files | ({LEFT_OUT_FILE: listing} if listing else {})).items():
        path = out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # The file may be the user's corpus that is being extended, so a failed write must leave it intact.
        draft = path.with_name(f".{path.name}.draft")
        if isinstance(content, Path):
            shutil.copyfile(content, draft)
        else:
            draft.write_bytes(content)
        draft.replace(path)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", name.rpartition("/")[2].lower()).strip("-.") or "tokenizer"
