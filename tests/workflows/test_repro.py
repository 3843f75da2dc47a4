import json
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers

from running import planted, tokfuzz
from stored_case import store_case
from tokfuzz.backends.process import served
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Explanation, Mutation
from tokfuzz.tokenizer.load import load_tokenizer

HOSTILE = "`x` ``` </script> \"'\\ \x1b[31m $(id) ${t} {0} \x00 \u202e @all\r\nimport os"


def encode(text):
    return Call("encode", text)


def status_of(*command):
    return subprocess.run([sys.executable, *map(str, command)], capture_output=True).returncode


@pytest.mark.parametrize(
    ("bug", "case", "check"),
    [
        ("StaleCache", [encode("a" * 200 + "b"), encode("a" * 200 + "c")], "cold"),
        ("Aborts", [encode("\t" * 20)], "reference"),
        ("Raises", [encode("\x00")], "survives"),
        ("BatchPads", [Call("encode_batch", ["a", "a b c"])], "itself"),
        ("DropsCarriageReturn", [encode("\r\n")], "roundtrip"),
        pytest.param("Hangs", [encode("\u2028")], "reference", marks=pytest.mark.heavy),
        pytest.param("Hoards", [encode("\x0b")], "reference", marks=pytest.mark.heavy),
        pytest.param("Quadratic", [encode("a" * 40_000)], "growth", marks=pytest.mark.heavy),
        pytest.param(
            "SharedBuffer", [Call("encode_threads", list("abcdefgh"))], "itself", marks=pytest.mark.heavy
        ),
    ],
)
def test_a_script_fails_on_a_planted_bug_and_passes_without_it(
    tmp_path, builtin, script_here, bug, case, check
):
    script_here(store_case(tmp_path, builtin, planted(tmp_path, bug), *case, check=check))
    fixed = Path(planted(tmp_path, "Faithful"))
    fixed.write_text(
        fixed.read_text() + "load.encode_batch = lambda self, texts: list(map(self.ids, texts))\n"
    )
    assert status_of(tmp_path / "repro.py", fixed) == 0
    assert status_of(tmp_path / "repro.py", tmp_path / "missing.py") == 2


FAILS_SO = """
class load(Faithful):
    def count_tokens(self, text):
        if BUG == "raises":
            raise ValueError("planted")
        return len(self.ids(text))
    def decode(self, ids, skip_special_tokens=False):
        if BUG == "aborts":
            os.abort()
        raise KeyError("an unknown id")
"""


@pytest.mark.parametrize(
    ("bug", "call", "check"),
    [("raises", Call("count_tokens", "a b"), "itself"), ("aborts", Call("decode", [999_999]), "survives")],
)
def test_a_script_passes_on_any_right_fix(tmp_path, builtin, script_here, bug, call, check):
    backend = Path(planted(tmp_path, "Faithful"))
    source = backend.read_text() + FAILS_SO
    backend.write_text(f"{source}BUG = {bug!r}")
    script_here(store_case(tmp_path, builtin, str(backend), call, check=check))
    backend.write_text(f"{source}BUG = None")
    assert status_of(tmp_path / "repro.py", backend) == 0


def test_a_private_finding_with_hostile_text_needs_consent_and_leaks_no_path(tmp_path, builtin):
    backend = planted(tmp_path, "DropsCarriageReturn")
    about = Explanation(boundary=HOSTILE, votes=f"{backend} is alone")
    finding = store_case(
        tmp_path,
        builtin,
        backend,
        encode(HOSTILE),
        title=f"{backend}: {HOSTILE}",
        explanation=about,
        private=True,
    )
    command = ("repro", finding.id, "--dir", tmp_path, "--out", tmp_path / "out")
    refused = tokfuzz(*command)
    assert refused.returncode == 2 and "--trust-stored" in refused.stderr
    assert not (tmp_path / "out").exists()

    done = tokfuzz(*command, "-b", backend)
    assert done.returncode == 0, done.stderr
    assert "your own prompts" in done.stderr
    files = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert files.keys() == {"repro.py", "report.md", "fixture.json"}
    for text in files.values():
        assert str(tmp_path) not in text
        assert text.replace("\n", "").isprintable()
    assert json.loads(files["fixture.json"])["finding"]["case"]["calls"][0]["text"] == HOSTILE

    Path(backend).write_text(Path(planted(tmp_path, "Faithful")).read_text())
    gone = tokfuzz(*command, "-b", backend)
    assert gone.returncode == 2 and "does not reproduce" in gone.stderr


@pytest.mark.integration
def test_a_variant_of_a_rank_file_is_made_again_from_the_users_files(tmp_path, kimi, script_here):
    mutation = Mutation("missing_byte", {"byte": 0}, "no token for byte 0x00")
    finding = store_case(tmp_path, kimi, planted(tmp_path, "TwoBugs"), encode("\0\xa0b"), mutation=mutation)
    script = script_here(finding)
    assert list(script.arguments) == ["BACKEND", "TOKENIZER"]


@pytest.mark.integration
def test_riptoken_on_kimi_needs_one_merge(tmp_path, kimi, repro):
    files = repro(store_case(tmp_path, kimi, "riptoken", encode("a" * 500)))
    assert len(files["repro.py"]) < 4000
    assert '# dependencies = ["riptoken==0.2.4", "tiktoken==0.14.0"]' in files["repro.py"]
    assert "tokfuzz" not in files["repro.py"]
    assert len(json.loads(files["fixture.json"])["shrunk"]["tokenizer"]["tokens"]) < 5


@pytest.mark.integration
def test_two_calls_pass_on_the_fixed_release(tmp_path, llama3, repro):
    case = encode("a" * 4094 + "  x"), encode("a" * 4094 + "  ")
    repro(store_case(tmp_path, llama3, "fastokens==0.3.2", *case, reference="tokenizers==0.23.3"))
    assert status_of(tmp_path / "out" / "repro.py") == 0


@pytest.mark.integration
def test_an_npm_finding_gets_a_node_script(tmp_path, bert, repro):
    files = repro(store_case(tmp_path, bert, "npm:@huggingface/tokenizers@0.2.0", encode("a\u03a3")))
    assert "assert.deepStrictEqual" in files["repro.cjs"]


@pytest.mark.heavy
def test_a_crate_finding_gets_a_rust_test(tmp_path, kimi, repro):
    files = repro(store_case(tmp_path, kimi, "crate:riptoken@0.3.0", encode("a" * 500)))
    assert "assert_eq!(actual, expected)" in files["repro.rs"]


@pytest.mark.heavy
def test_a_chat_finding_in_a_crate_is_held_to_recorded_ids(tmp_path, kimi, repro):
    chat = Call("chat", [{"role": "user", "content": '<|open|>"#'}])
    files = repro(store_case(tmp_path, kimi, "crate:llm-tokenizer@1.6.0", chat))
    assert "# Recorded from" in files["repro.py"]


@pytest.mark.heavy
def test_an_abort_in_a_library(tmp_path, t5, repro):
    assert "in_child(" in repro(store_case(tmp_path, t5, "kitoken==0.11.1", encode("\U0002fa2f")))["repro.py"]


@pytest.mark.integration
def test_a_chat_finding_between_template_engines(tmp_path, builtin, repro):
    model = tmp_path / "model"
    model.mkdir()
    (model / "tokenizer.json").write_bytes((builtin.folder / builtin.json_file).read_bytes())
    templates = {"default": "a", "tool_use": "{{ messages[0].content | trim }}"}
    (model / "tokenizer_config.json").write_text(json.dumps({"chat_template": templates}))
    chat = Call("chat", [{"role": "user", "content": "a\x1c"}], {"tools": []})
    files = repro(store_case(tmp_path, load_tokenizer(str(model)), "minijinja", chat))
    assert "# Recorded from jinja2" in files["repro.py"]


@pytest.mark.heavy
def test_a_server_finding_gets_a_curl_command(tmp_path, kimi, repro, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_API_KEY", "made-up-key")
    call = Call("encode", HOSTILE + " " * 25001)
    with served(resolve_backend("smg:1.9.0"), kimi) as url:
        files = repro(store_case(tmp_path, kimi, f"smg:{url}", call), "-b", f"smg:{url}")
    assert not any(secret in text for text in files.values() for secret in (url, "made-up-key"))
    with served(resolve_backend("smg:1.13.0"), kimi) as url:
        assert status_of(tmp_path / "out" / "repro.py", url) == 0


# Besides obeying both blocks, it has a planted bug that shows on short text.
OBEYS_BLOCKS = """\
import tokenizers
class load:
    def __init__(self, path):
        self.inner = tokenizers.Tokenizer.from_file(f"{path}/tokenizer.json")
    def encode(self, text):
        return self.inner.encode(text.replace("q", ""), add_special_tokens=False).ids
"""


@pytest.mark.integration
def test_a_script_on_files_with_blocks_loads_them_as_tokfuzz_did(tmp_path, bert, script_here):
    padded = tokenizers.Tokenizer.from_file(str(bert.folder / "tokenizer.json"))
    padded.enable_padding(length=16)
    padded.enable_truncation(32)
    (tmp_path / "model").mkdir()
    padded.save(str(tmp_path / "model" / "tokenizer.json"))
    (tmp_path / "mine.py").write_text(OBEYS_BLOCKS)
    model, spec = load_tokenizer(str(tmp_path / "model")), str(tmp_path / "mine.py")
    for text, mutation in (("a q", None), ("a " * 40, None), ("a", model.own_padding)):
        script = script_here(store_case(tmp_path, model, spec, Call("encode", text), mutation=mutation))
        assert "no_truncation()" in script.source
