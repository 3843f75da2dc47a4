"""Compares `list` and a campaign's start-up on a full folder with those on a tenth of it, in CPU time.

The folders hold made-up findings and corpus entries. Each entry has a behaviour of its own, so none is pruned.
Start-up lasts until the search begins. It replays the stored findings of the campaign's backend, which is
`--own-share` of them. The times include the workers and hosts.

    python benchmarks/store_scale.py
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from live_campaign import LiveCampaign, running_under
from running import COMMAND, planted, tokfuzz
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Cause
from tokfuzz.store.corpus import Corpus, Entry
from tokfuzz.store.findings import FindingStore

LIGHT = ("--workers", 1, "--engine", "hypothesis")


def fill(folder, model, findings, own_share):
    """Copies of a real finding, each with another case that shows the same planted bug."""
    with FindingStore(folder, write=True) as store, Corpus(folder, write=True) as corpus:
        for number in range(findings):
            case = (Call("encode", f"{number}\r\n"),)
            backend = model.backend if number % 100 < 100 * own_share else "another"
            cause = Cause(shapes=(str(number),))
            store.update(replace(model, id=f"{number:06x}", backend=backend, case=case, cause=cause))
        cases = ((Call("encode", f"entry {number} of the corpus"),) for number in range(10 * findings))
        corpus.add(model.tokenizer.digest, [Entry(case, frozenset({n})) for n, case in enumerate(cases)])


def list_seconds(folder, *options):
    before = sum(psutil.Process().cpu_times()[2:4])
    subprocess.run([*COMMAND, "list", "--dir", folder, *options], stdout=subprocess.DEVNULL, check=True)
    return sum(psutil.Process().cpu_times()[2:4]) - before


def start_up_seconds(folder, backend):
    with LiveCampaign(folder, "-b", backend, *LIGHT) as campaign:
        campaign.until(lambda: campaign.events("started"), "the search", seconds=3600)
        seconds = 0.0
        for process in (psutil.Process(campaign.pid), *running_under(campaign.pid)):
            try:
                seconds += sum(process.cpu_times()[:4])
            except psutil.NoSuchProcess:
                continue
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--findings", type=int, default=10_000, help="with ten times as many corpus entries")
    parser.add_argument("--own-share", type=float, default=0.01)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tokfuzz-scale-") as name:
        root = Path(name)
        backend = planted(root, "DropsCarriageReturn")
        tokfuzz("run", "-b", backend, *LIGHT, "--stop-on-finding", "--dir", root)
        with FindingStore(root) as store:
            model = store.findings()[0]
        folders = (root / "tenth", root / "full")
        for folder, findings in zip(folders, (options.findings // 10, options.findings), strict=True):
            fill(folder, model, findings, options.own_share)
        for what, seconds in (
            ("list", list_seconds),
            ("list --json", lambda folder: list_seconds(folder, "--json")),
            ("start-up", lambda folder: start_up_seconds(folder, backend)),
        ):
            tenth, full = map(seconds, folders)
            figures = {"tenth_s": round(tenth, 2), "full_s": round(full, 2), "ratio": round(full / tenth, 1)}
            print(json.dumps({"what": what, **figures}), flush=True)


if __name__ == "__main__":
    main()
