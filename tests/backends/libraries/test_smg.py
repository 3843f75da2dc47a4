"""`smg:URL` against smg 1.13.0 with Kimi K3: its recorded replies, and the server itself."""

import pytest

from compared_server import AWKWARD, compared, encodes, recorded_and_live
from foreign_hosts import host
from tokfuzz.backends.process import served
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.errors import LoadError
from tokfuzz.model.case import make_call
from tokfuzz.model.results import unpack


@recorded_and_live(pytest.mark.heavy)
def smg(request, kimi):
    def start():
        return served(resolve_backend("smg:1.13.0"), kimi)

    with compared(request, "smg-kimi-k3", start, kimi, "smg:{}") as server:
        yield server


def test_prompts_share_a_request(smg):
    assert smg.results(*encodes("", AWKWARD, "a<|open|>b")) == ["agreed"] * 3
    assert len(smg.server.seen) == 1


def test_decoding_agrees_with_and_without_skipping(smg):
    calls = [make_call("decode", [64, 163585, 163587], skip_special_tokens=skip) for skip in (False, True)]
    assert smg.results(*calls) == ["agreed"] * 2


def test_curl_alone_gives_the_same_answer(smg, tmp_path):
    (call,) = encodes(AWKWARD)
    assert smg.by_curl(call, tmp_path) == unpack(smg.expected(call))


def test_a_wrong_model_is_named(smg):
    with pytest.raises(LoadError, match="other"):
        host(f"smg:{smg.server.url},model=other", smg.tokenizer).ready()
