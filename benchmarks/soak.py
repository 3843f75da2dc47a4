"""One long campaign, watched from outside: do its memory, its rate and its folder stay steady?

Memory is the proportional set size (PSS) of the whole process tree, so pages that forks share count once.
A virtual machine's speed drifts within an hour, so a fixed loop is timed beside the campaign.
"""

import argparse
import json
import math
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, TextIO

import psutil
from real_vocabularies import source_of

VERSION = 2
BACKENDS = ("fastokens", "crate:riptoken", "maven:com.knuddels:jtokkit", "vllm:0.35.0")
"""A Python library, a crate, a JVM and a server that tokfuzz owns. The reference is tiktoken."""
EARLY = 15 / 60
"""The end of the warm-up, as a share of the run: minute 15 of 60."""
WINDOW = 4 / 60
_MEMORY_SECONDS = 5.0
_MB = 1e6

Sample = dict[str, Any]


def _usage(processes: Sequence[psutil.Process]) -> tuple[float, float]:
    """Megabytes, and CPU seconds with those of the children that have ended."""
    memory = cpu = 0.0
    for process in processes:
        with suppress(psutil.Error):
            cpu += sum(process.cpu_times()[:4])
            memory += process.memory_full_info().pss / _MB
    return memory, cpu


def _folder_mb(folder: Path) -> float:
    size = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            size += path.stat().st_size
    return size / _MB


def _machine_speed() -> float:
    """How often a fixed piece of work fits into a CPU second."""
    began = time.process_time()
    sorted({str(number): number for number in range(100_000)})
    return 1 / (time.process_time() - began)


def _measure(root: psutil.Process, folder: Path) -> Sample:
    memory, cpu = _usage([root])
    workers = []
    for child in root.children():
        with suppress(psutil.Error):
            hosts = child.children(recursive=True)
            own_memory, own_cpu = _usage([child, *hosts])
            memory, cpu = memory + own_memory, cpu + own_cpu
            if hosts:  # The resource tracker is a child too.
                workers.append(round(own_memory, 1))
    return {
        "memory_mb": round(memory, 1),
        "worker_mb": workers,
        "cpu_s": round(cpu, 2),
        "machine_speed": round(_machine_speed(), 2),
        "folder_mb": round(_folder_mb(folder), 2),
    }


def _new_events(file: TextIO) -> Iterator[dict[str, Any]]:
    position = file.tell()
    while (line := file.readline()).endswith("\n"):
        position = file.tell()
        yield json.loads(line)
    file.seek(position)


def _watch(campaign: subprocess.Popen[bytes], events: TextIO, folder: Path) -> Iterator[Sample]:
    """A sample every few seconds, and one with `cases` at each progress event."""
    root, began, due = psutil.Process(campaign.pid), None, 0.0
    while campaign.poll() is None:
        time.sleep(0.1)
        progress = {}
        for event in _new_events(events):
            if event["event"] == "started":
                began = time.monotonic()
            elif event["event"] == "progressed":
                progress = {key: event[key] for key in ("seconds", "cases", "corpus", "findings", "pending")}
        if began is not None and (progress or time.monotonic() >= due):
            due, seconds = time.monotonic() + _MEMORY_SECONDS, round(time.monotonic() - began, 2)
            with suppress(psutil.NoSuchProcess):
                yield {"version": VERSION, "seconds": seconds, **_measure(root, folder), **progress}


def window_medians(samples: Sequence[Sample], start: float, end: float) -> dict[str, float] | None:
    """None if the window holds too few samples."""
    inside = [sample for sample in samples if start <= sample["seconds"] <= end]
    counted = [sample for sample in samples if "cases" in sample]
    steps = [(a, b) for a, b in pairwise(counted) if start <= b["seconds"] <= end and b["cpu_s"] > a["cpu_s"]]
    if not steps:
        return None
    rate = median((b["cases"] - a["cases"]) / (b["seconds"] - a["seconds"]) for a, b in steps)
    speed = median(sample.get("machine_speed", math.nan) for sample in inside)  # Version 1 has none.
    return {
        "memory, MB": median(sample["memory_mb"] for sample in inside),
        "largest worker, MB": median(max(sample["worker_mb"], default=0) for sample in inside),
        "cases per second": rate,
        "fixed loops per CPU second": speed,
        "cases in the time of one loop": rate / speed,
        "cases per CPU second": median(
            (b["cases"] - a["cases"]) / (b["cpu_s"] - a["cpu_s"]) for a, b in steps
        ),
        "folder, MB": median(sample["folder_mb"] for sample in inside),
    }


_TARGETS = {
    "memory, MB": "ratio within 0.95 to 1.05",
    "largest worker, MB": "",
    "cases per second": "ratio within 0.9 to 1.1",
    "fixed loops per CPU second": "",
    "cases in the time of one loop": "ratio within 0.9 to 1.1",
    "cases per CPU second": "ratio within 0.9 to 1.1",
    "folder, MB": "under 200",
}


def summary(samples: Sequence[Sample], budget: float) -> str:
    end = min(budget, max((sample["seconds"] for sample in samples), default=0))
    middle, width = budget * EARLY, budget * WINDOW
    early = window_medians(samples, middle - width / 2, middle + width / 2)
    late = window_medians(samples, end - width, end)
    if not early or not late:
        return f"Too few samples to compare: {len(samples)} in {end:.0f} s."
    lines = [
        f"| Median over {width / 60:.1f} minutes | Around minute {middle / 60:.1f} | Up to minute {end / 60:.1f} "
        "| Ratio | Target |",
        "| --- | ---: | ---: | ---: | --- |",
    ]
    for name, target in _TARGETS.items():
        ratio = f"{late[name] / early[name]:.2f}" if early[name] else ""
        lines.append(f"| {name} | {early[name]:,.1f} | {late[name]:,.1f} | {ratio} | {target} |")
    peak = max(max(sample["worker_mb"], default=0) for sample in samples)
    folder = max(sample["folder_mb"] for sample in samples)
    return "\n".join([*lines, "", f"Peaks: {peak:,.0f} MB in one worker, {folder:,.1f} MB in the folder."])


def _command(arguments: argparse.Namespace, out: Path) -> list[str]:
    return [
        *([arguments.tokfuzz] if arguments.tokfuzz else [sys.executable, "-m", "tokfuzz"]),
        "run",
        source_of(arguments.vocabulary),
        *(f"--backend={spec}" for spec in arguments.backend or BACKENDS),
        *([f"--workers={arguments.workers}"] if arguments.workers else []),
        f"--time={arguments.minutes * 60:.0f}s",
        "--seed=1",
        f"--dir={out / 'campaign'}",
        f"--events={out / 'events.jsonl'}",
    ]


def soak(arguments: argparse.Namespace, out: Path) -> int:
    """Returns the campaign's exit status."""
    with (
        (out / "events.jsonl").open("w+", encoding="utf-8") as events,
        (out / "samples.jsonl").open("w", encoding="utf-8") as samples,
        (out / "output.txt").open("wb") as log,
        subprocess.Popen(_command(arguments, out), stdout=log, stderr=log) as campaign,
    ):
        try:
            with suppress(KeyboardInterrupt):
                for sample in _watch(campaign, events, out / "campaign"):
                    print(json.dumps(sample), file=samples, flush=True)
        finally:
            campaign.terminate()
        return campaign.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=60.0)
    add("--workers", type=int, help="by default, one for each core")
    add("--tokfuzz", metavar="PATH", help="the program; by default, this environment's")
    add("--vocabulary", default="kimi", help="a name from real_vocabularies.py")
    add("--backend", action="append", metavar="SPEC", help=f"by default {', '.join(BACKENDS)}")
    add(
        "--out", type=Path, metavar="DIR", help="for the samples and the campaign; by default a temporary one"
    )
    add("--summary", action="store_true", help="run nothing, and summarize the samples in --out so far")
    arguments = parser.parse_args()
    out, status = arguments.out or Path(tempfile.mkdtemp(prefix="tokfuzz-soak-")), 0
    if (out / "samples.jsonl").exists() != arguments.summary:
        parser.error(f"{out} holds {'no samples' if arguments.summary else 'an earlier run'}")
    if not arguments.summary:
        (out / "campaign").mkdir(parents=True, exist_ok=True)
        print(f"Writing to {out}", file=sys.stderr)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        status = soak(arguments, out)
    samples = [json.loads(line) for line in (out / "samples.jsonl").read_text().splitlines()]
    print(summary(samples, arguments.minutes * 60))
    if status not in (0, 1):
        sys.exit(f"the campaign ended with status {status}; see {out / 'output.txt'}")


if __name__ == "__main__":
    main()
