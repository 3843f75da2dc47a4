"""Our files in other releases of the libraries that read them."""

import pytest

from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import make_call
from tokfuzz.tokenizer.shrink.compact import compact_form
from tokfuzz.tokenizer.shrink.search import shrink_tokenizer

pytestmark = pytest.mark.integration


def run(spec, tokenizer, calls):
    with Host(resolve_backend(spec), tokenizer) as host:
        return host.run(calls)


@pytest.mark.parametrize(
    "spec", ["fastokens==0.3.0", "fastokens==0.3.2", "tokenizers==0.20.3", "tokenizers==1.0.0"]
)
@pytest.mark.parametrize("name", ["builtin", "kimi", "tekken"])
def test_conversion_loads(spec, name, request):
    tokenizer = request.getfixturevalue(name)
    calls = [make_call("encode", f"Hello, wide   world 12345 中文\r\n{tokenizer.markers[1].text} x")]
    assert run(spec, tokenizer, calls) == run("tiktoken", tokenizer, calls)


def test_a_two_call_bug_survives_shrinking(llama3):
    case = tuple(make_call("encode", "a" * 4094 + tail) for tail in ("  x", "  "))

    def differs(candidate, spec="fastokens==0.3.2"):
        return run(spec, candidate, case) != run("tiktoken", candidate, case)

    small = shrink_tokenizer(llama3, case, differs, seconds=60)
    assert len(compact_form(small)["tokens"]) == 1
    assert differs(small) and not differs(small, "fastokens")
