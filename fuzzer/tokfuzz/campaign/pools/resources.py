"""How many workers this machine, or this container, has room for."""

import math
from pathlib import Path

import psutil

from tokfuzz.backends.process import usable_cpus

WORKER_BYTES = 1 << 30
"""The memory to allow for one worker and the hosts of a few backends."""
CGROUP = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def default_workers(cgroup: Path = CGROUP) -> int:
    cpus = usable_cpus()
    limits = [cpus, psutil.virtual_memory().total // WORKER_BYTES]
    for folder in _own_groups(cgroup):
        quota = _numbers(folder / "cpu.max") or (
            _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        )
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
        memory = _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")
        limits += [size // WORKER_BYTES for size in memory]
    return max(1, min(limits))


def _own_groups(root: Path) -> list[Path]:
    """The cgroup folders that may limit us: the root (in a container), and our group and its parents (under SLURM).

    Version 1 of cgroups has a tree for each controller, and version 2 a single one without a name.
    """
    own = dict.fromkeys(("", "cpu", "memory"), Path())
    for line in _read(MEMBERSHIP).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        own |= {tree: Path(group.lstrip("/")) for tree in controllers.split(",") if tree in own}
    return [root / tree / folder for tree, group in own.items() for folder in (group, *group.parents)]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    """The numbers in a cgroup file. `max` and -1 mean that there is no limit, and are left out."""
    return [int(word) for word in _read(path).split() if word.isdigit()]
