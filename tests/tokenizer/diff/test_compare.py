"""What reading two tokenizers' files tells, without running them."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import product

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from edited_files import CONFIG, SINGLE_EDITS, edited, in_template, setting
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.convert import write_converted
from tokfuzz.tokenizer.diff.compare import compare
from tokfuzz.tokenizer.diff.other_files import compare_other_files
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.reading import profile_of
from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.families import CL100K_PATTERN, GPT2_PATTERN, LLAMA3_PATTERN
from tokfuzz.tokenizer.formats.patterns import respellings
from tokfuzz.tokenizer.formats.tokenizer_json import split_step
from tokfuzz.tokenizer.load import load_tokenizer


def compared(a, b):
    result = compare(profile_of(a), profile_of(b))
    compare_other_files(a, b, result)
    return result


def titles(a, b):
    return [difference.title for difference in compared(a, b).differences]


def said(difference):
    return " ".join([difference.title, *(item.line for item in difference.items)])


@pytest.fixture(scope="module")
def converted(builtin, tmp_path_factory):
    return load_tokenizer(str(write_converted(builtin, tmp_path_factory.mktemp("converted")).parent))


@pytest.fixture(scope="module")
def unedited():
    """The profile of each real vocabulary, which is slow to read."""
    return {}


@pytest.mark.parametrize("name", SINGLE_EDITS)
def test_a_single_edit_to_a_real_file_is_named_alone(name, request, unedited):
    vocabulary, edit, part, words = SINGLE_EDITS[name]
    if vocabulary not in unedited:
        unedited[vocabulary] = profile_of(request.getfixturevalue(vocabulary))
    a = unedited[vocabulary]
    b = profile_of(a.tokenizer)
    edit(b.document)
    if b.scores:
        b = replace(b, scores=dict(b.model["vocab"]))
    (difference,) = compare(a, b).differences
    assert difference.part == part
    assert words in said(difference)
    if part != "scores":  # Its edit changes the document, from which scores are read only once.
        assert not compare(difference.edit(b, a), a).differences


def test_a_rank_file_and_its_conversion_are_the_same(builtin, converted):
    assert titles(builtin, converted) == titles(converted, builtin) == []


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_a_file_saved_again_by_tokenizers_is_the_same(name, request, tmp_path):
    original = request.getfixturevalue(name)
    tokenizers.Tokenizer.from_file(str(original.folder / "tokenizer.json")).save(
        str(tmp_path / "tokenizer.json")
    )
    again = load_tokenizer(str(tmp_path))
    assert again.ref.hashes["tokenizer.json"] != original.ref.hashes["tokenizer.json"]
    assert titles(original, again) == []


def _backwards(document):
    for part in (document, document["model"], document["model"]["vocab"]):
        for key in reversed(list(part)):
            part[key] = part.pop(key)


def _without_defaults(document):
    document["model"] = {key: value for key, value in document["model"].items() if value and key != "type"}


def _wrapped(document):
    document["decoder"] = {"type": "Sequence", "decoders": [document["decoder"]]}
    document["normalizer"] = {"type": "Sequence", "normalizers": []}


def _pairs(document):
    document["model"]["merges"] = [merge.split(" ") for merge in document["model"]["merges"]]


def _pattern(pattern):
    return setting("pre_tokenizer", "pretokenizers", 0, "pattern", "Regex", to=pattern)


@pytest.mark.parametrize(
    "edit",
    [
        _backwards,
        _without_defaults,
        _wrapped,
        _pairs,
        setting("model", "continuing_subword_prefix", to=""),
        setting("post_processor", to=None),
        setting("decoder", "add_prefix_space", to=True),
        *map(_pattern, respellings(LLAMA3_PATTERN)),
    ],
)
def test_a_respelling_is_no_difference(converted, edit, tmp_path):
    assert titles(converted, edited(converted, tmp_path, edit)) == []


def test_old_and_new_spellings_of_steps_agree(bert):
    base = profile_of(bert)
    old_space = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    new_space = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    two_steps = [split_step(GPT2_PATTERN), byte_level | {"use_regex": False}]

    def differs(stage, one, other):
        return bool(compare(base.with_parts(**{stage: one}), base.with_parts(**{stage: other})).differences)

    assert not differs("pre_tokenizer", old_space, new_space)
    assert differs("pre_tokenizer", old_space, new_space | {"prepend_scheme": "first"})
    assert not differs("pre_tokenizer", byte_level, {"type": "Sequence", "pretokenizers": two_steps})
    old_template = {"type": "BertProcessing", "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]}
    assert not differs("post_processor", old_template, base.document["post_processor"])
    assert differs("post_processor", old_template | {"sep": ["[SEP]", 103]}, base.document["post_processor"])
    assert differs("decoder", None, {"type": "Sequence", "decoders": []})


@pytest.mark.parametrize(
    ("edit", "title"),
    [
        (setting("model", "new_setting", to=1), "model: new_setting differs"),
        (setting("new_stage", to={"type": "X"}), "settings: new_stage differs"),
        (setting("added_tokens", 0, "id", to=4000), "added tokens: 1 added token has another id"),
        (
            lambda document: document["added_tokens"].reverse(),
            "added tokens: 16 added tokens have another id",
        ),
        (_pattern(CL100K_PATTERN), "pre-tokenizer: Split.pattern differs"),
    ],
)
def test_what_only_looks_harmless_is_a_difference(converted, edit, title, tmp_path):
    assert titles(converted, edited(converted, tmp_path, edit)) == [title]


def test_a_setting_counts_across_formats_only_if_it_has_an_effect(builtin, converted, tmp_path):
    other = edited(converted, tmp_path, setting("model", "byte_fallback", to=True))
    assert titles(converted, other) == ["model: byte_fallback differs, though no text is affected"]
    result = compared(builtin, other)
    assert not result.differences
    assert "byte_fallback" in result.ignored[0]


WORDS = ["".join(letters) for size in (2, 3, 4) for letters in product("ab", repeat=size)]
PAIRS = [(word[:cut], word[cut:]) for word in WORDS for cut in range(1, len(word))]
VOCAB = {token: number for number, token in enumerate(["a", "b", *WORDS])}
TEXTS = ["".join(letters) for size in range(2, 8) for letters in product("ab", repeat=size)]


@settings(max_examples=150)
@given(st.permutations(PAIRS), st.data())
def test_merges_that_are_called_the_same_give_the_same_ids(builtin, merges, data):
    other = list(merges)
    moved = other.pop(data.draw(st.integers(0, len(other) - 1)))
    if data.draw(st.booleans()):
        other.insert(data.draw(st.integers(0, len(other))), moved)
    a, b = (Profile(builtin, {"model": {"vocab": VOCAB, "merges": each}}) for each in (merges, other))
    models = [tokenizers.models.BPE(VOCAB, list(each)) for each in (merges, other)]
    ids_a, ids_b = ([[token.id for token in model.tokenize(text)] for text in TEXTS] for model in models)
    assert compare(a, b).differences or ids_a == ids_b


def test_one_merge_for_each_token_is_the_same_as_every_pair(builtin, converted):
    every = profile_of(converted)
    ranks, merges = every.vocab, []
    for token in (token for token in ranks if len(token) > 1):
        parts = list(token)
        while len(parts) > 2 and (
            known := [i for i in range(len(parts) - 1) if parts[i] + parts[i + 1] in ranks]
        ):
            at = min(known, key=lambda i: ranks[parts[i] + parts[i + 1]])
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        merges += [parts] if len(parts) == 2 else []
    assert 0 < len(merges) < len(every.merges)
    result = compare(profile_of(builtin), every.with_model(merges=merges))
    assert not result.differences
    assert "can never apply" in result.ignored[0]
    (difference,) = compare(profile_of(builtin), every.with_model(merges=merges[:-1])).differences
    assert difference.title == "merges: only A has 1 merge"


def test_a_template_may_move_and_be_respelled(converted, tmp_path):
    template = converted.chat_template
    copy = edited(converted, tmp_path, lambda config: config.pop("chat_template"), CONFIG)
    assert titles(converted, copy) == ["chat template: only A has the template"]
    respelled = "{# A comment #}" + template.replace("{{ ", "{{   ").replace(" %}", "  %}")
    (tmp_path / "chat_template.jinja").write_text(respelled + "\n" * (not template.endswith("\n")))
    assert titles(converted, load_tokenizer(str(tmp_path))) == []
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text("x")
    assert titles(converted, load_tokenizer(str(tmp_path))) == [
        "chat template: only B has the template tool_use"
    ]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (in_template("assistant", "model"), "chat template: the template differs in 1 place"),
        (setting("eos_token", to="<|eot_id|>"), "named tokens: eos_token differs"),
        (setting("image_token", to="<|eot_id|>"), "named tokens: image_token differs"),
        (setting("add_bos_token", to=True), "config: add_bos_token differs"),
        (setting("tokenizer_class", to="LlamaTokenizer"), "config: tokenizer_class differs"),
        (setting("additional_special_tokens", to=["<new>"]), "config: additional_special_tokens differs"),
        (
            lambda c: next(iter(c["added_tokens_decoder"].values())).update(lstrip=True),
            "added_tokens_decoder",
        ),
    ],
)
def test_an_edit_to_the_config_is_named_alone(converted, edit, words, tmp_path):
    (title,) = titles(converted, edited(converted, tmp_path, edit, CONFIG))
    assert words in title


def test_a_config_saved_with_its_defaults_is_the_same(converted, tmp_path):
    defaults = {
        "add_bos_token": False,
        "model_max_length": int(1e30),
        "name_or_path": "/x",
        "mask_token": None,
    }
    defaults |= {"tokenizer_class": "TokenizersBackend", "extra_special_tokens": {}}
    result = compared(converted, edited(converted, tmp_path, lambda config: config.update(defaults), CONFIG))
    assert not result.differences + result.not_compared


def test_what_only_one_side_says_is_listed_as_not_compared(gpt2, tmp_path):
    shutil.copy(gpt2.folder / "tokenizer.json", tmp_path)
    notes = " ".join(compared(gpt2, load_tokenizer(str(tmp_path))).not_compared)
    assert "model_max_length=1024" in notes
    assert "merges.txt" in notes


def test_padding_blocks_are_compared_whole(minilm, tmp_path):
    document = profile_of(minilm).document
    document["padding"]["pad_id"] = 1
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    assert titles(minilm, load_tokenizer(str(tmp_path))) == ["padding: pad_id differs"]


def test_an_edit_to_the_json_beside_a_rank_file_is_found(builtin, converted, tmp_path):
    sides = []
    for name, edit in (("a", None), ("b", setting("normalizer", to={"type": "NFC"}))):
        edited(converted, tmp_path / name, edit)
        shutil.copy(builtin.folder / "tiktoken.model", tmp_path / name)
        sides.append(load_tokenizer(str(tmp_path / name), pattern="llama3"))
    assert titles(*sides) == ["other files: in tokenizer.json, normalizer: only B has NFC"]


def test_a_sentencepiece_model_is_compared_with_json_and_with_another(t5, tmp_path):
    model = load_tokenizer(str(t5.folder / "spiece.model"))
    parts = [difference.part for difference in compared(model, t5).differences]
    assert parts == ["added_tokens", "added_tokens", "normalizer", "post_processor"]
    original = (t5.folder / "spiece.model").read_bytes()
    no_dummy_prefix = b"\x1a\x02\x18\x00"
    (tmp_path / "spiece.model").write_bytes(original + no_dummy_prefix + spm.piece_field(spm.Piece("qq9", 1)))
    found = titles(model, load_tokenizer(str(tmp_path)))
    assert found[:2] == ["tokens: only B has 1 token", "normalizer: only A has Prepend"]


def test_a_large_difference_is_counted_and_cut_short(converted, tmp_path):
    def shift(document):
        document["model"]["vocab"] = {token: i + 20 for token, i in document["model"]["vocab"].items()}

    difference, *_ = compared(converted, edited(converted, tmp_path, shift)).differences
    assert difference.summary == "3,087 tokens have another id, each +20 in B"
    assert (difference.count, len(difference.items)) == (3087, 100)


def test_merges_that_tie_in_score_may_stand_in_any_order(builtin):
    vocab, merges = {"a": 0, "b": 1, "ab": 2, "ba": 3}, [("a", "b"), ("b", "a")]
    listed = Profile(builtin, {"model": {"vocab": vocab, "merges": merges[::-1]}})
    scored = listed.with_model(merges=merges)
    tied = compare(replace(scored, scores={"ab": -1.0, "ba": -1.0}), listed)
    assert not tied.differences
    assert "2 tokens of A that share a score" in tied.not_compared[0]
    (difference,) = compare(replace(scored, scores={"ab": -1.0, "ba": -2.0}), listed).differences
    assert difference.title == "merges: 1 merge has another priority"


def test_a_second_copy_that_says_something_else_is_a_difference(converted, tmp_path):
    edited(converted, tmp_path)
    (tmp_path / "special_tokens_map.json").write_text(json.dumps({"eos_token": "<|pad|>"}))
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": "x"}))
    assert titles(converted, load_tokenizer(str(tmp_path))) == [
        "chat template: only B has the template in chat_template.json",
        "named tokens: eos_token in special_tokens_map.json differs",
    ]


def test_flags_on_a_named_token_count_if_they_change_it(converted, tmp_path):
    for lstrip, expected in ((False, 0), (True, 1)):
        token = {"content": converted.named_tokens["eos_token"], "lstrip": lstrip}
        other = edited(converted, tmp_path, setting("eos_token", to=token), CONFIG)
        assert len(titles(converted, other)) == expected


@pytest.mark.parametrize("junk", [7, "x", [[]], {"type": ["x"]}, {"type": "Split", "pattern": {"Regex": 7}}])
def test_a_malformed_part_is_a_difference_or_a_clear_error(converted, junk, tmp_path):
    in_document = [
        (name,) for name in ("normalizer", "pre_tokenizer", "post_processor", "truncation", "padding")
    ]
    in_document += [("model", name) for name in ("type", "unk_token", "continuing_subword_prefix", "dropout")]
    in_config = [
        (name,) for name in ("chat_template", "eos_token", "tokenizer_class", "extra_special_tokens")
    ]
    for file, paths in (("tokenizer.json", in_document), (CONFIG, in_config)):
        for path in paths:
            with suppress(TokfuzzError):
                assert titles(converted, edited(converted, tmp_path, setting(*path, to=junk), file)), path
