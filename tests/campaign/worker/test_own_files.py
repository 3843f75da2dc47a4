"""Inputs are also generated from the tokens that only a candidate's own tokenizer files (`files=`) have."""

import pytest
import tokenizers

from running import findings_of
from tokfuzz.tokenizer.describe import describe, describe_together
from tokfuzz.tokenizer.load import load_tokenizer


@pytest.fixture
def copy(smollm2, tmp_path):
    edited = tokenizers.Tokenizer.from_file(str(smollm2.folder / "tokenizer.json"))
    edited.add_tokens(["<tool_call>"])
    edited.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


def test_only_the_additions_get_the_focus(smollm2, copy):
    both = describe_together(smollm2, [smollm2, load_tokenizer(str(copy))])
    assert both.markers == (*describe(smollm2).markers, "<tool_call>")
    assert (both.focus, both.size) == (("<tool_call>",), smollm2.size + 1)


@pytest.mark.integration
def test_an_added_token_is_a_finding(smollm2, copy):
    finding, *_ = findings_of(copy / "out", f"tokenizers,files={copy}", tokenizer=smollm2.ref.source)
    assert finding.case[-1].payload == "<tool_call>"
