import json

import pytest

from running import planted, tokfuzz, tokfuzz_json
from stored_case import store_case
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.bisect import bisect_finding, edge, edges, release_results
from tokfuzz.workflows.stored import Consent

STATES = {"b": "bad", "g": "good", "s": "skipped"}


def walk(history):
    tried = []

    def state_of(release):
        tried.append(release)
        return STATES[history[int(release)]]

    found = edge([str(i) for i in range(len(history))], state_of)
    assert len(tried) == len(set(tried))
    return found, len(tried)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("", (None, None)),
        ("gggg", (None, "0")),
        ("bbbbb", ("4", None)),
        ("bssg", ("0", "3")),
        ("bsbsgsg", ("2", "4")),
        ("bbsss", ("1", None)),
        ("bbbbbg" + "s" * 60, ("4", "5")),
    ],
)
def test_the_edge_is_found_around_skipped_releases(history, expected):
    assert walk(history)[0] == expected


def test_few_releases_are_tried():
    for fixed in range(1, 100):
        found, tried = walk("b" * fixed + "g" * (100 - fixed))
        assert found == (str(fixed - 1), str(fixed))
        assert tried <= 2 * fixed.bit_length() + 1


@pytest.mark.parametrize(
    ("good", "expected"), [("10", ("30", "29", "50", None)), ("99", ("50", None, "69", "70"))]
)
def test_a_good_release_confines_the_search_to_its_side(good, expected):
    tried = []

    def state_of(release):
        tried.append(int(release))
        return "bad" if 30 <= int(release) < 70 else "good"

    assert edges([str(i) for i in range(100)], "50", good, state_of) == expected
    low, high = sorted((50, int(good)))
    assert len(tried) <= 6 and all(low < release < high for release in tried)


@pytest.mark.parametrize(
    ("history", "expected"), [("g", (None, "0")), ("bsbsg", ("2", "4")), ("s" * 30 + "g", (None, "30"))]
)
def test_the_good_release_is_the_edge_if_none_before_it_is_good(history, expected):
    releases = [str(i) for i in range(len(history))]
    assert edge(releases, lambda release: STATES[history[int(release)]], ends_good=True) == expected


@pytest.mark.integration
def test_a_users_file_has_no_releases(tmp_path, builtin):
    finding = store_case(tmp_path, builtin, planted(tmp_path, "Raises"), Call("encode", "\0"))
    done = tokfuzz("bisect", finding.id, "--dir", tmp_path)
    assert done.returncode == 2 and "has no published releases" in done.stderr


@pytest.mark.integration
def test_the_release_that_fixed_contractions_in_capitals(tmp_path, gpt2):
    document = json.loads((gpt2.folder / gpt2.json_file).read_bytes())
    document["model"]["type"] = "BPE"
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    typed = load_tokenizer(str(tmp_path / "tokenizer.json"))
    finding = store_case(tmp_path, typed, "fastokens==0.3.2", Call("encode", "'Sh"))
    status, found = tokfuzz_json("bisect", finding.id, "--dir", tmp_path)
    assert (status, found["last_bad"], found["first_fixed"]) == (0, "0.3.2", "0.3.3")
    assert "fastokens==0.3.3: agrees" in tokfuzz("show", finding.id, "--dir", tmp_path).stdout
    assert tokfuzz("repro", finding.id, "--dir", tmp_path, "--out", tmp_path / "issue").returncode == 0
    assert "**Releases without it:** 0.3.3" in (tmp_path / "issue" / "report.md").read_text()

    bisect = ["bisect", finding.id, "--dir", tmp_path]
    _, found = tokfuzz_json(*bisect, "--bad", "0.3.2", "--good", "v0.3.3")
    assert (found["first_fixed"], found["searched"], len(found["releases"])) == ("0.3.3", "newer", 2)
    refusals = {
        ("0.3.2", "0.3.3"): "--bad 0.3.3 is not bad",
        ("0.3.1", None): "--good 0.3.1 is not good",
        ("0.3.2", None): "was found in fastokens 0.3.2",
        ("0.3.2.5", None): "no release of fastokens; the nearest: 0.3.2 and 0.3.3",
        (None, "latest"): "--bad latest is no version",
    }
    with FindingStore(tmp_path, write=True) as store:
        for (good, bad), message in refusals.items():
            with pytest.raises(TokfuzzError, match=message):
                bisect_finding(store, finding, Consent((), False, False), good=good, bad=bad)


def test_the_report_lists_only_releases_of_the_findings_own_library(tmp_path, builtin):
    finding = store_case(tmp_path, builtin, "riptoken,name=fast", Call("encode", " " * 500))
    recorded = [
        ("riptoken==0.10.0,name=fast", "0.10.0", "agrees"),
        ("riptoken==0.9.0", "0.9.0", "agrees"),
        ("riptoken==0.1.0", "0.1.0", "not tested"),
        ("riptoken@../checkout", "0.8.0", "agrees"),
        ("tiktoken", "0.7.0", "agrees"),
    ]
    with FindingStore(tmp_path, write=True) as store:
        for sighting in recorded:
            store.note_replay(finding.id, *sighting)
        assert list(release_results(store, finding).items()) == [
            (finding.versions[finding.backend], "reproduced"),
            ("0.9.0", "agrees"),
            ("0.10.0", "agrees"),
        ]
