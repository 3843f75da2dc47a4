import json
import shutil

import pytest
import tokenizers

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Mutation
from tokfuzz.model.serialize import from_data, to_data
from tokfuzz.tokenizer.builtin import builtin_folder
from tokfuzz.tokenizer.describe import describe
from tokfuzz.tokenizer.formats.document import document_of
from tokfuzz.tokenizer.formats.patterns import respellings
from tokfuzz.tokenizer.hazards import hazards
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.variants import build as variants
from tokfuzz.tokenizer.variants.build import apply_mutation
from tokfuzz.tokenizer.variants.mutations import KINDS, draw_mutation


def library(tokenizer):
    return tokenizers.Tokenizer.from_file(str(tokenizer.folder / tokenizer.json_file))


def ids(tokenizer, texts):
    loaded = library(tokenizer)
    return [loaded.encode(text).ids for text in texts]


def first(tokenizer, kind):
    return next(m for index in range(len(KINDS)) if (m := draw_mutation(tokenizer, 0, index)).kind == kind)


def test_draws_repeat_and_cover_every_kind_first(gpt2):
    drawn = [draw_mutation(gpt2, 7, index) for index in range(len(KINDS))]
    assert [mutation.kind for mutation in drawn] == list(KINDS)
    assert drawn == [draw_mutation(gpt2, 7, index) for index in range(len(KINDS))]
    assert [from_data(json.loads(json.dumps(to_data(m))), Mutation) for m in drawn] == drawn
    assert len({draw_mutation(gpt2, seed, 0).arguments["byte"] for seed in range(30)}) > 10


def test_kinds_that_do_not_apply_are_left_out(bert):
    kinds = {draw_mutation(bert, 0, index).kind for index in range(len(KINDS))}
    assert kinds == set(KINDS) - {"missing_byte", "ignore_merges", "pattern"}


@pytest.mark.parametrize("kind", ["missing_byte", "truncation", "padding", "added_token", "normalizer"])
def test_focus_shows_the_change(builtin, kind):
    variant = apply_mutation(builtin, first(builtin, kind))
    assert (variant.format, variant.rank_file, variant.origin, variant.ref) == (
        "json",
        None,
        None,
        builtin.ref,
    )
    focus = describe(variant).focus
    assert ids(variant, focus) != ids(builtin, focus)
    assert variant.size == library(variant).get_vocab_size()


def test_transformers_honours_variants(builtin):
    from transformers import AutoTokenizer

    for index in range(3 * len(KINDS)):
        variant = apply_mutation(builtin, draw_mutation(builtin, 1, index))
        loaded = AutoTokenizer.from_pretrained(variant.folder)
        same = [loaded.encode(text) for text in variant.focus] == ids(variant, variant.focus)
        assert same == (variant.mutation.kind not in ("truncation", "padding")), variant.mutation


def test_respelled_patterns_split_alike(builtin):
    for spelling in respellings(builtin.pattern):
        variant = apply_mutation(builtin, Mutation("pattern", {"pattern": spelling}, ""))
        assert variant.pattern == spelling
        assert ids(variant, variant.focus) == ids(builtin, variant.focus)


def test_cache_of_variants_is_bounded(builtin, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path))
    monkeypatch.setattr(variants, "VARIANTS_KEPT", 3)
    monkeypatch.setattr("tokfuzz.cache.TRANSIENT_HELD", 1)
    made = [apply_mutation(builtin, draw_mutation(builtin, 0, index)) for index in range(6)]
    assert len(list((tmp_path / "variants").glob("*.done"))) == 3
    assert [variant.folder.exists() for variant in made] == [False] * 3 + [True] * 3
    assert apply_mutation(builtin, made[0].mutation).folder.exists()


@pytest.mark.parametrize(
    ("kind", "arguments"), [("other", {}), ("missing_byte", {"byte": 97}), ("padding", {})]
)
def test_stored_mutation_that_does_not_apply(builtin, kind, arguments):
    with pytest.raises(TokfuzzError, match="does not apply"):
        apply_mutation(builtin, Mutation(kind, arguments, "a change"))


@pytest.mark.parametrize("name", ["builtin", "kimi", "gpt2", "bert", "t5", "xlmr", "llama3", "tekken"])
def test_healthy_files_have_no_hazards(name, request):
    assert hazards(request.getfixturevalue(name)) == []


def test_smollm2_lacks_bytes(smollm2):
    (warning,) = hazards(smollm2)
    assert "0x04" in warning


BOS_PROCESSOR = {"type": "BertProcessing", "cls": ["<|bos|>", 3087], "sep": ["<|eos|>", 3088]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.update(truncation={"max_length": 8}), "truncation block"),
        (lambda d: d.update(padding={"strategy": "BatchLongest"}), "padding block"),
        (lambda d: d.update(normalizer={"type": "NFC"}), "the ranks do not"),
        (lambda d: d.update(post_processor=BOS_PROCESSOR), "gets two"),
        (lambda d: d["added_tokens"][1].update(rstrip=True), "rstrip is set on '<|eos|>'"),
        (lambda d: d["added_tokens"].pop(), "configured token '<|reserved_7|>'"),
    ],
)
def test_each_hazard_gives_one_warning(builtin, tmp_path, change, words):
    model = shutil.copytree(builtin_folder(), tmp_path / "model")
    document = document_of(builtin)
    change(document)
    (model / "tokenizer.json").write_text(json.dumps(document))
    (warning,) = hazards(load_tokenizer(str(model)))
    assert words in warning
