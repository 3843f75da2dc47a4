import sys
from importlib.metadata import version

import pytest

from tokfuzz.backends import registry
from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.registry import default_reference, resolve_backend
from tokfuzz.errors import TokfuzzError


def test_every_library_has_an_adapter_and_a_line_in_the_catalogue():
    listed = {entry.name: entry for entry in registry.listings()}
    for library in libraries_in("pypi").values():
        assert (library.folder / "adapter.py").is_file()
        assert library.formats and listed[library.name].summary
    assert listed["tiktoken"].version == version("tiktoken")
    assert "crate:riptoken" in listed


@pytest.mark.parametrize("spec", ["tiktoken", f"tiktoken=={version('tiktoken')}", "TikToken"])
def test_an_installed_release_needs_no_environment(spec):
    backend = resolve_backend(spec)
    assert (backend.spec, backend.library, backend.python) == (spec, "tiktoken", sys.executable)


def test_a_file_is_made_absolute_and_may_have_its_own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a,b.py").touch()
    backend = resolve_backend("./a,b.py,files=org/model")
    assert (backend.library, backend.files) == ("./a,b.py", "org/model")
    assert backend.options == {"path": str(tmp_path / "a,b.py")}


def test_remote_code_is_off_unless_trusted():
    assert resolve_backend("transformers").options == {"trust_remote_code": False}
    assert resolve_backend("transformers", trust_remote_code=True).options == {"trust_remote_code": True}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("fasttokens", "did you mean fastokens"),
        ("", "unknown backend"),
        ("tiktoken,file=x", "did you mean files"),
        ("tiktoken,convert=transformers", "no option 'convert'"),
        ("transformers,use_fast=no", "takes only use_fast=false"),
        ("tokenizers,convert=mine", "takes only convert=transformers"),
        ("tiktoken,files=a,files=b", "exactly one value"),
        ("fastokens=0.3.2", "NAME==VERSION"),
        ("fastokens>=0.3", "NAME==VERSION"),
        ("fastokens==0.3 --no-deps", "not a version"),
        ("fastokens@0.3.2", "fastokens==0.3.2"),
        ("kimi==1", "no releases"),
        ("./missing.py", "no file at"),
    ],
)
def test_a_bad_spec_gets_a_message(spec, message):
    with pytest.raises(TokfuzzError, match=message):
        resolve_backend(spec)


@pytest.mark.parametrize(
    ("spec", "library", "pinned", "naming"),
    [
        ("fastokens", "fastokens", "fastokens==1.2", False),
        ("fastokens==0.3.2,files=org/model", "fastokens", "fastokens==1.2,files=org/model", False),
        ("tokenizers,convert=transformers", "tokenizers", "tokenizers==1.2,convert=transformers", False),
        ("tokenizers,files=./mine", "tokenizers", "tokenizers==1.2,files=./mine", True),
        ("kimi", "kimi", None, False),
        ("fastokens@../fastokens", "fastokens", None, True),
        ("./mine.py", "./mine.py", None, True),
        ("crate:riptoken@0.3.0", "crate:riptoken", "crate:riptoken@1.2", False),
        (
            "npm:@huggingface/tokenizers",
            "npm:@huggingface/tokenizers",
            "npm:@huggingface/tokenizers@1.2",
            False,
        ),
        ("smg:http://127.0.0.1:30000", "smg", None, True),
        ("cmd:./mine --serve", "cmd:./mine --serve", None, True),
    ],
)
def test_what_a_spec_says_without_being_built(spec, library, pinned, naming):
    assert registry.library_of(spec) == library
    assert registry.pinned_spec(spec, "1.2") == (pinned or spec)
    assert registry.needs_naming(spec) is naming


@pytest.mark.parametrize(
    "spec",
    [
        "requests",
        "fastokens==1 -r more.txt",
        "fastokens==../1",
        "fastokens==1.py",
        "fastokens,files=/models/x",
        "fastokens,files=../x",
        "fastokens,other=1",
        "crate:other@1.0.0",
        "npm:js-tiktoken@file:../x",
    ],
)
def test_a_stored_spec_brings_back_only_known_releases(spec):
    assert registry.needs_naming(spec)


def test_a_file_has_no_releases():
    with pytest.raises(TokfuzzError, match="no published releases"):
        registry.releases_of("./mine.py")


def test_the_default_backends_have_a_file_to_read(builtin, bert, kimi):
    assert {"tiktoken", "tokenizers"} <= set(registry.installed_backends(builtin))
    assert not {"kimi", "transformers"} & set(registry.installed_backends(builtin))
    assert not {"tiktoken", "jinja2"} & set(registry.installed_backends(bert))
    assert "kimi" in registry.installed_backends(kimi)


@pytest.mark.parametrize(
    ("vocabulary", "spec", "op", "reference"),
    [
        ("kimi", "tokenizers", "encode", "tiktoken"),
        ("kimi", "transformers", "encode", "kimi"),
        ("kimi", "tokenizers", "chat", "kimi"),
        ("kimi", "tokenizers", "encode_offsets", None),
        ("builtin", "transformers", "decode", "tiktoken"),
        ("smollm2", "transformers", "chat", "jinja2"),
        ("bert", "transformers", "chat", None),
        ("bert", "transformers", "encode_offsets", "tokenizers"),
    ],
)
def test_default_references(request, vocabulary, spec, op, reference):
    assert default_reference(request.getfixturevalue(vocabulary), resolve_backend(spec), op) == reference
