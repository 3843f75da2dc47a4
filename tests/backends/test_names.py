"""The option `name=`, which gives a backend an identity that outlives its spelling."""

import shutil
import sys

import pytest

from running import planted, tokfuzz, tokfuzz_json
from stored_case import store_case
from tokfuzz.backends import registry
from tokfuzz.compare.lineup import main_operation
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.store.findings import FindingStore
from tokfuzz.store.pins import change_pins
from tokfuzz.workflows.replay import Consent, fails, replay_stored

# A planted bug: the program drops every "q".
PROGRAM = """\
import json, sys
import tokenizers
for line in sys.stdin:
    request = json.loads(line)
    if "protocol" in request:
        inner = tokenizers.Tokenizer.from_file(request["tokenizer"]["json_file"])
        answer = {"protocol": 1, "version": "1", "operations": ["encode"]}
    else:
        text = request["text"].replace("q", "").encode(errors="replace").decode()
        answer = {"ids": inner.encode(text, add_special_tokens=False).ids}
    print(json.dumps(answer), flush=True)
"""


@pytest.mark.parametrize(
    "spec", ["tiktoken", "minijinja", f"cmd:{sys.executable} -V", "vllm:http://127.0.0.1:8000", __file__]
)
def test_a_name_changes_the_identity_and_nothing_else(spec):
    plain, named = registry.resolve_backend(spec), registry.resolve_backend(f"{spec},name=jinja2")
    assert named.library == registry.library_of(named.spec) == "jinja2"
    assert named.implementation == registry.implementation_of(named.spec) == plain.library
    assert (named.adapter, named.options) == (plain.adapter, plain.options)
    assert main_operation(named) == main_operation(plain)
    assert registry.needs_naming(named.spec) == registry.needs_naming(spec)


@pytest.mark.parametrize("name", ["a b", "../up", "-x", "x" * 65])
def test_a_name_is_one_plain_word(name):
    with pytest.raises(TokfuzzError, match="cannot name a backend"):
        registry.resolve_backend(f"tiktoken,name={name}")


def test_a_stored_file_does_not_run_because_a_library_has_its_name(tmp_path, builtin):
    store_case(tmp_path, builtin, planted(tmp_path, "Raises") + ",name=tiktoken", Call("encode", "\0"))
    with FindingStore(tmp_path, write=True) as store:
        (result,) = replay_stored(store, (), Consent())
    assert result.result == "not tested" and "--trust-stored" in result.detail


def test_replay_applies_a_pin_only_under_its_name(tmp_path, builtin):
    old = planted(tmp_path, "Raises")
    finding = store_case(tmp_path, builtin, f"{old},name=mine", Call("encode", "\0"))
    change_pins(tmp_path / "tokfuzz.pins", [finding])
    moved = shutil.move(old, tmp_path / "moved.py")
    with FindingStore(tmp_path, write=True) as store:
        (named,) = replay_stored(store, (), Consent([f"{moved},name=mine"]))
        (unnamed,) = replay_stored(store, (), Consent([str(moved)]))
    assert (named.result, named.finding.status, fails(named)) == ("reproduced", "pinned", False)
    assert (unnamed.result, unnamed.finding.status, fails(unnamed)) == ("reproduced", "new", True)


@pytest.mark.integration
def test_run_and_replay_agree_on_a_pinned_program_that_has_moved(tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "program.py").write_text(PROGRAM)
    old, new = (f"cmd:{sys.executable} {folder}/program.py" for folder in ("old", "new"))
    short = ["--workers", 1, "--seed", 1]
    first = ["--time", "60s", "--stop-on-finding"]
    _, report = tokfuzz_json("run", "-b", f"{old},name=mine", *short, *first, cwd=tmp_path)
    assert tokfuzz("pin", report["findings"][0]["id"], cwd=tmp_path).returncode == 0
    shutil.rmtree(tmp_path / "old")
    for spec, status in ((f"{new},name=mine", 0), (new, 1)):
        assert tokfuzz("replay", "-b", spec, cwd=tmp_path).returncode == status
        done = tokfuzz("run", "-b", spec, *short, *(first if status else ["--time", "1s"]), cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
