import os
import subprocess
import sys
import time

import pytest

from running import tokfuzz, tokfuzz_json
from tokfuzz.cache import SNAPSHOTS, cached, prune

USER = """
import sys
from tokfuzz.cache import cached
def build(folder):
    (folder / "data").write_bytes(bytes(1000))
    if sys.argv[2] == "building":
        print(flush=True), input()
cached("environments", sys.argv[1], build)
print(flush=True), input()
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path))
    return tmp_path


def old_entry(root, name, days, kind="environments"):
    """An entry as the first release left it: with an empty stamp, and no record of its use."""
    (root / kind / name).mkdir(parents=True)
    (root / kind / name / "data").write_bytes(bytes(1000))
    (stamp := root / kind / f"{name}.done").touch()
    os.utime(stamp, (time.time() - days * 86400,) * 2)


def folders(root):
    return {path.name for path in root.glob("*/*") if path.is_dir()}


def test_a_build_prunes_the_least_recently_used_but_no_snapshot(root, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE_LIMIT", "2.5k")
    for days, name in enumerate(["recent-1.2", "stale", "used-again"], 1):
        old_entry(root, name, days)
    old_entry(root, "snapshot", 9, SNAPSHOTS)
    cached("environments", "used-again", pytest.fail)

    cached("crates", "new", lambda folder: (folder / "data").write_bytes(bytes(400)))

    assert folders(root) == {"recent-1.2", "used-again", "snapshot", "new"}


@pytest.mark.parametrize("stage", ["building", "running"])
def test_an_entry_stays_while_another_process_has_it_and_goes_once_that_is_killed(root, stage):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", USER, "busy", stage], stdin=pipe, stdout=pipe) as user:
        user.stdout.readline()
        assert not prune(0) and folders(root) == {"busy"}
        user.kill()
    assert list(prune(0).values()) == [1000]
    assert not list((root / "environments").iterdir())


def test_the_command_shows_and_prunes_only_what_tokfuzz_made(root):
    old_entry(root, "old", 3)
    old_entry(root, "snapshot", 9, SNAPSHOTS)
    (root / "photos" / "holiday").mkdir(parents=True)
    (root / "photos" / "holiday.lock").touch()
    _, shown = tokfuzz_json("cache")
    assert [(e["name"], e["bytes"]) for e in shown["entries"]] == [
        ("tokenizers/snapshot", 1000),
        ("environments/old", 1000),
    ]
    assert "freed 2.0 kB" in tokfuzz("cache", "--prune", "--limit", "0", "--snapshots").stdout
    assert folders(root) == {"holiday"}


def test_a_bad_limit_is_named():
    done = tokfuzz("cache", env={"TOKFUZZ_CACHE_LIMIT": "lots"})
    assert done.returncode == 2 and "TOKFUZZ_CACHE_LIMIT: 'lots' is not a size" in done.stderr
