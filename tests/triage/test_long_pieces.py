from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.triage import Explained, triage


def test_a_long_piece_is_one_cause_even_if_most_of_it_has_no_merges():
    def divergence(text):
        return Divergence("riptoken", "reference", "ids", (Call("encode", text),))

    with Bench(make_lineup(load_tokenizer("builtin"), ["riptoken"])) as bench:
        finding = triage(bench, divergence("a" * 501), [], 60).result
        for text in ("\u0890" * 160 + "." * 35, "中" * 160 + "a" * 35):
            assert triage(bench, divergence(text), [finding], 60).result == Explained(finding.id)
