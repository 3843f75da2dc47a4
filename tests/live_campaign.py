"""A `tokfuzz run` in the background, to be watched and interrupted."""

import json
import os
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import psutil

from running import COMMAND

PATIENCE_SECONDS = 120


def until(condition, what, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.03)
    return value


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def until_gone(processes):
    until(lambda: not any(map(is_running, processes)), f"the end of {processes}", 20)


def running_under(pid, word=""):
    """The descendants of a process that have `word` in their command."""
    found = []
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                if is_running(process) and word in " ".join(process.cmdline()):
                    found.append(process)
    return found


def hosts_under(pid):
    return running_under(pid, "host/__main__.py")


def workers_under(pid):
    """A worker's child has the worker's command too, for the moment between its fork and its exec."""
    found = running_under(pid, "multiprocess.spawn")
    children = {child for process in found for child in running_under(process.pid)}
    return [process for process in found if process not in children]


def query(folder, sql, file="crashes/findings.db"):
    """Opens the database read-only, so that recovering it after a kill is left to the campaign under test."""
    with closing(sqlite3.connect(f"{(Path(folder) / file).as_uri()}?mode=ro", uri=True, timeout=30)) as db:
        return db.execute(sql).fetchall()


class LiveCampaign:
    """The campaign runs in a process group of its own, like a command in a terminal, so a test can send it Ctrl-C."""

    def __init__(self, folder, *arguments, env=None, cwd=None):
        notes = Path(folder).with_name(f"campaign-{uuid.uuid4().hex[:8]}")
        self.temporary = notes / "tmp"
        self.temporary.mkdir(parents=True)
        self._file, self._output = notes / "events.jsonl", notes / "output"
        self._events, self._read = [], 0
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*COMMAND, "run", *map(str, arguments), "--dir", folder, "--events", self._file],
                env=os.environ | {"TMPDIR": str(self.temporary)} | (env or {}),
                cwd=cwd,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def output(self):
        return self._output.read_text(encoding="utf-8")

    def events(self, kind):
        if self._file.exists():
            with self._file.open("rb") as file:
                file.seek(self._read)
                for line in file.read().split(b"\n")[:-1]:
                    self._read += len(line) + 1
                    self._events.append(json.loads(line))
        return [event for event in self._events if event["event"] == kind]

    def notices(self, text=""):
        return [event["message"] for event in self.events("notice") if text in event["message"]]

    def until(self, condition, what, seconds=PATIENCE_SECONDS):
        def met():
            is_over = self.process.poll() is not None
            value = condition()
            assert value or not is_over, f"it ended before {what}:\n{self.output()}"
            return value

        return until(met, what, seconds)

    def until_event(self, kind):
        return self.until(lambda: self.events(kind), f"a {kind} event")[-1]

    def until_more_cases(self):
        def cases():
            return max((event["cases"] for event in self.events("progressed")), default=0)

        before = cases()
        self.until(lambda: cases() > before, "more cases")

    def finish(self):
        """Wait for the campaign to end, and return its exit status."""
        status = self.process.wait(PATIENCE_SECONDS)
        assert "Traceback" not in self.output() and "internal error" not in self.output(), self.output()
        return status
