import subprocess
import sys

import pytest

from live_campaign import running_under, until, until_gone
from tokfuzz.backends.ecosystems.toolchain import run_tool
from tokfuzz.errors import TokfuzzError


def test_a_tool_and_its_children_end_when_tokfuzz_is_killed():
    script = "from tokfuzz.backends.tether import run_tethered; run_tethered(['sh', '-c', 'sleep 0.3; sleep 99; :'])"
    with subprocess.Popen([sys.executable, "-c", script]) as owner:
        until(
            lambda: set(running_under(owner.pid, "sleep 99")) - set(running_under(owner.pid, "sleep 0.3")),
            "the tool's child",
        )
        processes = running_under(owner.pid)
        owner.kill()
    assert len(processes) == 3
    until_gone(processes)


def test_a_tool_that_was_killed_is_named_as_the_cause():
    with pytest.raises(TokfuzzError, match="sh was killed"):
        run_tool(["sh", "-c", "kill -9 $$"])


def test_a_tool_gets_its_input_and_gives_its_output_and_status():
    done = run_tool(["sh", "-c", "cat; echo no >&2; exit 3"], stdin="yes")
    assert (done.returncode, done.stdout, done.stderr) == (3, "yes", "no\n")
