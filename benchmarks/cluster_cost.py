"""Measures the CPU time that a unit of work costs the coordinator and the Dask scheduler (Linux only).

A worker's CPU time for a unit, divided by the coordinator's, is how many workers one coordinator can feed.
Near the end, the workers are suspended. What is spent then (polling, saving, heartbeats) does not depend on the
number of units, and is taken out. Each unit also brings a worker the corpus entries that it has not seen, so
in a larger cluster a unit costs more for as long as the corpus grows.

    python benchmarks/cluster_cost.py [TOKENIZER] -b riptoken --time 60
"""

import argparse
import json
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from dask_cluster import Cluster
from live_campaign import workers_under
from tokfuzz.campaign.pools.dask import ClusterPool
from tokfuzz.campaign.settings import Settings
from tokfuzz.events import Progressed
from tokfuzz.workflows.run import run_campaign

MARKS = (0.2, 0.75, 0.97)
"""Three moments, as shares of the run: the engines have loaded, workers are suspended, workers are resumed."""


def cpu_seconds(pid):
    """The CPU time of a process and of its descendants, living or ended."""
    root, seconds = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        try:
            seconds += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return seconds


def measure(options, folder):
    units, samples, submit = 0, [], ClusterPool.submit

    def counting_submit(*arguments):
        nonlocal units
        units += 1
        submit(*arguments)

    def listener(event):
        if (
            isinstance(event, Progressed)
            and len(samples) < 3
            and event.seconds > options.time * MARKS[len(samples)]
        ):
            used = (time.process_time(), cpu_seconds(cluster.scheduler.pid), cpu_seconds(worker.pid))
            samples.append((event.seconds, units, *used))
            for process in workers_under(worker.pid):
                process.suspend() if len(samples) == 2 else process.resume()

    ClusterPool.submit = counting_submit
    with Cluster(folder) as cluster:
        worker = cluster.add_worker("worker", threads=options.workers)
        settings = Settings(
            tokenizer=options.tokenizer,
            backends=options.backend or ["riptoken"],
            time=options.time,
            seed=1,
            dir=folder,
            scheduler=cluster.address,
        )
        run_campaign(settings, listener)
    busy, idle = ([b - a for a, b in zip(*pair, strict=True)] for pair in pairwise(samples))
    done, workers = busy[1], busy[4]
    coordinator, scheduler = (busy[i] - idle[i] * busy[0] / idle[0] for i in (2, 3))
    return {
        "units": done,
        "coordinator_ms_per_unit": round(1000 * coordinator / done, 1),
        "scheduler_ms_per_unit": round(1000 * scheduler / done, 1),
        "worker_ms_per_unit": round(1000 * workers / done, 1),
        "coordinator_idle_ms_per_second": round(1000 * idle[2] / idle[0], 1),
        "workers_per_coordinator": int(workers / coordinator),
        "workers_per_scheduler": int(workers / scheduler),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokenizer", nargs="?")
    parser.add_argument("-b", "--backend", action="append")
    parser.add_argument("--time", type=float, default=60.0, help="seconds")
    parser.add_argument("--workers", type=int, default=2)
    with tempfile.TemporaryDirectory(prefix="tokfuzz-cluster-") as folder:
        print(json.dumps(measure(parser.parse_args(), Path(folder)), indent=2))


if __name__ == "__main__":
    main()
