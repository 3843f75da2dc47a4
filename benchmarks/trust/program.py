"""Drives a tokfuzz program through its command line."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

DEFAULT_PROGRAM = Path(sys.executable).with_name("tokfuzz")
BACKEND = "./planted.py"
# Loading comes before a campaign's time and minimizing after it. A run that takes this much longer hangs.
GRACE_S = 180
POLL_S = 0.1


class ProgramError(Exception):
    """tokfuzz hung, or failed at something other than a campaign."""


@dataclass(frozen=True)
class Campaign:
    exit_status: int
    findings: list[dict]
    cases: int = 0
    seconds: float = 0.0
    stderr: str = ""


class EventClock:
    """Follows an events file as it grows. Events carry no time, so each gets the time of its arrival."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._started = time.monotonic()
        self.reported_s: dict[str, float] = {}

    def seconds(self) -> float:
        """Since the campaign's `started` event."""
        return round(time.monotonic() - self._started, 1)

    def read(self) -> None:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines = [line for line in file if line.endswith(b"\n")]
        self._offset += sum(map(len, whole_lines))
        for event in map(json.loads, whole_lines):
            if event["event"] == "started":
                self._started = time.monotonic()
            elif "finding" in event:
                self.reported_s.setdefault(event["finding"]["id"], self.seconds())


def command(program: Path, folder: Path, *arguments: str) -> str:
    """Runs a short command that must succeed, and gives its output."""
    result = subprocess.run(
        [program, *arguments], cwd=folder, capture_output=True, text=True, timeout=GRACE_S, check=False
    )
    if result.returncode:
        raise ProgramError(f"tokfuzz {arguments[0]} exited with {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def run_campaign(
    program: Path, folder: Path, name: str, seconds: float, arguments: Sequence[str]
) -> Campaign:
    """Fuzzes the folder's backend file, with the subfolder `name` as --dir.

    Each finding gains `reported_s`, the time at which its event arrived.
    """
    stdout, stderr, events = (folder / f"{name}.{suffix}" for suffix in ("json", "log", "events.jsonl"))
    options = ["-b", BACKEND, "--time", f"{seconds:g}s", "--dir", name, "--events", events.name, "--json"]
    clock = EventClock(events)
    deadline = time.monotonic() + seconds + GRACE_S
    with stdout.open("wb") as out, stderr.open("wb") as err:
        process = subprocess.Popen([program, "run", *arguments, *options], cwd=folder, stdout=out, stderr=err)
        try:
            while process.poll() is None:
                if time.monotonic() > deadline:
                    raise ProgramError(f"the {name} campaign ran {GRACE_S} s over its time")
                clock.read()
                time.sleep(POLL_S)
        finally:
            process.kill()
            process.wait()
    clock.read()
    try:
        report = json.loads(stdout.read_bytes())
    except ValueError:
        report = {}
    findings = [
        finding | {"reported_s": clock.reported_s.get(finding["id"], clock.seconds())}
        for finding in report.get("findings", [])
    ]
    log = stderr.read_text(errors="replace")
    return Campaign(process.returncode, findings, report.get("cases", 0), clock.seconds(), log)
