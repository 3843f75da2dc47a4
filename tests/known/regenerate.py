"""Writes the folders of crashes/known/ again with today's tokfuzz, on their pinned releases.

    python tests/known/regenerate.py --triage --bisect tokie-blank-line

Read each line that it prints: triage may shrink a case into another bug of the same library. If it does,
restore the folder and add --keep-case.
"""

import argparse
import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

from real_vocabularies import source_of

from tokfuzz.cache import silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Divergence, Finding
from tokfuzz.model.serialize import from_data
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.triage import Unfinished, triage
from tokfuzz.workflows.bisect import bisect_finding
from tokfuzz.workflows.repro import write_repro
from tokfuzz.workflows.stored import Consent, bench_for

KNOWN = Path(__file__).parents[2] / "crashes" / "known"
VOCABULARIES = {
    "kimi-k3": "kimi",
    "llama3": "llama3",
    "llama3.tiktoken": "llama3",
    "llama4": "llama4",
    "qwen.tiktoken": "qwen",
    "qwen-json": "qwen-json",
    "tekken_240911.json": "tekken",
    "mistral-7b-json": "mistral-7b-json",
    "o200k_base.tiktoken": "o200k",
    "cl100k.tiktoken": "cl100k",
    "cl100k_base.tiktoken": "cl100k",
}
"""A published finding names a local tokenizer without its path. These are the names in real_vocabularies.py."""
_TRIAGE_SECONDS, _SHRINK_SECONDS = 20.0, 180.0


def stored_finding(folder, source):
    finding = from_data(json.loads((folder / "fixture.json").read_bytes())["finding"], Finding)
    if not source and (name := VOCABULARIES.get(finding.tokenizer.source)):
        source = source_of(name)
    if not source:
        return finding
    return replace(finding, tokenizer=replace(load_tokenizer(source).ref, name=finding.tokenizer.name))


def triaged_again(old, *, shrinks):
    with bench_for(old, old.backend, Consent(), silent) as bench:
        result = Unfinished(Divergence(old.backend, old.check, old.kind, old.case, mutation=old.mutation))
        while isinstance(result, Unfinished):
            result = triage(bench, result.divergence, [], _TRIAGE_SECONDS if shrinks else 0.0).result
    if not isinstance(result, Finding):
        raise TokfuzzError(f"triage gives no finding: {result}")
    new = replace(result, found_by=old.found_by, seed=old.seed, first_seen_s=old.first_seen_s)
    if new.case != old.case:
        return new
    # The other libraries are not run again, and their votes on the same case still hold.
    explanation = replace(new.explanation, votes=old.explanation.votes)
    if not shrinks:
        explanation = replace(explanation, boundary=old.explanation.boundary)
    return replace(new, explanation=explanation, versions=old.versions)


def regenerate(folder, options):
    old = stored_finding(folder, options.tokenizer)
    finding = triaged_again(old, shrinks=not options.keep_case) if options.triage else old
    summary = f"{finding.title} ({finding.reach.level})"
    if (finding.case, finding.reach.level) != (old.case, old.reach.level):
        summary += f"; WAS {old.title} ({old.reach.level})"
    with tempfile.TemporaryDirectory() as scratch, FindingStore(Path(scratch), write=True) as store:
        finding, out = store.add(finding), Path(scratch, "out")
        if options.bisect and finding.reach.level == "ordinary":
            found = bisect_finding(store, finding, Consent())
            summary += (
                f"; first bad {found.first_bad}, last good {found.last_good}, fixed in {found.first_fixed}"
            )
        if failure := write_repro(store, finding.id, out, Consent(), shrink_seconds=_SHRINK_SECONDS).failure:
            raise TokfuzzError(failure)
        shutil.rmtree(folder)
        shutil.copytree(out, folder)
    return summary


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=sorted(p.name for p in KNOWN.iterdir()))
    parser.add_argument("--triage", action="store_true", help="shrink, generalize and class the case again")
    parser.add_argument("--keep-case", action="store_true", help="with --triage, do not shrink")
    parser.add_argument("--tokenizer", help="in place of a local one that real_vocabularies.py lacks")
    parser.add_argument("--bisect", action="store_true", help="search the releases, if the cause is ordinary")
    options, failed = parser.parse_args(), False
    for name in options.names:
        try:
            print(f"{name}: {regenerate(KNOWN / name, options)}", flush=True)
        except TokfuzzError as error:
            failed = True
            print(f"{name}: left as it was: {error}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
