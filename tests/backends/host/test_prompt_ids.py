"""The option `prompt_ids`: what it means to a host, how it is stored, and how it shrinks."""

import math
from types import SimpleNamespace

import pytest

from tokfuzz.backends.host.dispatch import handlers_for, load_handlers
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import make_call
from tokfuzz.model.case_json import case_from_json, case_to_json
from tokfuzz.model.results import unpack
from tokfuzz.triage.shrink import Shrinker


def handlers_of(tokenizer):
    return load_handlers("libraries.tokenizers.adapter", tokenizer.for_host(), {})


def test_a_word_keeps_its_space_after_a_prompt(t5):
    handlers = handlers_of(t5)
    prompt, word = (unpack(handlers["encode"](text, {})) for text in ("Hello", "world"))
    assert handlers["decode"](word, {}) == "world"
    assert handlers["decode"](word, {"prompt_ids": prompt}) == " world"


def test_a_prompt_that_ends_inside_a_character_has_no_expected_text(builtin):
    handlers = handlers_of(builtin)
    first, *rest = unpack(handlers["encode"]("\U0001d11e", {}))
    with pytest.raises(NotImplementedError, match="depends on the ids after it"):
        handlers["decode"](rest, {"prompt_ids": [first]})


def test_a_library_streams_after_a_prompt(t5):
    handlers = handlers_of(t5)
    prompt, word = (unpack(handlers["encode"](text, {})) for text in ("Hello", "world"))
    assert handlers["decode_stream"](word, {"prompt_ids": prompt}) == " world"


def test_a_stream_that_takes_no_prompt_is_unsupported():
    handlers = handlers_for(
        SimpleNamespace(encode=list, decode_stream=lambda ids, skip_special_tokens: ["a"])
    )
    assert "prompt_ids" not in handlers
    with pytest.raises(NotImplementedError, match="prompt_ids"):
        handlers["decode_stream"]([70], {"prompt_ids": [70]})


def test_it_is_stored_only_when_set_and_read_as_ids():
    assert case_to_json((make_call("decode_stream", [1], prompt_ids=[]),)) == {
        "calls": [{"op": "decode_stream", "ids": [1]}]
    }
    case = (make_call("decode_stream", [1], prompt_ids=[2, 3]),)
    assert case_from_json(case_to_json(case)) == case
    with pytest.raises(TokfuzzError, match=r"prompt_ids\[1\]"):
        case_from_json({"calls": [{"op": "decode_stream", "ids": [1], "prompt_ids": [2, -3]}]})


@pytest.mark.parametrize(("needed", "options"), [(set(), {}), ({300}, {"prompt_ids": [300]})])
def test_a_prompt_shrinks_to_what_a_bug_needs(needed, options):
    def shows(case):
        case_from_json(case_to_json(case))
        return needed <= set(case[-1].option("prompt_ids"))

    shrinker = Shrinker(
        (make_call("decode_stream", [5], prompt_ids=[7, 300, 9]),), shows, math.inf, [], 64, None
    )
    shrinker.run()
    assert shrinker.best[-1].options == options
