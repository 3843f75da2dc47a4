"""A user's file and an adapter package, and what the conformance suite tells their authors."""

import pytest

from tokfuzz.backends import registry
from tokfuzz.backends.client import Host
from tokfuzz.backends.conformance import check_conformance
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call, make_call

WRAPPER = """
from tokenizers import Tokenizer

class Mine:
    def __init__(self, path):
        self.inner = Tokenizer.from_file(path + "/tokenizer.json")

    def encode(self, text):
        return self.inner.encode(text, add_special_tokens=False).ids

    def decode(self, ids):
        return self.inner.decode(ids, skip_special_tokens=False)

def load(path):
    return Mine(path)
"""


def host_of(source, folder, tokenizer, name="mine.py"):
    (folder / name).write_text(source, encoding="utf-8")
    return Host(resolve_backend(str(folder / name)), tokenizer)


def failures(host, tokenizer):
    with host, Host(resolve_backend("tokenizers"), tokenizer) as reference:
        results = check_conformance(host, reference, tokenizer)
    return {result.name: result.detail for result in results if result.status == "failed"}


def test_a_faithful_file_conforms_whatever_its_name_and_line_ends(tmp_path, bert):
    saved_on_windows = "\ufeff" + WRAPPER.replace("\n", "\r\n")
    assert failures(host_of(saved_on_windows, tmp_path, bert, "tokenizers.py"), bert) == {}


def test_a_planted_wrong_call_fails_with_both_answers(tmp_path, bert):
    failed = failures(host_of(WRAPPER.replace(", add_special_tokens=False", ""), tmp_path, bert), bert)
    assert failed["encode"] == "'a' gives ids [101, 1037, 102], and tokenizers gives ids [1037]"
    assert "decode" not in failed


def test_threads_and_skipping_are_tested_only_if_offered(tmp_path, bert):
    with host_of(WRAPPER, tmp_path, bert) as plain:
        kept, skipped = plain.run(
            [Call("decode", [101]), make_call("decode", [101], skip_special_tokens=True)]
        )
    assert (kept, skipped.kind) == ("[CLS]", "unsupported")
    with host_of(WRAPPER + "Mine.thread_safe = True", tmp_path, bert) as safe:
        assert safe.operations - plain.operations == {"encode_threads"}
    assert safe.version != plain.version


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "mine.py has no function load"),
        ("def load(path): pass", "NoneType, which has no encode"),
        ("def load(:", "SyntaxError.*line 1"),
        ("import absent_module", "absent_module"),
    ],
)
def test_a_broken_file_gets_a_message(tmp_path, builtin, source, message):
    with pytest.raises(LoadError, match=message):
        host_of(source, tmp_path, builtin).ready()


def test_an_adapter_package_is_found_by_its_entry_point(tmp_path, monkeypatch, bert):
    (tmp_path / "mine_adapter.py").write_text(WRAPPER)
    info = tmp_path / "mine_adapter-1.5.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine-adapter\nVersion: 1.5\n")
    (info / "entry_points.txt").write_text("[tokfuzz.backends]\nmine = mine_adapter:load\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "mine" in registry.installed_backends(bert)
    host = Host(resolve_backend("mine"), bert)
    assert failures(host, bert) == {}
    assert host.version == "1.5"
