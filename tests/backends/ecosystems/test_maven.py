"""Java libraries: what the JVM, Maven and Java's source need beyond the tests that all packages share."""

import json
import os
import re
import subprocess
from dataclasses import replace

import pytest

from foreign_hosts import ask, assert_agrees, host
from running import tokfuzz, tokfuzz_json
from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.literals import value_of
from tokfuzz.backends.ecosystems.maven.adapter import load_fields
from tokfuzz.backends.ecosystems.maven.ecosystem import JAVA
from tokfuzz.backends.ecosystems.maven.literals import java_comment, literal
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.results import unpack
from tokfuzz.tokenizer.formats.ranks import write_ranks
from tokfuzz.tokenizer.load import load_tokenizer

integration, heavy = pytest.mark.integration, pytest.mark.heavy

JTOKKIT, DJL = "maven:com.knuddels:jtokkit", "maven:ai.djl.huggingface:tokenizers"


@pytest.fixture
def single_bytes(tmp_path):
    """A rank file without merges, in which each byte is its own id."""
    write_ranks(tmp_path / "bytes.tiktoken", {bytes([byte]): byte for byte in range(256)})
    return load_tokenizer(str(tmp_path / "bytes.tiktoken"), pattern=r"(?:a|b)+|[^ab]")


def test_a_split_pattern_keeps_its_meaning_in_java(builtin):
    fields = load_fields(replace(builtin, pattern=r"[\p{Han}$]+|\P{Lu}\$|\s++$").for_host())
    assert fields["java_pattern"] == r"[\p{IsHan}$]+|\P{Lu}\$|\s++\z"


def test_a_title_cannot_end_its_comment():
    assert java_comment(r'"\u000a" "\u000D" C:\users "\u00e9"') == r'"\U000a" "\U000D" C:\Users "\u00e9"'


@integration
def test_literals_survive_the_compiler(tmp_path):
    varied = "".join(map(chr, range(0x4E00, 0x4E00 + 30_000)))
    texts = ["", '\\u000a\\"\n\r\0\x7f*/', "\ud800a\udfff😀", "ab" * 100_000, varied]
    ids = [[], [7, 2**32 - 1], [5] * 100_000, list(range(30_000))]
    values = [literal("texts", texts), literal("batch", ids)]
    files = JAVA.render(
        ("Repro.java",),
        title=java_comment("\\u000a \\user"),
        usage="",
        code="static Object load(String path) {\n    return path;\n}",
        file_name="",
        load_arguments=[],
        payloads=[],
        calls=[f"new Object[] {{{', '.join(values)}}}"],
        roundtrip=False,
        check="survives",
        operand=None,
    )
    (tmp_path / "Repro.java").write_text(files["Repro.java"], "ascii")
    done = subprocess.run(JAVA.repro_run, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True)
    assert json.loads(done.stdout.partition("result: ")[2]) == [texts, ids]


@integration
def test_the_jvm_gets_lone_surrogates_and_its_errors_are_crashes(single_bytes, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_HOST_MEMORY_MB", "256")
    with host(f"{JTOKKIT}@1.1.0", single_bytes) as running:
        assert bytes(unpack(ask(running, "encode", "a\ud800"))) == b"a?"
        overflow = ask(running, "encode", "ab" * 50_000)
        assert (overflow.kind, overflow.message) == ("crash", "java.lang.StackOverflowError")
        assert ask(running, "decode", [256]).kind == "error"
    assert "-Xmx128m" in running.backend.options["command"]


@integration
def test_releases_come_from_the_users_own_mirror(tmp_path, monkeypatch):
    listing = tmp_path / "mirror/com/knuddels/jtokkit/maven-metadata.xml"
    listing.parent.mkdir(parents=True)
    versions = "".join(f"<version>{one}</version>" for one in ("0.10.0", "0.9.0", "2.0.0-rc1"))
    listing.write_text(f"<metadata><versioning><versions>{versions}</versions></versioning></metadata>")
    mirror = f"<id>mine</id><mirrorOf>*</mirrorOf><url>{(tmp_path / 'mirror').as_uri()}</url>"
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>"
    )
    monkeypatch.setenv("MAVEN_OPTS", f"-Duser.home={tmp_path}")
    assert registry.releases_of(JTOKKIT) == ["0.9.0", "0.10.0"]
    with pytest.raises(TokfuzzError, match=r"could not list the releases of ai\.djl.*No versions matched"):
        registry.releases_of(DJL)


@integration
def test_a_campaign_finds_that_a_lone_surrogate_spoils_an_emoji_and_its_repro_runs_alone(bert, tmp_path):
    search = ["--family", "unicode", "--time", "4m", "--stop-on-finding", "--workers", "1", "--seed", "1"]
    status, report = tokfuzz_json("run", bert.folder, "-b", f"{DJL}@0.40.0", *search, cwd=tmp_path)
    assert status == 1
    finding = next(one for one in report["findings"] if re.search(r"\\ud[89a-f]", one["title"]))
    done = tokfuzz("repro", finding["id"], "--out", "repro", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "repro"
    usage = re.search(r"^// Run: (.*)", (folder / "Repro.java").read_text(), re.MULTILINE)[1]
    at_home = {"JAVA_TOOL_OPTIONS": f"-DDJL_CACHE_DIR={tmp_path}"}
    alone = subprocess.run(
        usage, shell=True, cwd=folder, env=os.environ | at_home, capture_output=True, text=True
    )
    assert alone.returncode == 1
    assert "java.lang.AssertionError" in alone.stderr


@heavy
@pytest.mark.parametrize(
    ("spec", "vocabulary", "reference"),
    [
        (f"{JTOKKIT}@0.1.0", "llama3", "tiktoken"),
        (f"{JTOKKIT}@0.6.1", "kimi", "tiktoken"),
        (f"{DJL}@0.29.0", "bert", "tokenizers"),
    ],
)
def test_old_releases_agree_on_everyday_calls(spec, vocabulary, reference, request):
    tokenizer = request.getfixturevalue(vocabulary)
    with host(spec, tokenizer) as running:
        assert_agrees(running, reference, tokenizer)


@heavy
@pytest.mark.parametrize(("version", "end"), [("0.19.0", 4), ("0.20.0", 1)])
def test_djl_counted_offsets_in_bytes_before_it_counted_code_points(version, end, bert):
    with host(f"{DJL}@{version}", bert) as running:
        assert value_of(ask(running, "encode_offsets", "😀"), "encode_offsets") == [[0, end]]


@heavy
def test_an_unknown_release_names_the_newest():
    with pytest.raises(TokfuzzError, match=r"no release 99\.0\.0; the newest is \d"):
        registry.resolve_backend(f"{JTOKKIT}@99.0.0")


@heavy
def test_a_pattern_that_java_lacks_is_refused(single_bytes):
    with pytest.raises(LoadError, match="no equivalent in Java"):
        host(f"{JTOKKIT}@1.1.0", replace(single_bytes, pattern="[[:alpha:]]+|.")).ready()
