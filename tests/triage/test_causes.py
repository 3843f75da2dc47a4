"""One cause is one finding, whichever of its inputs comes first; two causes stay two. The bugs are planted."""

from dataclasses import replace

import pytest

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence, Finding, Harm, joined
from tokfuzz.triage.reach.relatives import with_relatives
from tokfuzz.triage.triage import Explained, triage

BACKEND = """
import re
from pathlib import Path
from tokenizers import Tokenizer

class load:
    '''PLANTED bug.'''
    def __init__(self, path):
        self.tokenizer = Tokenizer.from_file(str(min(Path(path).rglob("tokenizer.json"))))
    def encode(self, text):
        ids = lambda text: self.tokenizer.encode(text, add_special_tokens=False).ids
        return {encode}
    def decode(self, ids, skip_special_tokens):
        text = self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)
        return {decode}
"""


def triaged(tokenizer, spec, calls):
    findings = {}
    with Bench(make_lineup(tokenizer, [spec])) as bench:
        for call in calls:
            case = (Call("encode", call) if isinstance(call, str) else call,)
            verdict = Judge(bench, spec, "reference").verdict(case)
            assert verdict.diverged, case
            result = triage(
                bench, Divergence(spec, "reference", verdict.kind, case), list(findings.values()), 60
            ).result
            assert isinstance(result, Finding | Explained)
            if isinstance(result, Finding):
                findings[result.id] = result
            elif result.cause:
                known = findings[result.finding_id]
                findings[known.id] = replace(known, cause=joined(known.cause, result.cause))
    return list(findings.values())


def backend(folder, encode="ids(text)", decode="text"):
    (folder / "planted.py").write_text(BACKEND.format(encode=encode, decode=decode))
    return str(folder / "planted.py")


def test_all_long_runs_that_riptoken_gets_wrong_are_one_finding(kimi):
    texts = [
        "x" + " " * 1000,
        "\r" * 701,
        "哈" * 401,
        "-" * 333 + "\x1c" + "-" * 333,
        "-=" * 190 + "\n" * 201,
        "Ab" + "c" * 801,
    ]
    (finding,) = triaged(kimi, "riptoken", texts)
    assert finding.title == "riptoken: ids differ for runs of 500 bytes or more"
    assert "agrees at N = 499 and differs from 500 (but not at" in finding.explanation.boundary
    assert "counts bytes" in finding.explanation.boundary
    assert finding.explanation.stage == "merge"


@pytest.mark.parametrize(
    ("encode", "texts"),
    [
        # A full buffer. These texts have only their number of tokens in common.
        (
            "ids(text)[:-1] if len(ids(text)) > max(32, len(text) // 2) else ids(text)",
            ["\x01" * 50, "a." * 30, "ࠀ" * 20],
        ),
        # A splitter that misses digits after a space, in any script.
        (
            r"[i for p in re.split(r'(?<=  )(?=\d)|(?= ²)|(?<= )(?= \d)', text) for i in ids(p)]",
            ["a   1", "x   ٣"],
        ),
    ],
)
def test_minimal_cases_of_one_cause_are_one_finding(tmp_path, gpt2, encode, texts):
    assert len(triaged(gpt2, backend(tmp_path, encode), texts)) == 1


@pytest.mark.integration
def test_a_decoder_that_drops_one_sign_is_one_finding(tmp_path, bert):
    calls = [Call("decode", [token]) for token in (27663, 30482, 29722)]
    (finding,) = triaged(bert, backend(tmp_path, decode="text.replace('##', '')"), calls)
    assert 'for the ids of "##' in finding.title


@pytest.mark.parametrize(
    ("condition", "texts"),
    [
        (r"'\r' in text or 'é' in text", ["one\rtwo", "un café"]),
        (r"' ' * 300 in text or re.search(r'\d{400}', text)", ["a" + " " * 900, "1234" * 200]),
        (r"text.endswith(' ') or '\t\t' in text", ["a b ", "a \t\t b"]),
    ],
)
def test_two_causes_with_one_symptom_stay_two(tmp_path, gpt2, condition, texts):
    spec = backend(tmp_path, f"ids(text) + [0] if {condition} else ids(text)")
    assert len(triaged(gpt2, spec, texts)) == 2


def test_a_second_bug_behind_a_known_one_is_found(tmp_path, gpt2):
    spec = backend(tmp_path, r"ids(text.replace('\r', '').replace('\u2003', ' '))")
    first, second = triaged(gpt2, spec, ["a\rb", "a\rb\u2003c"])
    assert [f.case[0].payload for f in (first, second)] == ["\r", "\u2003"]
    assert first.explanation.harm == Harm.TEXT_LOST_OR_CHANGED


def test_newer_unicode_tables_are_one_finding_labelled_so(tmp_path, gpt2):
    spec = backend(tmp_path, r"ids(re.sub('[\u07fd\U0001e140-\U0001e14f\U00011f00-\U00011f10]', '', text))")
    (finding,) = triaged(gpt2, spec, ["a\U0001e143b", "\u07fd", "x \U00011f05"])
    assert finding.explanation.harm == Harm.UNICODE_TABLE_DRIFT


@pytest.mark.integration
def test_newer_unicode_tables_are_one_finding_beside_any_neighbour(tmp_path, bert):
    spec = backend(tmp_path, r"ids(re.sub('([\u2e53-\u2e5d\u061d\U00011f43-\U00011f4f])', r' \1 ', text))")
    (finding,) = triaged(bert, spec, ["a\u2e5d", "\u2e5da", "\U00011f44a"])
    assert finding.explanation.harm == Harm.UNICODE_TABLE_DRIFT
    assert with_relatives(finding) is None


def test_a_bug_on_a_row_of_any_one_character_does_not_explain_all_longer_text(tmp_path, gpt2):
    cut = r"re.sub(r'(.)\1\1(?=\1\1)|wor(?=ld)', '\\g<0>\uf8f0', text).split('\uf8f0')"
    spec = backend(tmp_path, f"[i for piece in {cut} for i in ids(piece)]")
    row, _ = triaged(gpt2, spec, ["aaaaa", "hello world"])
    assert row.cause.triggers[0]["type"] == "slots"


def test_the_unknown_token_is_no_control_id(bert):
    with Bench(make_lineup(bert, ["tokenizers"])) as bench:
        verdict = Judge(bench, "tokenizers", "control").verdict((Call("encode_ordinary", "\u0378"),))
    assert verdict.result == "agreed"


def test_a_character_whose_category_changed_is_drift_too(tmp_path, gpt2):
    spec = backend(tmp_path, r"ids(re.sub('[\u1734\u07fd\U0001e140-\U0001e14f]', '', text))")
    (finding,) = triaged(gpt2, spec, ["a\u1734b", "\u07fd"])
    assert finding.explanation.harm == Harm.UNICODE_TABLE_DRIFT


@pytest.mark.integration
def test_two_known_decoder_bugs_in_one_text_are_no_third_finding(tmp_path, bert):
    calls = [Call("decode", ids) for ids in ([30482], [1037, 999], [22919, 1010], [2549, 1012])]
    spec = backend(tmp_path, decode=r"re.sub('(?<=[^ ])([!,.])', r' \1', text.replace('##', ''))")
    assert len(triaged(bert, spec, calls)) == 2


def test_one_odd_character_is_one_finding_whatever_its_symptom(tmp_path, bert):
    spec = backend(tmp_path, r"ids(text.replace('\x85', ' '))")
    (finding,) = triaged(bert, spec, ["a\x85a", "\u0488\x85\u0660"])
    assert finding.explanation.stage != "merge"


def test_a_marker_in_disguise_is_named_in_the_title(tmp_path, gpt2):
    wide = "".join(chr(ord(char) + 0xFEE0) for char in "<|endoftext|>")
    spec = backend(tmp_path, f"ids(text.replace({wide!a}, '<|endoftext|>'))")
    (finding,) = triaged(gpt2, spec, [f"a {wide}"])
    assert finding.title.endswith('for text that normalizes to the marker "<|endoftext|>"')


def test_a_cut_before_the_last_space_of_a_run_is_blamed_on_splitting(tmp_path, smollm2):
    spec = backend(tmp_path, r"[i for p in re.split('(?<= )(?= \x0b)', text) for i in ids(p)]")
    (finding,) = triaged(smollm2, spec, ["a  \x0b"])
    assert finding.explanation.stage == "split"


@pytest.mark.parametrize("echo", ["text", "repr(text)"])
def test_an_error_that_repeats_its_input_is_shrunk_and_listed_once(tmp_path, gpt2, echo):
    spec = backend(
        tmp_path, f"(_ for _ in ()).throw(ValueError('bad: ' + {echo})) if '~^' in text else ids(text)"
    )
    (finding,) = triaged(gpt2, spec, ["~^ and so on" * 90, "some ~^ words", "~^!"])
    assert finding.case[0].payload == "~^"


def test_a_lone_surrogate_that_spoils_wide_characters_anywhere_in_the_text_is_one_finding(bert, tmp_path):
    spoiled = r"re.sub('[\ud800-\udfff\U00010000-\U0010ffff]', '\ufffd', text)"
    spec = backend(tmp_path, encode=rf"ids({spoiled} if re.search('[\ud800-\udfff]', text) else text)")
    (finding,) = triaged(bert, spec, ["\uda84 and \U0001e027", "😀 is cut: \ud83d", "\ude2ca\U00020000"])
    assert sorted(finding.case[-1].text) == ["\ud800", "\U00010000"]
    assert "drift" not in finding.title


def test_a_fault_on_an_empty_batch_is_named_so_and_explains_no_other_batch(builtin, tmp_path):
    batch = "    def encode_batch(self, texts): return [self.encode(t) for t in [texts[0], *texts[1:2]]]\n"
    (tmp_path / "planted.py").write_text(BACKEND.format(encode="ids(text)", decode="text") + batch)
    calls = [Call("encode_batch", []), Call("encode_batch", ["a", "b", "c"])]
    empty, long = triaged(builtin, str(tmp_path / "planted.py"), calls)
    assert empty.title.endswith("in encode_batch for an empty list")
    assert len(long.case[-1].payload) == 3
