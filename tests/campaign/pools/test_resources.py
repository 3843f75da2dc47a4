"""The default number of workers fits the machine, the container or the batch job."""

import os
from types import SimpleNamespace

import psutil
import pytest

from tokfuzz.campaign.pools import resources
from tokfuzz.campaign.pools.resources import default_workers

GIB = 1 << 30


@pytest.fixture
def large_machine(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(32)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB))


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.mark.usefixtures("large_machine")
@pytest.mark.parametrize(
    ("files", "workers"),
    [
        ({}, 32),
        ({"cpu.max": "max 100000", "memory.max": "max"}, 32),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "800000 100000", "memory.max": 5 * GIB}, 5),
        ({"cpu.max": "1000 100000", "memory.max": GIB // 4}, 1),
        ({"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, 4),
        ({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 32),
        ({"memory/memory.limit_in_bytes": 6 * GIB}, 6),
    ],
)
def test_the_default_respects_a_containers_limits(tmp_path, files, workers):
    write_files(tmp_path, files)
    assert default_workers(tmp_path) == workers


@pytest.mark.usefixtures("large_machine")
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job/step", {"slurm/job/memory.max": 7 * GIB}),
        ("5:memory:/slurm/job/step", {"memory/slurm/job/memory.limit_in_bytes": 7 * GIB}),
        (
            "4:cpu,cpuacct:/job\n0::/",
            {"cpu/job/cpu.cfs_quota_us": 700000, "cpu/job/cpu.cfs_period_us": 100000},
        ),
    ],
)
def test_the_default_respects_a_batch_jobs_limits(tmp_path, monkeypatch, membership, files):
    write_files(tmp_path, files | {"membership": membership})
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    assert default_workers(tmp_path) == 7


def test_the_default_respects_affinity(tmp_path):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert default_workers(tmp_path) == 1
    finally:
        os.sched_setaffinity(0, allowed)
