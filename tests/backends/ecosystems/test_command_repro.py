"""The repro of a `cmd:` backend, against a program with planted bugs."""

import shlex
import subprocess
import sys

import pytest

from running import tokfuzz
from stored_case import store_case
from tokfuzz.model.case import Call

# The argument names the planted bug. Any other argument gives a faithful program.
PLANTED = """
import json, os, sys, time, tokenizers
bug, inner = sys.argv[1], tokenizers.Tokenizer.from_file(json.loads(input())["tokenizer"]["json_file"])
print(json.dumps({"protocol": 1, "operations": ["encode", "decode"]}), flush=True)
for call in map(json.loads, sys.stdin):
    if call["op"] == "decode":
        print(json.dumps({"text": inner.decode(call["ids"], call["skip_special_tokens"])}), flush=True)
        continue
    assert call.keys() == {"op", "text"}
    text, shown = call["text"], bug if "\\r" in call["text"] else ""
    if shown == "aborts":
        os.abort()
    if shown == "hangs":
        time.sleep(600)
    if shown == "chatters":
        print("a log line")
    ids = inner.encode(text.replace("\\r", "") if shown == "drops" else text, add_special_tokens=False).ids
    print(json.dumps({"error": "planted"} if shown == "raises" else {"ids": ids}), flush=True)
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "my program.py").write_text(PLANTED)
    return shlex.join([sys.executable, str(tmp_path / "my program.py")])


@pytest.mark.integration
@pytest.mark.parametrize(
    ("bug", "check", "said"),
    [
        ("drops", "reference", "actual:   ["),
        ("aborts", "reference", "crashed, with exit code -6"),
        pytest.param("drops", "roundtrip", "actual:   'a", marks=pytest.mark.heavy),
        pytest.param("raises", "reference", "raised planted", marks=pytest.mark.heavy),
        pytest.param("chatters", "reference", "broke the protocol", marks=pytest.mark.heavy),
        pytest.param("hangs", "reference", "gave no answer", marks=pytest.mark.heavy),
    ],
)
def test_the_script_takes_the_command_and_shows_the_bug(tmp_path, builtin, program, bug, check, said):
    spec = f"cmd:{program} {bug}"
    finding = store_case(tmp_path, builtin, spec, Call("encode", "a\r'\"{0} é"), check=check)
    done = tokfuzz("repro", finding.id, "--dir", tmp_path, "--out", tmp_path / "out", "-b", spec)
    assert done.returncode == 0, done.stderr
    for path in (tmp_path / "out").iterdir():
        assert not any(word in path.read_text() for word in (str(tmp_path), "my program", sys.executable))

    def run(command):
        script = [sys.executable, tmp_path / "out" / "repro.py", command]
        return subprocess.run(script, capture_output=True, text=True)

    broken = run(f"{program} {bug}")
    assert broken.returncode == 1 and said in broken.stdout, broken
    assert run(f"{program} mended").returncode == 0
    assert run(program).returncode == 2  # without its argument, the program dies while loading
