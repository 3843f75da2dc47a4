"""The runtimes' tokenizers, slow tokenizers, libraries' own conversions, and old releases as references."""

import pytest

from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.client import Host
from tokfuzz.backends.conformance import check_conformance
from tokfuzz.backends.registry import needs_naming, resolve_backend
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call
from tokfuzz.model.results import TOKEN_IDS, pack, unpack
from tokfuzz.tokenizer.convert import write_converted
from tokfuzz.tokenizer.load import load_tokenizer

integration, heavy = pytest.mark.integration, pytest.mark.heavy
SLOW_4 = "transformers==4.57.6,use_fast=false"


def answers(spec, tokenizer, *calls):
    with Host(resolve_backend(spec), tokenizer) as host:
        return host.run(list(calls))


@pytest.mark.parametrize(
    ("spec", "vocabulary", "reference"),
    [
        pytest.param("pytorch-tokenizers==1.5.0", "builtin", "tiktoken", marks=integration),
        pytest.param("pytorch-tokenizers==1.5.0", "gpt2", "tokenizers", marks=integration),
        pytest.param("pytorch-tokenizers==1.0.1", "builtin", "tiktoken", marks=heavy),
        pytest.param("onnxruntime-extensions==0.13.0,convert=own", "gpt2", "tokenizers", marks=heavy),
        pytest.param("onnxruntime-extensions==0.15.2,convert=own", "gpt2", "tokenizers", marks=heavy),
        pytest.param("openvino-tokenizers==2026.4.1.0", "bert", "tokenizers", marks=heavy),
        pytest.param("openvino-tokenizers==2025.0.0.0", "gpt2", "tokenizers", marks=heavy),
        pytest.param("openai-harmony==0.0.8", "harmony", "tiktoken", marks=integration),
        pytest.param("openai-harmony==0.0.3", "harmony", "tiktoken", marks=heavy),
        pytest.param("transformers,use_fast=false", "bert", "tokenizers", marks=integration),
        pytest.param(SLOW_4, "smollm2", "tokenizers", marks=heavy),
        # This vocabulary has unused ids, which tiktoken counts in its size and IREE does not.
        pytest.param("iree-tokenizer==0.3.0,convert=own", "o200k", "tiktoken", marks=heavy),
        pytest.param("fastokens,convert=own", "builtin", "tiktoken", marks=integration),
        pytest.param("sentencepiece", "xlmr", "tokenizers", marks=heavy),
    ],
)
def test_a_backend_conforms(request, spec, vocabulary, reference):
    tokenizer = request.getfixturevalue(vocabulary)
    with (
        Host(resolve_backend(spec), tokenizer) as host,
        Host(resolve_backend(reference), tokenizer) as oracle,
    ):
        results = check_conformance(host, oracle, tokenizer)
    assert [result for result in results if result.status == "failed"] == []
    assert "encode" in {result.name for result in results if result.status == "passed"}


@integration
def test_onnxruntime_extensions_fails_conformance_only_by_its_own_bug(smollm2):
    spec = "onnxruntime-extensions==0.15.2"
    with Host(resolve_backend(spec), smollm2) as host, Host(resolve_backend("tokenizers"), smollm2) as oracle:
        failed = [result for result in check_conformance(host, oracle, smollm2) if result.status == "failed"]
    assert [result.name for result in failed] == ["decode: skip_special_tokens"]
    assert "\\ufffd" in failed[0].detail


@heavy
def test_harmony_knows_its_vocabulary_by_content(harmony, builtin, tmp_path):
    write_converted(harmony, tmp_path)
    call = Call("encode", "<|start|>Hello")
    as_json = load_tokenizer(str(tmp_path))
    assert answers("openai-harmony==0.0.8", as_json, call) == answers("tiktoken", harmony, call)
    with pytest.raises(LoadError, match="knows only"):
        answers("openai-harmony==0.0.8", builtin)


@integration
def test_a_conversion_that_closes_a_gap_before_the_markers_gives_wrong_ids(builtin, tmp_path):
    ranks = (builtin.folder / builtin.rank_file).read_bytes()
    (tmp_path / "tiktoken.model").write_bytes(ranks)
    count = ranks.count(b"\n")
    config = f'{{"added_tokens_decoder": {{"{count + 1}": {{"content": "<|end|>", "special": true}}}}}}'
    (tmp_path / "tokenizer_config.json").write_text(config)
    tokenizer, call = load_tokenizer(str(tmp_path), pattern=builtin.pattern), Call("encode", "<|end|>")
    assert answers("tiktoken", tokenizer, call) == [pack([count + 1])]
    assert answers("tokenizers,convert=transformers", tokenizer, call) == [pack([count])]


@integration
def test_a_fast_tokenizer_never_stands_in_for_a_slow_one(gpt2):
    with pytest.raises(LoadError, match="no slow tokenizer in place of GPT2Tokenizer"):
        answers("transformers,use_fast=false", gpt2)


@integration
def test_a_slow_wordpiece_cleans_up_as_its_decoder_does(minilm, tmp_path):
    (tmp_path / "vocab.txt").write_bytes((minilm.folder / "vocab.txt").read_bytes())
    (tmp_path / "tokenizer_config.json").write_text('{"clean_up_tokenization_spaces": true}')
    tokenizer = load_tokenizer(str(tmp_path))
    call = Call("decode", unpack(answers("tokenizers", tokenizer, Call("encode", "a."))[0]))
    assert answers("transformers,use_fast=false", tokenizer, call) == ["a."]


@pytest.mark.parametrize(
    ("reference", "vocabulary", "lacking"),
    [
        pytest.param("tokenizers==0.13.3", "gpt2", None, marks=integration),
        pytest.param("tokenizers==0.15.2", "bert", None, marks=heavy),
        pytest.param("tokenizers==0.19.1", "t5", None, marks=heavy),
        pytest.param("tiktoken==0.5.2", "builtin", "encode_offsets", marks=integration),
    ],
)
def test_an_old_reference_is_compared_on_what_it_has(request, reference, vocabulary, lacking):
    with Bench(make_lineup(request.getfixturevalue(vocabulary), ["tokenizers"], reference)) as bench:
        assert bench.problems == {}
        # A stream is defined by `decode`, so a reference needs no stream of its own.
        for op in ("encode", "encode_ordinary", "decode", "decode_stream"):
            assert bench.oracle("tokenizers", op).backend.spec == reference
        assert not lacking or bench.not_compared("tokenizers")[lacking] == "no reference has it"


def test_a_listed_option_needs_no_trust():
    assert not needs_naming(SLOW_4) and not needs_naming("kitoken,convert=own")
    assert needs_naming("kitoken,convert=./mine.py")


def test_an_old_release_gets_the_requirements_of_its_time():
    library = libraries_in("pypi")["openvino-tokenizers"]
    assert "transformers<5" in library.requirements_of("2025.0.0.0")
    assert library.requirements_of("2026.4.1.0") == library.requirements_of(None) == library.requirements
    crate = libraries_in("cargo")["tokenizers"]
    assert (crate.features("0.23.2"), crate.features("1.0.1")) == ([], ["regex"])


def test_the_highest_id_is_shown_as_a_number():
    assert TOKEN_IDS.show(pack([2**32 - 1]), 0) == "[4294967295]"
