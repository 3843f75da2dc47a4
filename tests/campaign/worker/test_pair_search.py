"""The backends here have PLANTED slips in the split pattern."""

import pytest

from running import findings_of
from tokfuzz import Settings, run_campaign
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.tokens import token_bytes
from tokfuzz.tokenizer.variants.build import apply_mutation
from tokfuzz.tokenizer.variants.byte_pairs import MUTATION

CUTS = """
from pathlib import Path
import regex
from tokenizers import Tokenizer

class load:
    def __init__(self, path):
        self.tokenizer = Tokenizer.from_file(str({file}))

    def encode(self, text):
        pieces = regex.split({place!r}, text, flags=regex.V1)
        return [i for piece in pieces for i in self.tokenizer.encode(piece, add_special_tokens=False).ids]
"""
GIVEN = 'min(Path(path).rglob("tokenizer.json"))'
# No token of the built-in vocabulary spans two letters of this class, but a pair of bytes does.
UNSPANNED = r"(?<=\p{Lt})(?=\p{Lt})"


def backend(folder, place, file=GIVEN):
    (folder / "cuts.py").write_text(CUTS.format(place=place, file=file), encoding="utf-8")
    return str(folder / "cuts.py")


def short_campaign(folder, spec):
    return run_campaign(
        Settings(backends=[spec], dir=folder, families=["byte_pairs"], time=2, workers=1, seed=1)
    )


def test_the_variant_has_every_pair_and_reads_alike_in_both_formats():
    lineup = make_lineup(load_tokenizer("builtin"), ["tokenizers"])
    with Bench.of_variant(lineup, MUTATION) as bench:
        assert sum(len(token) == 2 for token in token_bytes(bench.tokenizer)) == 41_728
        calls = [
            Call("encode", text) for text in ("it's 1234", "中文\r\n  😀", bench.tokenizer.markers[0].text)
        ]
        assert bench.candidates["tokenizers"].run(calls) == bench.references["tiktoken"].run(calls)


def test_only_a_byte_level_model_has_the_variant(gpt2, bert):
    assert apply_mutation(gpt2, MUTATION).size == 256 + 41_728 + 1
    with pytest.raises(TokfuzzError, match="not a plain byte-level BPE"):
        apply_mutation(bert, MUTATION)


@pytest.mark.integration
def test_a_slip_that_few_tokens_show_is_carried_back(tmp_path, gpt2):
    spec = backend(tmp_path, r"(?<=\p{Lo})(?=\p{Lm})")
    (finding,) = findings_of(tmp_path, spec, tokenizer=gpt2.ref.source, families=["byte_pairs"])
    assert finding.mutation is None and finding.kind == "ids"


@pytest.mark.integration
def test_a_latent_slip_is_reported_only_with_variants(tmp_path):
    spec = backend(tmp_path, UNSPANNED)
    assert not short_campaign(tmp_path / "default", spec).findings

    (finding,) = findings_of(tmp_path / "variants", spec, families=["byte_pairs"], mutate_tokenizer=True)
    assert finding.mutation == MUTATION and finding.title.endswith("(latent)")


def test_a_backend_that_ignores_the_files_it_is_given_raises_no_alarm(tmp_path):
    tokenizer = load_tokenizer("builtin")
    spec = backend(tmp_path, "(?!)", repr(str(tokenizer.folder / tokenizer.json_file)))
    settings = Settings(
        backends=[spec],
        dir=tmp_path,
        families=["byte_pairs", "short"],
        time=2,
        workers=1,
        mutate_tokenizer=True,
    )
    assert not run_campaign(settings).findings
