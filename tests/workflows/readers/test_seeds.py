"""Reading seeds from files as people save them."""

import codecs
import json
import subprocess

import pytest

from running import COMMAND, tokfuzz
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, make_call
from tokfuzz.store.corpus import Corpus
from tokfuzz.workflows.readers.seeds import read_seeds

HI = [{"role": "user", "content": "Hi"}]
RECORDS = [
    {"prompt": "a\r\nb"},
    {"text": "line\u2028separator", "id": 7},
    "bare",
    {"messages": HI, "add_generation_prompt": False, "model": "m"},
    {"body": {"prompt": ["one", "two"]}},
    {"calls": [{"op": "decode", "ids": [1]}]},
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
CALLS = [
    Call("encode", "a\r\nb"),
    Call("encode", "line\u2028separator"),
    Call("encode", "bare"),
    make_call("chat", HI, add_generation_prompt=False),
    Call("encode", "one"),
    Call("encode", "two"),
    Call("decode", [1]),
]


def calls_in(folder, name, content, format_name=None):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [call for seed in read_seeds([folder / name], format_name) for call in seed.case]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        codecs.BOM_UTF8 + "\r\n".join(LINES).encode(),
        "\n \n" + "\n\n".join(LINES) + "\n\n",
        "\r\n".join(LINES).encode("utf-16"),
        json.dumps(RECORDS, indent=1),
    ],
)
def test_json_lines_read_alike_however_they_were_saved(tmp_path, content):
    assert calls_in(tmp_path, "p.jsonl", content) == CALLS


def test_text_keeps_its_line_ends(tmp_path):
    content = codecs.BOM_UTF8 + b"a\r\n\r\nb\r"
    assert calls_in(tmp_path, "p.txt", content) == [Call("encode", "a\r\n\r\nb\r")]
    assert calls_in(tmp_path, "p.txt", content, "lines") == [Call("encode", "a"), Call("encode", "b")]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("tail", ["", "\n", "\n\n\n"])
def test_llamacpp_inputs_with_other_line_ends(tmp_path, end, tail):
    content = f"\n__ggml_vocab_test__\na\nb\n__ggml_vocab_test__{tail}".replace("\n", end)
    assert [call.payload for call in calls_in(tmp_path, "v.inp", content)] == ["", f"a{end}b"]


def vllm_corpus(prefix="p", repeat=2):
    prefixes = {"p": {"text": "{s}", "repeat": repeat}}
    cases = [{"name": "c", "prefix": prefix, "suffix": "x{s}", "add_special_tokens": True}]
    return json.dumps({"special_token_placeholder": "{s}", "prefixes": prefixes, "cases": cases})


def test_the_vllm_placeholder_comes_from_the_snapshot_and_only_in_the_suffix(tmp_path):
    (tmp_path / "m.json").write_text('{"corpus_sha256": "", "special_token": "[EOS]"}')
    expected = make_call("encode", "{s}{s}x[EOS]", add_special_tokens=True)
    assert calls_in(tmp_path, "corpus.json", vllm_corpus()) == [expected]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl", '"a"\n\n{"prompt": 3}', "p.jsonl, line 3: prompt must be a string, not a number"),
        ("p.jsonl", '"a"\n{"prompt"', "line 2: it is not valid JSON: Expecting ':' delimiter at column 10"),
        ("p.jsonl", '{"messages": [{}]}', "line 1: messages[0].role is missing"),
        ("p.jsonl", '{"q": "a", "a": "b"}', "Choose one of q, a with --field"),
        ("p.jsonl", "[" * 100_000, "record 1: it is nested too deeply"),
        ("p.jsonl", "\n\n", "holds no prompts"),
        ("p.json", '{"format": "tokfuzz-parity", "version": 2}', "from a newer tokfuzz"),
        ("p.json", '{"a": 1}', "its prompt is missing or null"),
        ("p.json", vllm_corpus(prefix="q"), "cases[0]: prefix 'q' is not among"),
        ("p.json", vllm_corpus(repeat=10**12), "past the limit"),
    ],
    ids=range(10),
)
def test_errors_name_the_place(tmp_path, name, content, message):
    with pytest.raises(TokfuzzError) as error:
        calls_in(tmp_path, name, content)
    assert message in str(error.value)


@pytest.mark.integration
def test_prompts_are_private_unless_declared_public_and_a_bad_file_adds_nothing(tmp_path):
    for name, content in {"a.txt": "mine", "b.txt": "shared", "c.txt": "lost", "d.jsonl": "{"}.items():
        (tmp_path / name).write_text(content)
    assert tokfuzz("import", "a.txt", cwd=tmp_path).returncode == 0
    assert tokfuzz("import", "b.txt", "--public", cwd=tmp_path).returncode == 0
    assert tokfuzz("import", "c.txt", "d.jsonl", cwd=tmp_path).returncode == 2
    with Corpus(tmp_path) as corpus:
        stored = [(e.case[0].payload, e.private, e.origin) for e in corpus.entries("any")]
    assert stored == [("mine", True, "import"), ("shared", False, "import")]


CHAT = {"messages": HI}
FIXTURE = {**CHAT, "ids": [1], "text": "Hi"}
INP = "Hi\n__ggml_vocab_test__\n"


@pytest.mark.parametrize(
    ("files", "format_name", "private"),
    [
        ({"chats.json": {"mine": CHAT}}, None, True),
        ({"k_chat_fixtures.json": {"mine": CHAT}}, "smg", True),
        ({"chats.json": {"theirs": FIXTURE, "mine": CHAT}}, None, True),
        ({"fixtures.json": {"theirs": FIXTURE}}, None, False),
        ({"fixtures.json": {"theirs": FIXTURE}, "tokfuzz-private.txt": ""}, None, True),
        ({"v.inp": INP}, None, True),
        ({"v.inp": INP, "v.out": " 1\n"}, None, False),
    ],
)
def test_only_what_is_surely_a_suite_is_public(tmp_path, files, format_name, private):
    for name, content in files.items():
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    seeds = read_seeds([tmp_path / next(iter(files))], format_name)
    assert {seed.private for seed in seeds} == {private}


def test_import_takes_a_field_and_a_pipe_and_names_what_it_leaves_out(tmp_path):
    done = subprocess.run(
        [*COMMAND, "import", "/dev/stdin", "--field", "Frage", "--dir", tmp_path],
        input="Frage;Antwort\nWie spät?;Acht\n",
        capture_output=True,
        text=True,
    )
    assert "Left out of /dev/stdin: Antwort (1 record)." in done.stderr
    with Corpus(tmp_path) as corpus:
        assert [entry.case for entry in corpus.entries("any")] == [(Call("encode", "Wie spät?"),)]
