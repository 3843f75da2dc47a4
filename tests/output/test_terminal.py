"""After a deliberate change to the output, TOKFUZZ_UPDATE_SNAPSHOTS=1 rewrites the snapshots."""

import io
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from made_up import FINDING, RAW, REPORT, SPELLED, fill, hostile_findings
from running import tokfuzz
from tokfuzz.events import Finished
from tokfuzz.output.terminal import TerminalView, make_console, print_finding, print_list

VIEWS = {
    "finding": lambda console: print_finding(console, FINDING, full=True),
    "finding_without_text": lambda console: print_finding(console, FINDING, full=True, show_text=False),
    "summary": lambda console: TerminalView(console)(Finished(REPORT)),
}


def printed(monkeypatch, show, *, terminal=False):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stdout", stream := io.StringIO())
    console = make_console()
    assert console.is_terminal == terminal
    console.width = 200
    show(console)
    return stream.getvalue()


@pytest.mark.parametrize("name", VIEWS)
def test_snapshot(monkeypatch, name):
    text = re.sub(r" +\n", "\n", printed(monkeypatch, VIEWS[name]))
    snapshot = Path(__file__).with_name("snapshots") / f"{name}.txt"
    if os.environ.get("TOKFUZZ_UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8")


@pytest.mark.parametrize("finding", hostile_findings(), ids=lambda finding: finding.id)
def test_a_terminal_gets_no_escape_but_colours(monkeypatch, finding):
    def show(console):
        print_finding(console, finding, full=True)
        print_list(console, [finding])

    text = re.sub("\x1b\\[[0-9;]*m", "", printed(monkeypatch, show, terminal=True))
    assert RAW.isdisjoint(text)
    assert SPELLED in text


@pytest.mark.parametrize("command", [["list"], ["show", "bad001"]], ids=" ".join)
def test_stored_text_stays_text(tmp_path, command):
    done = tokfuzz(*command, "--dir", fill(tmp_path, hostile_findings()))
    assert done.returncode == 0, done.stderr
    assert RAW.isdisjoint(done.stdout)
    assert f"{SPELLED} \\ud800" in done.stdout


@pytest.mark.parametrize("named_in_title", ["tokenizers", "tokenizers,files=./mine"])
def test_the_list_gives_a_backends_options_once(monkeypatch, named_in_title):
    spec = "tokenizers,files=./mine"
    finding = replace(FINDING, backend=spec, library="tokenizers", title=f"{named_in_title}: ids differ")
    assert f"  {spec}: ids differ" in printed(monkeypatch, lambda console: print_list(console, [finding]))
