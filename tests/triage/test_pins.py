"""A finding explains its own bug on other inputs, and no second bug of the same symptom. The bugs are planted."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence, Finding, same_cause
from tokfuzz.model.serialize import from_data
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.triage import triage
from tokfuzz.triage.triggers import compile_trigger

BACKEND = """
import re, unicodedata
from pathlib import Path
from tokenizers import Tokenizer

def fail(): raise RuntimeError("tokenization failed")

class load:
    '''PLANTED bugs.'''
    def __init__(self, path):
        self.tokenizer = Tokenizer.from_file(str(min(Path(path).rglob("tokenizer.json"))))
        self.cache = {{}}
    def ids(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids
    def cached(self, text, *keys):
        ids = next((self.cache[key] for key in keys if key in self.cache), None) or self.ids(text)
        self.cache = dict.fromkeys(keys, ids)
        return ids
    def encode(self, text):
        ids = self.ids
        return {encode}
    def decode(self, ids, skip_special_tokens):
        text = self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)
        return {decode}
"""


def bench_of(tokenizer, folder, encode="ids(text)", decode="text"):
    (folder / "planted.py").write_text(BACKEND.format(encode=encode, decode=decode))
    return Bench(make_lineup(tokenizer, [str(folder / "planted.py")]))


def judge_of(bench):
    return Judge(bench, next(iter(bench.candidates)), "reference")


def observed(bench, case):
    verdict = judge_of(bench).verdict(case, cold=True)
    assert verdict.diverged, case
    return Observation(case, verdict)


def finding_of(bench, case, known=()):
    divergence = Divergence(judge_of(bench).spec, "reference", observed(bench, case).verdict.kind, case)
    return triage(bench, divergence, known, 60).result


def attribution(bench, finding, case):
    retest = Retester(judge_of(bench), distrusts_state=True)
    return KnownFindings([finding], bench.tokens).attribute("reference", [observed(bench, case)], retest)[0]


def encode(*texts):
    return tuple(Call("encode", text) for text in texts)


PAGE = "Some words on a page. " * 5
PAIRS = {
    "dropped": (
        r"ids(text.replace('\x7f', ''))", r"ids(re.sub('[\x7f\u200b]', '', text))",
        ["a\x7fb"], ["\x7f\x7f one"], ["a\x7fb\u200bc"],
    ),
    "two characters apart": (
        r"ids(text) + [0] * ('\x7f' in text and '\x01' in text)",
        r"ids(text) + [0] * ('\x7f' in text and '\x01' in text or bool(re.search('[\x7f\x01]~', text)))",
        ["\x7f a \x01"], ["\x01 one two \x7f"], ["\x7f~"],
    ),
    "a range": (
        r"ids(re.sub('[\u2190-\u21ff]', '', text))", r"ids(re.sub('[\u2190-\u22ff]', '', text))",
        ["a\u2192b"], ["\u21e8 \u2191"], ["a\u2200b"],
    ),
    "one message": (
        r"fail() if '\0' in text else ids(text)", r"fail() if re.search('[\0\u4e00-\u9fff]', text) else ids(text)",
        ["a\0"], ["\0 b \0"], ["\0中"],
    ),
    "what follows": (
        r"ids(re.sub('\r(?!\n)', '', text))", r"ids(text.replace('\r', ''))",
        ["a\rb"], ["a \r"], ["a\r\nb"],
    ),
    "the end of a run": (
        r"ids(text) + [0] * bool(re.search(r'\n\n\S', text))", r"ids(text) + [0] * bool(re.search(r'\n\n\S|~', text))",
        ["\n\na"], ["\n" * 900 + "a"], ["a~"],
    ),
    "an edge": (
        "ids(text.removeprefix(' '))", "ids(text.removeprefix(' ').replace('  ', ' '))",
        [" a b"], [" 1"], ["a  b"],
    ),
    "a normal form": (
        "ids(unicodedata.normalize('NFC', text))", "ids(unicodedata.normalize('NFKC', text))",
        ["e\u0301"], ["\u1100\u1161 \u212b"], ["\ufb01"],
    ),
    "runs": (
        "ids(re.sub(' {301,}', ' ', text))", "ids(re.sub(' {301,}|\\n{301,}', ' ', text))",
        [" " * 999], ["a" + " " * 350 + "b"], ["\n" * 999],
    ),
    "sizes": (
        "ids(text)[:200]", r"ids(re.sub(r'\d{60,}', '1', text))[:200]",
        [PAGE * 30], ["中文" * 200], [PAGE * 30 + "7" * 80 + PAGE, "7" * 80],
    ),
    "a count": (
        "ids(text)[:-1] if text.count('\\n') > 40 else ids(text)",
        "ids(text)[:-1] if max(text.count('\\n'), text.count(',')) > 40 else ids(text)",
        ["line\n" * 90], ["a long line\n" * 45], ["a, " * 90],
    ),
    "caches": (
        "self.cached(text, text[:50])", "self.cached(text, text[:50], 'end' + text[-50:])",
        [PAGE + "a", PAGE + "b"], ["7" * 80, "7" * 99], ["a" + PAGE, "b" + PAGE],
    ),
    "splits": (
        r"[i for p in re.split('(?<=[a-z])(?=[A-Z])', text) for i in ids(p)]",
        r"[i for p in re.split('(?<=[a-z])(?=[A-Z])|(?<=_)(?=_)', text) for i in ids(p)]",
        [" YouTube"], [" iPhone McDonald"], ["a__b"],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("one", "both", "first", "again", "second"), PAIRS.values(), ids=PAIRS)
def test_a_finding_explains_its_own_bug_and_no_other(tmp_path, gpt2, one, both, first, again, second):
    with bench_of(gpt2, tmp_path, one) as bench:
        finding = finding_of(bench, encode(*first))
        assert attribution(bench, finding, encode(*again)).finding == finding
    with bench_of(gpt2, tmp_path, both) as bench:
        assert attribution(bench, finding, encode(*second)).finding is None
        pin = replace(finding, status="pinned")
        assert isinstance(finding_of(bench, encode(*second), [pin]), Finding)


def test_a_decoder_that_drops_one_space_does_not_explain_another(tmp_path, gpt2):
    def ids(text):
        return (Call("decode", list(memoryview(bench.host("tokenizers").run(encode(text))[0]).cast("I"))),)

    with bench_of(gpt2, tmp_path, decode="text.replace(' .', '.')") as bench:
        finding = finding_of(bench, ids("a . b"))
        assert attribution(bench, finding, ids("wait ... what")).finding == finding
    with bench_of(gpt2, tmp_path, decode="text.replace(' .', '.').replace('  ', ' ')") as bench:
        assert attribution(bench, finding, ids("a .   b")).finding is None


def test_a_trigger_in_decoded_text_matches_only_ids(gpt2):
    trigger = compile_trigger({"type": "slots", "slots": [{"chars": "!"}], "plain_id": 64}, TokenTable(gpt2))
    calls = [Call("decode", [0]), Call("encode", "!"), Call("chat", [{"role": "user", "content": "!"}])]
    assert [trigger.matches(Observation((call,), Verdict("diverged"))) for call in calls] == [
        True,
        False,
        False,
    ]


def test_a_retest_without_an_answer_explains_nothing(tmp_path, gpt2):
    declines = "(_ for _ in ()).throw(NotImplementedError) if 'Z' in text and '\\x7f' not in text"
    with bench_of(gpt2, tmp_path, declines + r" else ids(text.replace('\x7f', ''))") as bench:
        finding = finding_of(bench, encode("a\x7f"))
        assert attribution(bench, finding, encode("Z\x7f")).rest.case == encode("Z\x7f")


def test_a_limit_on_ids_shrinks_to_an_id_for_each_character(tmp_path, gpt2):
    with bench_of(gpt2, tmp_path, "ids(text)[:200]") as bench:
        finding = finding_of(bench, encode(PAGE * 30))
    assert len(finding.case[0].payload) == 201
    assert finding.title.endswith("for text of 201 tokens or more")


def test_no_limit_is_claimed_if_the_texts_below_it_get_no_answer(tmp_path, gpt2):
    declines = "(_ for _ in ()).throw(NotImplementedError) if 'mat' in text and 120 < len(ids(text)) <= 200"
    with bench_of(gpt2, tmp_path, declines + " else ids(text)[:200]") as bench:
        assert "tokens or more" not in finding_of(bench, encode(PAGE * 30)).title


def test_a_usual_text_wins_over_a_shorter_unusual_one(tmp_path, gpt2):
    with bench_of(gpt2, tmp_path, r"ids(text) + [0] * bool(re.search(r' \xb2|  \d', text))") as bench:
        assert finding_of(bench, encode("x \xb2")).case == encode("  1")


def test_stored_findings_that_merely_look_alike_are_different_causes():
    def stored(name):
        path = Path(__file__).parents[2] / "crashes" / "known" / name / "fixture.json"
        return from_data(json.loads(path.read_bytes())["finding"], Finding)

    form_feed, unassigned = stored("iree-tokenizer-form-feed"), stored("iree-tokenizer-unassigned")
    assert same_cause(form_feed, form_feed)
    assert not same_cause(form_feed, unassigned)
    long_s = stored("fastokens-long-s-contraction")
    assert not same_cause(long_s, replace(long_s, case=encode("world")))
