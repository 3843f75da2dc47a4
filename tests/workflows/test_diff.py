"""`tokfuzz diff` with its references running, and the difference that `run` cites for a finding."""

import json
import shutil

import pytest
import tokenizers

from edited_files import CONFIG, SINGLE_EDITS, add_token, edited, in_template, setting, swap_ids
from running import findings_of, tokfuzz, tokfuzz_json
from tokfuzz.compare.references import References
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import unpack
from tokfuzz.output.diff_view import diff_document
from tokfuzz.output.documents import finding_document
from tokfuzz.tokenizer.convert import write_converted
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.diff import diff_tokenizers, load_pair

LOWERCASE = setting("normalizer", to={"type": "Lowercase"})
PLANTED_DROPS_TILDES = """
import tokenizers

class load:
    def __init__(self, folder):
        self._inner = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")

    def encode(self, text):
        return self._inner.encode(text.replace("~", ""), add_special_tokens=False).ids
"""


@pytest.fixture(scope="module")
def converted(builtin, tmp_path_factory):
    return load_tokenizer(str(write_converted(builtin, tmp_path_factory.mktemp("converted")).parent))


def all_of(*edits):
    return lambda document: [edit(document) for edit in edits]


@pytest.mark.integration
def test_the_same_tokenizer_in_two_formats_exits_with_0(converted):
    status, document = tokfuzz_json("diff", "builtin", converted.ref.source)
    assert (status, document["same"], document["differences"]) == (0, True, [])
    assert document["calls_agreed"] > 2000


def test_a_difference_exits_with_1_and_is_safe_to_print(converted, tmp_path):
    edited(converted, tmp_path, setting("added_tokens", -1, "content", to="\x1b[2J\u202e[red]"))
    done = tokfuzz("diff", converted.ref.source, tmp_path)
    assert done.returncode == 1
    assert r'"\x1b[2J\u202e[red]"' in done.stdout
    assert all(character.isprintable() for character in done.stdout.replace("\n", ""))
    assert "They differ: 1 difference, 1 with an example." in done.stdout


def test_each_of_several_differences_gets_an_example_of_its_own(converted, tmp_path):
    other = edited(converted, tmp_path, all_of(LOWERCASE, swap_ids("7", "8")))
    examples = {
        one.difference.part: one.example.call.text for one in diff_tokenizers(converted, other).differences
    }
    assert examples == {"tokens": "7", "normalizer": "A"}


def test_a_file_that_its_reference_refuses_is_not_called_the_same(converted, tmp_path):
    other = edited(converted, tmp_path, lambda document: document["added_tokens"][0].pop("lstrip"))
    with pytest.raises(TokfuzzError, match="tokenizers cannot run B"):
        diff_tokenizers(converted, other)


def test_what_reading_misses_is_caught_by_running(converted, tmp_path, monkeypatch):
    monkeypatch.setattr("tokfuzz.tokenizer.diff.compare.compare_pipelines", lambda *_: None)
    (shown,) = diff_tokenizers(converted, edited(converted, tmp_path, LOWERCASE)).differences
    assert (shown.difference.part, shown.example.call.text) == ("behaviour", "A")


def test_the_pattern_goes_to_the_side_that_lacks_one(builtin, converted, tmp_path):
    shutil.copy(builtin.folder / "tiktoken.model", tmp_path)
    a, b = load_pair(str(tmp_path), converted.ref.source, "llama3")
    assert (a.ref.pattern, b.ref.pattern) == ("llama3", None)
    with pytest.raises(TokfuzzError, match="--pattern is for rank files"):
        load_pair(converted.ref.source, converted.ref.source, "llama3")


def test_the_pattern_leaves_a_side_alone_whose_code_holds_one(builtin, tmp_path):
    shutil.copy(builtin.folder / "tiktoken.model", tmp_path)
    a, b = load_pair("builtin", str(tmp_path), "gpt2")
    assert a.pattern == builtin.pattern != b.pattern


def test_a_missing_side_exits_with_2(tmp_path):
    done = tokfuzz("diff", "builtin", tmp_path / "missing.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "missing.json" in done.stderr


@pytest.mark.integration
def test_a_changed_template_is_shown_by_a_conversation(converted, tmp_path):
    other = edited(converted, tmp_path, in_template("assistant", "model"), CONFIG)
    (difference,) = diff_document(diff_tokenizers(converted, other))["differences"]
    assert difference["example"]["case"]["calls"][0]["op"] == "chat"
    assert difference["example"]["a"] != difference["example"]["b"]


@pytest.mark.integration
def test_a_template_for_tools_is_shown_by_a_conversation_with_tools(converted, tmp_path):
    named = [{"name": "default", "template": converted.chat_template}, {"name": "tool_use", "template": "x"}]
    edited(converted, tmp_path, LOWERCASE)
    config = json.loads((tmp_path / CONFIG).read_bytes()) | {"chat_template": named}
    (tmp_path / CONFIG).write_text(json.dumps(config))
    _, (difference, example, _) = diff_tokenizers(converted, load_tokenizer(str(tmp_path))).differences
    assert difference.summary == "only B has the template tool_use"
    assert example.call.option("tools") is not None


@pytest.mark.integration
def test_kimis_rank_file_and_its_conversion_are_the_same(kimi, tmp_path):
    write_converted(kimi, tmp_path)
    status, document = tokfuzz_json("diff", kimi.ref.source, tmp_path)
    assert (status, document["differences"]) == (0, [])
    assert any("chat format" in note for note in document["not_compared"])


@pytest.mark.integration
@pytest.mark.parametrize("name", SINGLE_EDITS)
def test_a_single_edit_is_named_and_shown(name, request, tmp_path):
    vocabulary, edit, part, _ = SINGLE_EDITS[name]
    a = request.getfixturevalue(vocabulary)
    ((difference, example, no_example),) = diff_tokenizers(a, edited(a, tmp_path, edit)).differences
    assert (difference.part, no_example) == (part, "")
    assert example.outcomes[0] != example.outcomes[1]
    if example.call.op == "encode":
        for folder, outcome in zip((a.folder, tmp_path), example.outcomes, strict=True):
            plain = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
            adds = example.call.option("add_special_tokens")
            assert plain.encode(example.call.text, add_special_tokens=adds).ids == unpack(outcome)


@pytest.mark.integration
def test_run_cites_the_difference_that_explains_each_finding(converted, tmp_path):
    def add(document):
        add_token("<tool_call>")(document)
        document["added_tokens"][-1]["id"] = converted.size

    files = edited(converted, tmp_path / "files", all_of(add, swap_ids("7", "8"))).ref.source
    found = findings_of(
        tmp_path / "out", f"tokenizers,files={files}", wanted=3, tokenizer=converted.ref.source
    )
    for finding in found:
        cited = finding.explanation.files
        assert cited[0].startswith(("added tokens: only B has 1", "tokens: 2 tokens have another id"))
        if finding.case[-1].op == "encode":
            assert cited[0].startswith("added") == ("<tool_call>" in finding.case[-1].text)
        assert cited[-1].startswith("Undoing this one difference gives the expected result.")
        assert cited[0] in (tmp_path / "out" / "crashes" / finding.id / "finding.txt").read_text()
        assert json.loads(json.dumps(finding_document(finding)))["explanation"]["files"] == list(cited)
    assert len(found) >= 2


@pytest.mark.integration
def test_run_does_not_blame_the_files_for_a_bug_of_the_library(converted, tmp_path):
    backend = tmp_path / "planted_bug.py"
    backend.write_text(PLANTED_DROPS_TILDES)
    files = edited(converted, tmp_path / "files", setting("model", "fuse_unk", to=True)).ref.source
    finding, *_ = findings_of(tmp_path / "out", f"{backend},files={files}", tokenizer=converted.ref.source)
    assert "~" in finding.case[-1].text
    assert finding.explanation.files == (
        "The files differ, but the reference gives the expected result on both.",
    )


def test_references_that_answer_nothing_do_not_confirm_that_two_are_the_same(builtin, monkeypatch):
    monkeypatch.setattr(References, "run", lambda _, calls: [Failure("crash", "planted")] * len(calls))
    with pytest.raises(TokfuzzError, match="answered no call alike"):
        diff_tokenizers(builtin, builtin)
