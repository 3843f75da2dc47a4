"""The JSON-lines protocol, against a program with planted faults."""

import shlex
import sys

import pytest

from foreign_hosts import ask, host
from tokfuzz.errors import LoadError
from tokfuzz.model.case import make_call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import pack

PLANTED = """
import json, os, sys
json.loads(input())
print(json.dumps({"protocol": int(sys.argv[1]), "version": "7", "operations": ["encode"]}), flush=True)
for line in sys.stdin:
    text = json.loads(line)["text"]
    if text == "abort":
        print("last words", file=sys.stderr, flush=True)
        os.abort()
    if text == "chatter":
        print("a log line")
    failed = text in ("error", "crash", "unsupported")
    print(json.dumps({text: "planted"} if failed else {"ids": list(text.encode())}), flush=True)
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "planted").write_text(PLANTED)
    return f"cmd:{shlex.join([sys.executable, str(tmp_path / 'planted')])}"


def test_replies_become_outcomes(command, builtin):
    with host(f"{command} 1", builtin) as running:
        assert running.version == "7"
        assert ask(running, "encode", "é\n") == pack([195, 169, 10])
        for kind in ("error", "crash", "unsupported"):
            assert ask(running, "encode", kind).kind == kind
        assert ask(running, "encode", "\ud800").kind == "unsupported"
        assert ask(running, "encode", "a", add_special_tokens=True).kind == "unsupported"
        assert ask(running, "decode", [1]).kind == "unsupported"
        assert ask(running, "encode", "a") == pack([97])


def test_a_death_is_a_crash_and_the_program_restarts(command, builtin):
    with host(f"{command} 1", builtin) as running:
        outcomes = running.run([make_call("encode", text) for text in ("a", "abort", "b")])
    assert outcomes == [pack([97]), Failure("crash", "SIGABRT: last words"), pack([98])]


def test_a_stray_line_is_a_crash_and_the_program_restarts(command, builtin):
    with host(f"{command} 1", builtin) as running:
        stray, after = (ask(running, "encode", text) for text in ("chatter", "a"))
    assert (stray.kind, after) == ("crash", pack([97]))
    assert "broke the protocol" in stray.message


def test_another_protocol_is_refused(command, builtin):
    with pytest.raises(LoadError, match="protocol 1, not 2"):
        host(f"{command} 2", builtin).ready()
