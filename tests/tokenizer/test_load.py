import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import real_vocabularies
import sentencepiece
from tiktoken_ext import openai_public

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.builtin import builtin_folder
from tokfuzz.tokenizer.describe import describe
from tokfuzz.tokenizer.formats.document import document_of, merges_of, vocab_of
from tokfuzz.tokenizer.formats.families import FAMILIES, LLAMA3_PATTERN, QWEN_PATTERN, family_named
from tokfuzz.tokenizer.formats.patterns import pattern_in_modules
from tokfuzz.tokenizer.load import load_tokenizer, reload_tokenizer
from tokfuzz.tokenizer.snapshot import open_snapshot
from tokfuzz.tokenizer.tokens import token_bytes


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A copy of the built-in tokenizer's files, and an empty cache."""
    folder = shutil.copytree(builtin_folder(), tmp_path / "model")
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    return folder


def test_builtin_is_the_same_everywhere(model):
    tokenizer = load_tokenizer(None)
    assert tokenizer.ref.digest[:16] == "095600bf4bede198"
    assert (tokenizer.format, tokenizer.pattern, tokenizer.lossless) == ("ranks", LLAMA3_PATTERN, True)
    vocabulary = describe(tokenizer)
    assert (
        vocabulary.special_ids and vocabulary.added_ids and vocabulary.reserved_ids and vocabulary.partial_ids
    )
    assert (" ", 128) in vocabulary.longest_runs
    assert "世界" in vocabulary.tokens and "<think>" not in vocabulary.tokens


def test_kimi_keeps_configured_ids_and_fills_the_rest(kimi):
    markers = {marker.id: marker for marker in kimi.markers}
    assert (kimi.family, kimi.size, sorted(markers)) == ("kimi_k3", 163_840, list(range(163_584, 163_840)))
    assert (markers[163_587].text, markers[163_587].special) == ("<|open|>", False)
    assert not markers[163_592].special
    assert (markers[163_592].text, markers[163_592].reserved) == ("<|reserved_token_163592|>", True)
    assert token_bytes(kimi)[163_585] == b"[EOS]"


@pytest.mark.parametrize(("name", "size"), [("llama3", 128_256), ("llama4", 202_048), ("qwen", 151_851)])
def test_well_known_rank_files_are_recognised(name, size, request):
    tokenizer = request.getfixturevalue(name)
    assert (tokenizer.family, tokenizer.size, tokenizer.pattern) == (name, size, FAMILIES[name].pattern)


def test_token_bytes_undo_each_spelling(gpt2, bert, t5):
    assert (token_bytes(gpt2)[995], token_bytes(gpt2)[187]) == (b" world", b"\xff")
    assert token_bytes(bert)[vocab_of(document_of(bert))["##ing"]] == b"ing"
    assert token_bytes(t5)[8] == b" the"


def test_only_faithful_tokenizers_are_lossless(gpt2, smollm2, bert, t5):
    assert [tokenizer.lossless for tokenizer in (gpt2, smollm2, bert, t5)] == [True, False, False, False]
    assert 0x04 in describe(smollm2).missing_bytes
    assert "<|im_start|>" in smollm2.chat_template


def test_sentencepiece_model_matches_its_library(tmp_path):
    source = real_vocabularies.source_of("mistral-v3")
    tokenizer, library = load_tokenizer(source), sentencepiece.SentencePieceProcessor(source)
    assert (tokenizer.format, tokenizer.size) == ("sentencepiece", library.get_piece_size())
    assert b"".join(token_bytes(tokenizer)[i] for i in library.encode("a 𐍈 word")) == " a 𐍈 word".encode()
    (tmp_path / "tokenizer.model").write_bytes(Path(source).read_bytes()[:100_000])
    with pytest.raises(TokfuzzError, match="truncated"):
        load_tokenizer(str(tmp_path))


def test_vocab_and_merges_equal_the_models_json(gpt2, tmp_path):
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(gpt2.folder / name, tmp_path)
    tokenizer = load_tokenizer(str(tmp_path / "vocab.json"))
    assert (tokenizer.markers, tokenizer.pattern) == (gpt2.markers, gpt2.pattern)
    assert token_bytes(tokenizer) == token_bytes(gpt2)
    assert merges_of(document_of(tokenizer)) == merges_of(document_of(gpt2))
    (tmp_path / "merges.txt").write_text("#version: 0.2\nh e\n")
    with pytest.raises(TokfuzzError, match=r"merges\.txt is truncated"):
        load_tokenizer(str(tmp_path))


def test_digest_follows_contents_and_pattern_only(model, tmp_path):
    first = load_tokenizer(str(model))
    (model / "my_backend.py").write_text("def load(path): ...")
    elsewhere = load_tokenizer(str(shutil.copytree(model, tmp_path / "copy") / "tiktoken.model"))
    assert elsewhere.ref.digest == first.ref.digest and elsewhere.ref.source != first.ref.source
    assert first.origin == model
    other = load_tokenizer(str(model), pattern="qwen")
    assert other.ref.digest != first.ref.digest
    assert (other.pattern, other.markers) == (QWEN_PATTERN, first.markers)


def test_files_saved_by_a_windows_editor_read_the_same(model):
    clean = load_tokenizer(str(model))
    for name in ("tiktoken.model", "tokenizer_config.json"):
        (model / name).write_bytes(b"\xef\xbb\xbf" + (model / name).read_bytes().replace(b"\n", b"\r\n\r\n"))
    saved = load_tokenizer(str(model))
    assert (saved.markers, saved.origin) == (clean.markers, None)
    assert (saved.folder / saved.rank_file).read_bytes() == (clean.folder / clean.rank_file).read_bytes()


def test_unknown_pattern_is_never_guessed(model, builtin):
    (model / "tokenizer.py").unlink()
    with pytest.raises(TokfuzzError, match=r"split pattern .* is unknown"):
        load_tokenizer(str(model))
    shutil.copy(builtin.folder / builtin.json_file, model)
    assert load_tokenizer(str(model)).format == "json"
    both = load_tokenizer(str(model), pattern=r"\S+|\s+")
    assert (both.format, both.json_file) == ("ranks", "tokenizer.json")


@pytest.mark.parametrize(
    ("pattern", "message"), [("llama5", "neither a regex"), ("(a", "not a valid"), ("a*", "empty string")]
)
def test_bad_pattern(model, pattern, message):
    with pytest.raises(TokfuzzError, match=message):
        load_tokenizer(str(model), pattern=pattern)


@pytest.mark.parametrize(
    ("code", "pattern"),
    [
        ("raise SystemExit\nclass T:\n  pat_str = '|'.join([r'\\d+', 'a' + 'b'])", r"\d+|ab"),
        ("class T:\n  P = 'a'\n  def f(self): Encoding(pat_str=self.P)", "a"),
        ("pat_str = 'a'\npat_str += '|b'", None),
        ("pat_str = open('x').read()", None),
        ("a = b\nb = a + a\npat_str = a", None),
        ("pat_str = (", None),
    ],
)
def test_pattern_is_parsed_and_not_executed(tmp_path, code, pattern):
    (tmp_path / "module.py").write_text(code)
    assert pattern_in_modules([tmp_path / "module.py"]) == pattern


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tiktoken.model", lambda _: LFS_POINTER, "Git LFS pointer"),
        ("tiktoken.model", lambda _: b"", "is empty"),
        ("tiktoken.model", lambda data: data[:-3], "repeats a rank"),
        ("tiktoken.model", lambda data: data[:-8], "line 3087 is not"),
        ("tiktoken.model", lambda data: b"\n".join(data.split(b"\n")[:999]), "truncated: it ends at id 998"),
        ("tiktoken.model", lambda data: data + b"AAAA 99999999999\n", "not between"),
        ("tiktoken.model", lambda data: data + b"AAAA 3087\n", "which is a rank"),
        ("tokenizer_config.json", lambda data: data[:50], "not valid JSON"),
        ("tokenizer_config.json", lambda _: b'{"added_tokens_decoder": {"x": 1}}', "each added token"),
    ],
)
def test_damaged_file_is_named(model, name, change, message):
    (model / name).write_bytes(change((model / name).read_bytes()))
    with pytest.raises(TokfuzzError, match=message) as raised:
        load_tokenizer(str(model))
    assert str(model / name) in str(raised.value)


@pytest.mark.parametrize(
    "document",
    [
        [],
        {},
        {"model": {"vocab": {"a": "0"}}},
        {"model": {"vocab": {"a": 0}, "merges": ["a b"]}},
        {"model": {"vocab": {"a": 0}}, "added_tokens": [{"id": 1}]},
        {"model": {"vocab": {"a": 0}}, "normalizer": 3},
    ],
)
def test_malformed_json(tmp_path, document):
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    with pytest.raises(TokfuzzError, match=r"tokenizer\.json is (malformed|not a well-formed)"):
        load_tokenizer(str(tmp_path))


def test_missing_path_and_empty_folder(tmp_path):
    for source in (str(tmp_path / "absent"), "./absent", "absent/tokenizer.json", ""):
        with pytest.raises(TokfuzzError, match="does not exist"):
            load_tokenizer(source)
    with pytest.raises(TokfuzzError, match="holds no tokenizer"):
        load_tokenizer(str(tmp_path))


def test_snapshot_survives_a_move_and_a_change_of_source(model, tmp_path):
    tokenizer = load_tokenizer(str(model))
    moved = open_snapshot(shutil.copytree(tokenizer.folder, tmp_path / "moved"))
    assert (moved.ref, moved.markers, moved.origin) == (tokenizer.ref, tokenizer.markers, None)
    shutil.rmtree(tmp_path / "cache")
    assert token_bytes(reload_tokenizer(tokenizer.ref)) == token_bytes(moved)
    (model / "config.json").write_text("{}")
    assert reload_tokenizer(tokenizer.ref).folder == tokenizer.folder
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(TokfuzzError, match=r"has changed .*config\.json"):
        reload_tokenizer(tokenizer.ref)


def test_unreachable_hub_falls_back_on_its_cache_or_says_so(gpt2):
    script = (
        "from tokfuzz.tokenizer.load import load_tokenizer\n"
        f"print(load_tokenizer('{gpt2.ref.source}@{gpt2.ref.revision}').ref.digest)\n"
        f"print(load_tokenizer('{gpt2.ref.source}').ref.digest)\n"
        "load_tokenizer('nobody/nothing')"
    )
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        environment = os.environ | {"HF_ENDPOINT": endpoint, "no_proxy": "127.0.0.1"}
        result = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
    assert result.stdout.split() == [gpt2.ref.digest] * 2
    assert "the Hub cannot be reached" in result.stderr.splitlines()[-1]


def test_a_template_for_tools_is_read_afresh_and_leaves_the_digest_alone(builtin, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes((builtin.folder / builtin.json_file).read_bytes())
    (tmp_path / "chat_template.jinja").write_text("plain")
    before = load_tokenizer(str(tmp_path))
    (tmp_path / "additional_chat_templates").mkdir()
    for text in ("first", "second"):
        (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text(text)
        tokenizer = load_tokenizer(str(tmp_path))
        assert tokenizer.ref.digest == before.ref.digest
        assert reload_tokenizer(tokenizer.ref).tool_use_template == text


def test_a_subfolder_of_a_hub_model_can_be_named(builtin, tmp_path):
    """The Hub client's cache is laid out by hand here, and the client is offline."""
    commit, repository = "a" * 40, tmp_path / "models--some--model"
    folder = repository / "snapshots" / commit / "text" / "tokenizer"
    folder.mkdir(parents=True)
    (folder / "tokenizer.json").write_bytes((builtin.folder / builtin.json_file).read_bytes())
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    script = (
        "from tokfuzz.tokenizer.load import load_tokenizer\n"
        "found = load_tokenizer('some/model/text/tokenizer')\n"
        "print(found.ref.source, found.ref.revision, found.size)"
    )
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["some/model/text/tokenizer", commit, str(builtin.size)], done.stderr


def test_the_markers_of_o200k_harmony_are_those_of_tiktoken(monkeypatch):
    monkeypatch.setattr(
        openai_public, "load_tiktoken_bpe", lambda *_, **__: {}
    )  # Only the markers are needed.
    theirs = openai_public.o200k_harmony()
    ours = family_named("o200k_harmony").slots(199_998)
    assert all(theirs["special_tokens"][text] == number for number, text in ours.items())
    assert set(ours) == set(theirs["special_tokens"].values())
