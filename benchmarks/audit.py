"""An audit's speed as a ratio to a bare loop, and its memory as a ratio to that for a tenth of the records.

The bare loop has one process for each core. Each parses its share of the file's lines, encodes the prompts with both
libraries, and compares the ids. Loading counts for neither side; triage counts for the audit. Memory is the peak of the
summed PSS of all the audit's processes. Run it on an idle machine; on a busy one, only the ratio of CPU time holds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import everyday_prompts
import psutil
from real_vocabularies import source_of

from tokfuzz.backends.host.dispatch import load_adapter
from tokfuzz.campaign.pools.resources import default_workers
from tokfuzz.tokenizer.load import load_tokenizer

LEAST_SPEED, MOST_MEMORY = 0.7, 1.2
_SAMPLE_SECONDS = 0.5


class Run(NamedTuple):
    changed: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int = 0


def _bare_share(source: str, pair: Sequence[str], file: Path, shares: int, share: int) -> Run:
    tokenizer = load_tokenizer(source).for_host()
    reference, backend = (load_adapter(f"libraries.{name}.adapter", tokenizer, {}).encode for name in pair)
    changed, began, cpu = 0, time.perf_counter(), time.process_time()
    with file.open("rb") as lines:
        for line in islice(lines, share, None, shares):
            prompt = json.loads(line)["prompt"]
            changed += reference(prompt) != backend(prompt)
    return Run(changed, time.perf_counter() - began, time.process_time() - cpu)


def bare_loop(source: str, pair: Sequence[str], file: Path, workers: int) -> Run:
    with ProcessPoolExecutor(workers) as pool:
        changed, seconds, cpu, _ = zip(
            *pool.map(partial(_bare_share, source, pair, file, workers), range(workers)), strict=True
        )
    return Run(sum(changed), max(seconds), sum(cpu))


def audit(source: str, pair: Sequence[str], file: Path, workers: int) -> Run:
    """`cpu_seconds` includes loading, and is exact only to one sample."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out:
        options = [
            "--reference",
            pair[0],
            "-b",
            pair[1],
            "--workers",
            str(workers),
            "--dir",
            folder,
            "--json",
        ]
        command = [sys.executable, "-m", "tokfuzz", "audit", source, str(file), *options]
        program = psutil.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
        peak, cpu = 0, {}
        while program.poll() is None:
            memory = 0
            with suppress(psutil.Error):
                for process in (program, *program.children(recursive=True)):
                    with suppress(psutil.Error):
                        memory += process.memory_full_info().pss
                        cpu[process.pid] = sum(process.cpu_times()[:2])
            peak = max(peak, memory)
            time.sleep(_SAMPLE_SECONDS)
        if program.returncode not in (0, 1):
            sys.exit(f"the audit is not complete; to see why, run: {' '.join(command)}")
        out.seek(0)
        document = json.load(out)
    return Run(document["backends"][0]["changed"], document["seconds"], sum(cpu.values()), peak)


def _write(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in everyday_prompts.records(count))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--vocabulary", default="smollm2")
    parser.add_argument("--pair", nargs=2, default=("tokenizers", "fastokens"), help="installed libraries")
    parser.add_argument("--workers", type=int, default=default_workers())
    given = parser.parse_args()
    source, count = source_of(given.vocabulary), given.records
    with tempfile.TemporaryDirectory() as folder:
        tenth = audit(source, given.pair, _write(Path(folder, "tenth.jsonl"), count // 10), given.workers)
        file = _write(Path(folder, "all.jsonl"), count)
        whole, bare = (run(source, given.pair, file, given.workers) for run in (audit, bare_loop))
    if whole.changed != bare.changed:
        sys.exit(f"the audit names {whole.changed:,} records, and the bare loop {bare.changed:,}")
    speed, memory = bare.seconds / whole.seconds, whole.peak_bytes / tenth.peak_bytes
    print(f"{' against '.join(reversed(given.pair))} on {given.vocabulary}, {given.workers} workers")
    print(f"{count:,} records, {whole.changed:,} changed")
    print(f"speed   {count / whole.seconds:,.0f}/s against {count / bare.seconds:,.0f}/s: {speed:.0%}")
    # The difference between the two audits leaves their loading and triage out.
    print(f"        by CPU time: {0.9 * bare.cpu_seconds / (whole.cpu_seconds - tenth.cpu_seconds):.0%}")
    print(f"memory  {whole.peak_bytes >> 20} MB against {tenth.peak_bytes >> 20} MB: {memory:.2f}")
    if speed < LEAST_SPEED or memory > MOST_MEMORY:
        sys.exit(
            f"the targets are a speed of at least {LEAST_SPEED:.0%}, and memory of at most {MOST_MEMORY}"
        )


if __name__ == "__main__":
    main()
