"""Copies of a tokenizer and tokens that are added at run time, from the search to the repro."""

import subprocess
import sys
import threading

import pytest

from running import planted, tokfuzz
from tokfuzz import Settings, run_campaign
from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.engines.engine import Context
from tokfuzz.engines.hypothesis.engine import HypothesisEngine
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Found
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.case_json import case_from_json
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.results import unpack
from tokfuzz_strategies.vocabulary import Vocabulary


def token(content, *flags):
    return {"content": content} | dict.fromkeys(flags, True)


@pytest.fixture(scope="module")
def json_folder(builtin, tmp_path_factory):
    """The built-in vocabulary as a tokenizer.json."""
    folder = tmp_path_factory.mktemp("json")
    (folder / "tokenizer.json").write_bytes((builtin.folder / builtin.json_file).read_bytes())
    return str(folder)


@pytest.mark.parametrize("spec", ["tokenizers", "fastokens"])
def test_added_tokens_do_not_reach_other_calls(spec, builtin):
    plain = Call("encode", "zqx qzx")
    adding = [make_call("encode_added", plain.text, added_tokens=[token(text)]) for text in ("zqx", "qzx")]
    with Host(resolve_backend(spec), builtin) as host:
        before, first, second, after = map(unpack, host.run([plain, *adding, plain]))
    assert before == after and builtin.size not in after
    assert (
        first[0] == second[-1] == builtin.size
        and first.count(builtin.size) == second.count(builtin.size) == 1
    )


def test_tokens_are_added_only_where_that_was_asked_for():
    def families(**more):
        return HypothesisEngine(Context(Vocabulary(), frozenset(OPERATIONS), 1, [], **more)).families()

    assert families(adds_tokens=True).keys() - families().keys() == {"added_tokens"}


@pytest.mark.parametrize(
    ("vocabulary", "added", "is_misread"),
    [
        ("builtin", token("zéx"), True),
        ("builtin", token("z中x", "normalized"), False),
        ("builtin", token("é"), False),  # The vocabulary spells a byte so, and the token gets that id.
        ("bert", token("ZÉx", "normalized"), False),
        ("t5", token("▁z▁x"), False),
    ],
)
def test_an_added_token_must_decode_to_itself_unless_that_changes_by_design(
    request, vocabulary, added, is_misread
):
    lineup = make_lineup(request.getfixturevalue(vocabulary), ["tokenizers"], "tokenizers")
    with Bench(lineup) as bench:
        call = make_call("decode_added", added["content"], added_tokens=[added])
        verdict = Judge(bench, "tokenizers", "roundtrip").verdict((call,))
        is_mended = not bench.host("tokenizers").version.startswith("0.")
    assert verdict.result == ("diverged" if is_misread and not is_mended else "agreed")


@pytest.mark.integration
@pytest.mark.parametrize(
    ("bug", "family", "flags", "words"),
    [
        ("PickleForgetsSpecial", "copies", None, "copied_by=pickle"),
        ("IgnoresLstrip", "added_tokens", ["lstrip"], "an added token (lstrip)"),
        ("CopyForgetsRstrip", "copies", ["rstrip"], "an added token (rstrip)"),
    ],
)
def test_a_planted_bug_is_shrunk_and_its_repro_fails_until_it_is_mended(
    tmp_path, json_folder, bug, family, flags, words
):
    backend = planted(tmp_path, bug, "planted_life_cycle.py")
    settings = {"tokenizer": json_folder, "families": [family], "mutate_tokenizer": True}
    # The reference has bugs of its own here, which must not end the search.
    stop, found = threading.Event(), []

    def listen(event):
        if isinstance(event, Found) and event.finding.backend == backend:
            found.append(event.finding)
            stop.set()

    run_campaign(
        Settings(backends=[backend], dir=tmp_path, seed=2, time=120, workers=1, **settings), listen, stop
    )
    finding = found[0]
    assert words in finding.title
    (call,) = finding.case
    if flags:
        assert call.option("added_tokens") == [token("a", *flags)] and len(call.text) == 2
        assert finding.reach.level == "exotic"

    done = tokfuzz("repro", finding.id, "--dir", tmp_path, "--out", tmp_path / "out", "-b", backend)
    assert done.returncode == 0, done.stderr
    script = [sys.executable, tmp_path / "out" / "repro.py"]
    mended = planted(tmp_path, "Faithful", "planted_life_cycle.py")
    assert [subprocess.run([*script, one], capture_output=True).returncode for one in (backend, mended)] == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("added", "problem"),
    [({}, "content"), ({"content": ""}, "at least one character"), (token("a", "strip"), "not a flag")],
)
def test_a_stored_token_is_checked(added, problem):
    with pytest.raises(TokfuzzError, match=problem):
        case_from_json({"calls": [{"op": "encode_added", "text": "a", "added_tokens": [added]}]})
