import json

import pytest
import riptoken
import tiktoken
import tokenizers
from fastokens import _native as fastokens

from tokfuzz.model.case import make_call
from tokfuzz.model.finding import Mutation
from tokfuzz.tokenizer.formats.document import document_of
from tokfuzz.tokenizer.formats.ranks import read_ranks
from tokfuzz.tokenizer.shrink.compact import compact_form, rebuilding_code
from tokfuzz.tokenizer.shrink.search import shrink_tokenizer, shrink_with_case
from tokfuzz.tokenizer.variants.build import apply_mutation


def encoding(text):
    return (make_call("encode", text),)


def rebuilt(tokenizer, **options):
    names = {}
    exec(rebuilding_code(json.loads(json.dumps(compact_form(tokenizer, **options)))), names)
    return names


def library(tokenizer):
    """Loaded from the compact form, which must hold the whole of the file."""
    loaded = tokenizers.Tokenizer.from_str(json.dumps(rebuilt(tokenizer, as_json=True)["document"]))
    assert (
        loaded.to_str()
        == tokenizers.Tokenizer.from_file(str(tokenizer.folder / tokenizer.json_file)).to_str()
    )
    return loaded


def riptoken_differs(tokenizer, case):
    ranks, text = read_ranks(tokenizer.folder / tokenizer.rank_file), case[0].payload
    reference = tiktoken.Encoding("test", pat_str=tokenizer.pattern, mergeable_ranks=ranks, special_tokens={})
    return list(riptoken.CoreBPE(ranks, {}, tokenizer.pattern).encode_ordinary(text)) != reference.encode(
        text
    )


def test_long_piece_needs_one_merge(kimi, tmp_path):
    small, case = shrink_with_case(kimi, encoding(" " * 500), riptoken_differs, seconds=60, folder=tmp_path)
    form = compact_form(small)
    assert (small.size, form["tokens"], form["specials"], case) == (257, {"  ": 256}, {}, encoding(" " * 501))
    assert rebuilt(small)["ranks"] == read_ranks(small.folder / small.rank_file)
    assert riptoken_differs(small, case) and len(rebuilding_code(form)) < 200


def test_search_tries_few_candidates_and_leaves_only_its_result(builtin, tmp_path):
    case, tried = encoding("hello" + "a" * 601), []

    def fails(candidate):
        tried.append(candidate)
        return riptoken_differs(candidate, case)

    small = shrink_tokenizer(builtin, case, fails, seconds=60, folder=tmp_path)
    assert small.size == 257 and len(tried) <= 12
    assert list(tmp_path.iterdir()) == [small.folder]


def test_none_if_no_subset_fails_or_time_is_up(builtin, tmp_path):
    assert shrink_tokenizer(builtin, encoding("a"), lambda _: False, seconds=60, folder=tmp_path) is None
    assert shrink_tokenizer(builtin, encoding("a"), lambda _: True, seconds=0, folder=tmp_path) is None
    assert not list(tmp_path.iterdir())


def test_missing_byte_keeps_its_hole(gpt2):
    def fastokens_raises(candidate):
        loaded = fastokens.Tokenizer.from_file(str(candidate.folder / candidate.json_file))
        try:
            loaded.encode("hello\r")
        except ValueError:
            return library(candidate).encode("\r").ids == []
        return False

    variant = apply_mutation(gpt2, Mutation("missing_byte", {"byte": 13}, ""))
    form = compact_form(shrink_tokenizer(variant, encoding("hello\r"), fastokens_raises, seconds=60))
    assert (form["missing_bytes"], form["document"]["model"]["vocab"]) == ([13], {})


@pytest.mark.parametrize(("name", "token"), [("gpt2", "Ġworld"), ("bert", "world"), ("t5", "▁world")])
def test_each_model_type_shrinks_to_the_token_that_matters(name, token, request):
    tokenizer, text = request.getfixturevalue(name), "Hello big world again"

    def has_token(candidate):
        loaded = library(candidate)
        return loaded.token_to_id(token) in loaded.encode(text).ids

    small = shrink_tokenizer(tokenizer, encoding(text), has_token, seconds=60)
    assert has_token(small) and small.size <= (261 if name == "gpt2" else 30)
    assert document_of(small)["normalizer"] is None and len(rebuilding_code(compact_form(small))) < 1500


@pytest.mark.parametrize("name", ["builtin", "gpt2", "bert", "t5"])
def test_decoded_ids_keep_their_meaning(name, request):
    tokenizer = request.getfixturevalue(name)
    ids = [64, 2000, tokenizer.markers[-1].id, 200, tokenizer.size + 5]
    whole = tokenizers.Tokenizer.from_file(str(tokenizer.folder / tokenizer.json_file))
    small = shrink_tokenizer(tokenizer, (make_call("decode", ids),), lambda _: True, seconds=60)
    assert list(map(library(small).id_to_token, ids)) == list(map(whole.id_to_token, ids))
    assert len(rebuilding_code(compact_form(small))) < 2000
    if small.rank_file:
        assert rebuilt(small)["ranks"] == read_ranks(small.folder / small.rank_file)


def test_holes_are_filled_for_a_library_that_refuses_them(gpt2):
    def loads(candidate):
        try:
            return (
                fastokens.Tokenizer.from_file(str(candidate.folder / candidate.json_file)).decode([995])
                == " world"
            )
        except ValueError:
            return False

    small = shrink_tokenizer(gpt2, (make_call("decode", [995]),), loads, seconds=60)
    assert library(small).decode([995]) == " world"
