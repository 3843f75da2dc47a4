"""Runs the installed program as a user would, and writes backends with planted bugs."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

from tokfuzz import Settings, run_campaign
from tokfuzz.events import Found, Notice

COMMAND = [sys.executable, "-m", "tokfuzz"]


def tokfuzz(*args, cwd=None, env=None, timeout=300):
    return subprocess.run(
        [*COMMAND, *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def tokfuzz_json(*args, **options):
    """Run a command with `--json`, and return its exit status and its parsed output."""
    done = tokfuzz(*args, "--json", **options)
    assert done.returncode in (0, 1), done.stderr
    assert "internal error" not in done.stderr
    return done.returncode, json.loads(done.stdout)


def planted(folder, name, module="planted.py"):
    """The path of a backend file that loads the class `name` of a module of planted bugs."""
    path = Path(folder) / f"planted_{name.lower()}.py"
    source = Path(__file__).with_name(module).read_text(encoding="utf-8")
    path.write_text(f"{source}\n\nload = {name}\n", encoding="utf-8")
    return str(path)


def findings_of(folder, backend, wanted=1, **settings):
    """Run a seeded campaign until it has `wanted` findings, or for a minute, and return them.

    Findings against the reference are left out: tiktoken really does give up on a million spaces.
    """
    stop, found = threading.Event(), []

    def listen(event):
        assert not (isinstance(event, Notice) and "internal error" in event.message), event.message
        if isinstance(event, Found) and event.finding.check != "survives":
            found.append(event.finding)
            if len(found) >= wanted:
                stop.set()

    settings = {"seed": 1, "time": 60, "workers": 1} | settings
    run_campaign(Settings(backends=[backend], dir=folder, **settings), listen, stop)
    return found
