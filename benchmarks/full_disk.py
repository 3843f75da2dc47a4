"""Fills a small file system under a campaign, an audit and a first-time install, and then makes room again.

    mount -t tmpfs -o size=256m tmpfs /mnt/small && python benchmarks/full_disk.py /mnt/small

Each command must end with one message. Nothing that it had reported may be lost, and it must work again afterwards.
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kills_elsewhere import adopt_orphans, assert_sound

from live_campaign import LiveCampaign
from running import planted, tokfuzz

LARGEST_DISK = 1 << 30
"""A larger file system probably holds other things, which filling it would harm."""


@contextmanager
def filled(root, room=0):
    ballast = root / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(4096))
        file.truncate(max(0, file.tell() - room))
    try:
        yield
    finally:
        ballast.unlink()


def assert_refused(done, what):
    assert done.returncode == 2 and "Traceback" not in done.stderr, f"{what}: {done.stderr}"
    print(f"{what}: {done.stderr.splitlines()[-1]}")


def campaign(root, elsewhere):
    """The events and the output go to another disk, as they would to a terminal."""
    folder, backend = elsewhere / "campaign", planted(elsewhere, "TwoBugs")
    (root / "campaign").mkdir()
    folder.symlink_to(root / "campaign")
    with LiveCampaign(folder, "-b", backend, "--time", "10m", env={"TMPDIR": str(root)}) as live:
        live.until_event("found")
        with filled(root):
            assert live.finish() == 2, live.output()
            print(f"campaign: {live.output().splitlines()[-1]}")
            assert_refused(
                tokfuzz("run", "-b", backend, "--dir", folder), "campaign, started on the full disk"
            )
    reported = {event["finding"]["id"] for event in live.events("found")}
    assert reported <= {finding.id for finding in assert_sound(folder)}, "a reported finding is lost"
    assert tokfuzz("run", "-b", backend, "--dir", folder, "--time", "3s").returncode == 1


def audit(root, elsewhere):
    prompts = elsewhere / "prompts.txt"
    prompts.write_text("It costs 5\xa0euros.\n" * 50_000, encoding="utf-8")
    command = (
        "audit",
        "builtin",
        prompts,
        "--format",
        "lines",
        "-b",
        planted(elsewhere, "TwoBugs"),
        "--dir",
        root,
    )
    for room in (0, 200_000):
        with filled(root, room):
            assert_refused(tokfuzz(*command, env={"TMPDIR": str(root)}), f"audit with {room:,} bytes left")
        assert_sound(root)
    assert tokfuzz(*command).returncode == 1


def install(root, _):
    command = ("check", "builtin", "-b", "npm:js-tiktoken", "--text", "Hello world")
    for room in (0, 2_000_000):
        with filled(root, room):
            done = tokfuzz(*command, env={"TOKFUZZ_CACHE": str(root / "cache")})
        assert_refused(done, f"install with {room:,} bytes left")
    assert tokfuzz(*command, env={"TOKFUZZ_CACHE": str(root / "cache")}).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("disk", type=Path, help="a folder on a file system of its own, of 128 MB to 1 GB")
    disk = parser.parse_args().disk
    if not disk.is_dir() or shutil.disk_usage(disk).total > LARGEST_DISK:
        parser.error(f"{disk} is not a folder on a file system of at most 1 GB")
    adopt_orphans()
    for scene in (campaign, audit, install):
        with tempfile.TemporaryDirectory(dir=disk) as root, tempfile.TemporaryDirectory() as elsewhere:
            scene(Path(root), Path(elsewhere))


if __name__ == "__main__":
    main()
