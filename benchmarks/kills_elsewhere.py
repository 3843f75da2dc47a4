"""The scenes of kills.py other than a Python campaign: audits, first-time builds, and hosts in other languages.

Each takes the number of kills, a `random.Random` and a folder, and counts its victims. The victim is any process
of the command, the command itself included.
"""

import ctypes
import json
import os
import subprocess
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil
from real_vocabularies import source_of

from live_campaign import LiveCampaign, query, running_under, until, until_gone
from running import COMMAND, planted
from tokfuzz.store.findings import FindingStore

RECORDS, CHANGED_EVERY = 60_000, 997
BUILT = (
    "tokie==0.1.4",
    "npm:js-tiktoken",
    "go:github.com/pkoukk/tiktoken-go",
    "maven:com.knuddels:jtokkit",
    "crate:riptoken",
)
FOREIGN = ("crate:riptoken", "maven:com.knuddels:jtokkit", "vllm:0.35.0")
_ROLES = {"multiprocess.spawn": "worker", "host/__main__.py": "host", "resource_tracker": "resource tracker"}
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """Orphaned processes become children of this process, so that any that are left can be counted."""
    assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def kill_any(command, pick):
    """Kills the command or a process under it, and returns its name. Each name is as likely as any other."""
    by_name = {}
    for process in running_under(command.pid):
        with suppress(psutil.Error):
            line = " ".join(process.cmdline())
            name = next((role for word, role in _ROLES.items() if word in line), process.name())
            by_name.setdefault(name, []).append(process)
    if command.poll() is not None:
        return None
    name = pick.choice(["tokfuzz", *sorted(by_name)])
    with suppress(psutil.NoSuchProcess):
        (command if name == "tokfuzz" else pick.choice(by_name[name])).kill()
    return name


def assert_sound(folder):
    """No process is left, and the databases are whole. Returns the stored findings."""
    until_gone(running_under(os.getpid()))
    return findings_in_whole_databases(folder)


def findings_in_whole_databases(folder):
    for file in ("crashes/findings.db", "corpus/corpus.db"):
        if (folder / file).exists() and not (folder / f"{file}-journal").exists():
            assert query(folder, "pragma integrity_check", file) == [("ok",)], f"{file} is damaged"
    with FindingStore(folder) as store:
        return store.findings()


def _run_and_kill(arguments, seconds, pick, root, env=()):
    """The name of the victim, or None if the command ended first; then its exit status, output and errors.

    The seconds count from when the command starts its first process. The kill then waits until one is running, since
    a first use spends most of its time between installers.
    """
    with (root / "out").open("w") as out, (root / "errors").open("w") as errors:
        command = subprocess.Popen(
            [*COMMAND, *map(str, arguments)], stdout=out, stderr=errors, env=os.environ | dict(env), cwd=root
        )

    def until_a_process_runs():
        until(lambda: command.poll() is not None or running_under(command.pid), "a process")

    until_a_process_runs()
    with suppress(subprocess.TimeoutExpired):
        command.wait(seconds)
    until_a_process_runs()
    victim = kill_any(command, pick)
    command.wait(900)
    out, errors = (root / "out").read_text(), (root / "errors").read_text()
    assert "Traceback" not in errors and "internal error" not in errors, f"{victim}: {errors}"
    return victim, command.returncode, out, errors


def audits(kills, pick, root):
    """Each record that the planted bug changes must be named as changed or as skipped, and no other may change."""
    changed, folder = set(range(CHANGED_EVERY, RECORDS + 1, CHANGED_EVERY)), root / "audit"
    texts = (f"Order {n} costs 5{chr(0xA0) if n in changed else ' '}euros." for n in range(1, RECORDS + 1))
    prompts = root / "prompts.jsonl"
    prompts.write_text("".join(json.dumps({"prompt": text}) + "\n" for text in texts))
    arguments = ("audit", "builtin", prompts, "-b", planted(root, "TwoBugs"), "--dir", folder, "--json")
    counts, reported, seconds = Counter(), set(), None
    while counts.total() < kills:
        began = time.monotonic()
        victim, status, out, errors = _run_and_kill(
            arguments, seconds and pick.uniform(0, seconds), pick, root
        )
        seconds = seconds or time.monotonic() - began
        counts.update([victim] if victim else [])
        if status >= 0:
            assert status == 1, f"{victim}: {errors}"
            audit = json.loads(out)
            named = {change["record"] for change in audit["backends"][0]["changes"]}
            assert named <= changed, f"{victim}: false changes {named - changed}"
            assert changed <= named | {each["record"] for each in audit["skipped"]}, (
                f"{victim}: changes are lost"
            )
            reported |= {finding["id"] for finding in audit["findings"]}
        stored = assert_sound(folder)
        assert reported <= {finding.id for finding in stored}, "a reported finding is lost"
        assert len(stored) <= 1, [finding.title for finding in stored]
    return counts


def builds(kills, pick, root):
    """Each backend's first use is killed again and again in one cache. The next use must then work."""
    counts = Counter()
    for turn, spec in enumerate(cycle(BUILT)):
        if counts.total() >= kills:
            break
        arguments = ("check", "builtin", "-b", spec, "--text", "Hello world")
        env, longest = {"TOKFUZZ_CACHE": str(root / f"cache-{turn}")}, 0.3
        for _ in range(min(kills - counts.total(), -(-kills // len(BUILT)))):
            victim, status, _, errors = _run_and_kill(arguments, pick.uniform(0, longest), pick, root, env)
            assert status != 1, f"the kill of {victim} passed for a difference: {errors}"
            assert_sound(root)
            counts.update([victim] if victim else [])
            longest += 0.3
            if status == 0:
                break
        _, status, _, errors = _run_and_kill(arguments, None, pick, root, env)
        assert status == 0, f"{spec} does not work after the kills: {errors}"
    return counts


def foreign_hosts(kills, pick, root):
    """A crate, a JVM and an owned server. None of them has a known crash, so a finding of one is false."""
    counts, reported, folder = Counter(), set(), Path(root, "foreign")
    arguments = (source_of("kimi"), *(f"--backend={spec}" for spec in FOREIGN), "--time", "20m")
    while counts.total() < kills:
        with LiveCampaign(folder, *arguments, "--max-size", "4k") as campaign:
            victim = None
            while counts.total() < kills and victim != "tokfuzz":
                campaign.until_more_cases()
                time.sleep(pick.uniform(0, 1))
                counts[victim := kill_any(campaign.process, pick)] += 1
                assert victim, campaign.output()
        reported |= {event["finding"]["id"] for event in campaign.events("found")}
        for sign in ("could not load", "set aside", "internal error", "Traceback"):
            assert sign not in campaign.output(), campaign.output()
        stored = assert_sound(folder)
        assert reported <= {finding.id for finding in stored}, "a reported finding is lost"
        assert not (false := [f.title for f in stored if f.kind in ("crash", "timeout")]), false
    return counts
