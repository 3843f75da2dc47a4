"""Workers fit the machine, and hosts that leak or are killed are replaced."""

import os
import signal
from types import SimpleNamespace

import psutil
import pytest

from tokfuzz.backends import client, registry
from tokfuzz.backends.client import Host
from tokfuzz.campaign import resources
from tokfuzz.campaign.resources import default_workers
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import outcome_to_json

GIB = 1 << 30

LEAKS = """
class load:
    '''PLANTED: keeps 8 MB for every call, and answers with how many it has kept.'''
    def __init__(self, path):
        self.kept = []
    def encode(self, text):
        self.kept.append(b"x" * (8 << 20))
        return [len(self.kept)]
"""

KILLED_IN_LOADING = """
import os, pathlib
class load:
    '''PLANTED: killed while it loads, a number of times.'''
    def __init__(self, path):
        with pathlib.Path(__file__).with_name("loads").open("a") as loads:
            earlier = loads.tell()
            loads.write(".")
        if earlier < {times}:
            os.kill(os.getpid(), {signal})
    def encode(self, text):
        return [1]
"""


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


def host_of(source, folder, tokenizer):
    (folder / "planted.py").write_text(source)
    return Host(registry.resolve_backend(str(folder / "planted.py")), tokenizer)


def only_id(host):
    [number] = outcome_to_json(host.run([Call("encode", "a")])[0], "encode")["ids"]
    return number


def test_a_leaking_host_is_replaced_without_a_failure(tmp_path, builtin, monkeypatch):
    monkeypatch.setattr(client, "_LEAK_CHECK_SECONDS", 0)
    with host_of(LEAKS, tmp_path, builtin) as host:
        kept = [only_id(host) for _ in range(40)]
    assert kept.count(1) > 1
    assert client.LEAK_LIMIT <= max(kept) * (8 << 20) < 1.25 * client.LEAK_LIMIT


def test_a_host_that_is_killed_while_it_loads_starts_again(tmp_path, builtin):
    with host_of(KILLED_IN_LOADING.format(times=1, signal=int(signal.SIGKILL)), tmp_path, builtin) as host:
        assert only_id(host) == 1


@pytest.mark.parametrize(("number", "loads"), [(signal.SIGKILL, 3), (signal.SIGABRT, 1)])
def test_a_host_that_always_dies_while_it_loads_is_given_up(tmp_path, builtin, number, loads):
    with pytest.raises(LoadError, match=f"died while loading: {number.name}"):
        host_of(KILLED_IN_LOADING.format(times=99, signal=int(number)), tmp_path, builtin).ready()
    assert len((tmp_path / "loads").read_text()) == loads
