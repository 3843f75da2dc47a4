"""The adapters of the installed libraries."""

import json

import pytest

from tokfuzz.backends.client import Host
from tokfuzz.backends.conformance import check_conformance
from tokfuzz.backends.registry import default_reference, resolve_backend
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.results import unpack
from tokfuzz.tokenizer.load import load_tokenizer

BASIC = {"encode", "decode", "a fresh instance agrees"}
SLOW = pytest.mark.integration


@pytest.mark.parametrize(
    ("spec", "reference", "vocabulary", "expected"),
    [
        ("tiktoken", "tokenizers", "builtin", BASIC | {"encode_segments", "decode: skip_special_tokens"}),
        ("riptoken", "tiktoken", "builtin", BASIC | {"encode_batch", "encode_ordinary: markers are text"}),
        ("tokenizers", "tiktoken", "builtin", BASIC | {"decode_stream", "encode_ordinary: markers are text"}),
        ("fastokens", "tokenizers", "builtin", BASIC | {"encode_segments", "decode_stream"}),
        ("transformers", "tokenizers", "bert", BASIC | {"encode: add_special_tokens"}),
        ("minijinja", "jinja2", "builtin", {"chat"}),
        pytest.param("sentencepiece", "tokenizers", "t5", BASIC, marks=SLOW),
        pytest.param("kimi", "tiktoken", "kimi", BASIC | {"encode_segments"}, marks=SLOW),
        pytest.param("tokenizers,convert=transformers", "tiktoken", "builtin", BASIC, marks=SLOW),
    ],
)
def test_a_library_conforms_and_forks(request, spec, reference, vocabulary, expected):
    tokenizer = request.getfixturevalue(vocabulary)
    host, oracle = Host(resolve_backend(spec), tokenizer), Host(resolve_backend(reference), tokenizer)
    with host, oracle:
        results = check_conformance(host, oracle, tokenizer)
    assert [result for result in results if result.status == "failed"] == []
    assert expected <= {result.name for result in results if result.status == "passed"}
    assert host.forks


def test_tiktoken_skips_by_the_configured_flags(kimi):
    with Host(resolve_backend("tiktoken"), kimi) as host:
        assert host.run([make_call("decode", [64, 163585, 163587, 65], skip_special_tokens=True)]) == [
            "a<|open|>b"
        ]


@pytest.mark.parametrize("spec", ["tokenizers", "fastokens"])
def test_no_marker_is_matched_in_ordinary_text_whatever_its_flag(builtin, spec):
    assert not all(marker.special for marker in builtin.markers)
    calls = [Call("encode_ordinary", marker.text) for marker in builtin.markers]
    with (
        Host(resolve_backend(spec), builtin) as host,
        Host(resolve_backend("tiktoken"), builtin) as reference,
    ):
        assert host.run(calls) == reference.run(calls)


@pytest.mark.parametrize("spec", ["tokenizers", "fastokens", pytest.param("tokenizers==1.0.0", marks=SLOW)])
def test_padding_and_truncation_apply_and_raise_no_false_alarm(builtin, tmp_path, spec):
    document = json.loads((builtin.folder / builtin.json_file).read_text())
    document["truncation"] = {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0}
    document["padding"] = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    document["padding"] |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "!"}
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    text = "a b c d e"
    calls = [Call("encode", text), Call("encode_ordinary", text), Call("encode_batch", [text, "a"])]
    with Host(resolve_backend(spec), load_tokenizer(str(tmp_path))) as host:
        encoded, ordinary, batch = host.run(calls)
    assert (len(unpack(encoded)), ordinary, batch.kind) == (3, encoded, "unsupported")


def test_sentencepiece_is_not_asked_to_match_control_markers(t5):
    model = load_tokenizer(str(t5.folder / "spiece.model"))
    backend = resolve_backend("sentencepiece")
    assert default_reference(model, backend, "encode") == "sentencepiece"
    with Host(backend, model) as host:
        marked, ordinary = host.run([Call("encode", "a</s>"), Call("encode_ordinary", "a</s>")])
    assert marked.kind == "unsupported"
    assert 1 not in unpack(ordinary)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("tiktoken", "needs a rank file"), ("kimi", "only for Kimi"), ("jinja2", "needs a chat template")],
)
def test_a_library_says_why_it_cannot_load(bert, spec, message):
    with pytest.raises(LoadError, match=message):
        Host(resolve_backend(spec), bert).ready()


@SLOW
def test_a_cleanup_that_the_config_asks_for_is_no_difference(t5):
    with Host(resolve_backend("transformers"), t5) as host:
        (ids,) = host.run([Call("encode", "a .")])
        assert host.run([Call("decode", unpack(ids))]) == ["a ."]


@SLOW
def test_sentencepiece_gives_a_shifted_model_the_ids_of_its_json(xlmr):
    with Host(resolve_backend("sentencepiece"), xlmr) as host:
        ids, text = host.run([Call("encode", "Hello world \U000e01ef"), Call("decode", [35378, 8999])])
    assert (unpack(ids), text) == ([35378, 8999, 6, 3], "Hello world")


@SLOW
def test_a_models_code_runs_only_when_trusted(bert, tmp_path):
    trace = tmp_path / "ran"
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "tokenizer.json").write_bytes((bert.folder / bert.json_file).read_bytes())
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": [None, "tokenization_own.Own"]}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "tokenization_own.py").write_text(
        "from transformers import PreTrainedTokenizerFast\n"
        f"open({str(trace)!r}, 'w').close()\n"
        "class Own(PreTrainedTokenizerFast): pass\n"
    )
    tokenizer = load_tokenizer(str(folder))
    with pytest.raises(LoadError, match="--trust-remote-code"):
        Host(resolve_backend("transformers"), tokenizer).ready()
    assert not trace.exists()
    with Host(resolve_backend("transformers", trust_remote_code=True), tokenizer) as host:
        assert unpack(host.run([Call("encode", "a")])[0]) == [1037]
    assert trace.exists()
