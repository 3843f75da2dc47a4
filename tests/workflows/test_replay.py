"""What a replay makes of a stored finding, in a campaign and outside one. The bugs are planted."""

from dataclasses import replace
from pathlib import Path

import pytest

from made_up import FINDING, TOKENIZER
from running import planted
from stored_case import store_case
from tokfuzz.campaign.results.findings import CampaignFindings
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Cause, Reach
from tokfuzz.model.results import pack
from tokfuzz.store.findings import FindingStore
from tokfuzz.store.pins import change_pins
from tokfuzz.triage.replay import Replayed
from tokfuzz.workflows.replay import fails, replay_stored
from tokfuzz.workflows.stored import Consent

DECODES = """
class load(Faithful):
    def decode(self, ids, skip_special_tokens):
        if max(ids) > 100_000:
            {}
        return super().decode(ids, skip_special_tokens)
"""
SECOND = replace(FINDING, id="77b02e", case=(Call("encode", "other"),))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("mended", "result"), [("ids = ids[:-1]", "agrees"), ("return 'junk'", "changed")])
def test_a_crash_is_fixed_only_if_the_policy_covers_the_new_answer(tmp_path, builtin, strict, mended, result):
    spec = Path(planted(tmp_path, "Faithful"))
    faithful = spec.read_text()
    spec.write_text(faithful + DECODES.format("os.abort()"))
    store_case(tmp_path, builtin, str(spec), Call("decode", [97, 999_999]), strict=strict)
    spec.write_text(faithful + DECODES.format(mended))
    with FindingStore(tmp_path, write=True) as store:
        (replayed,) = replay_stored(store, (), Consent([str(spec)], False, False))
    assert replayed.result == result


@pytest.mark.parametrize(
    ("rate", "result", "failing"), [(1, "agrees", True), (0.01, "agrees", False), (0.01, "changed", True)]
)
def test_a_pin_on_a_rare_bug_survives_a_replay_that_misses_it(rate, result, failing):
    pin = replace(FINDING, status="pinned", rate=rate)
    assert fails(Replayed(pin, pin.backend, "1.0", result)) == failing


def merged(folder, second):
    with FindingStore(folder, write=True) as store:
        store.update(FINDING)
        store.update(second)
        store.merge(FINDING, second)


def listed_after_replays(folder, results=None, reference=FINDING.reference):
    """What a campaign lists once it has replayed the folder's findings. `results` changes fields of some."""
    with FindingStore(folder, write=True) as store:
        campaign = CampaignFindings(store, TOKENIZER.digest, 1, {}, lambda _: None)
        for stored in store.findings(merged_too=True):
            fresh = replace(stored, **(results or {}).get(stored.id, {}))
            result = "reproduced" if fresh.actual == stored.actual else "changed"
            campaign.add_replay(Replayed(fresh, stored.backend, "1.0", result, "", reference))
        return {finding.id: finding for finding in campaign.listed()}


def test_a_merge_across_backends_clears_neither(tmp_path):
    merged(
        tmp_path,
        replace(SECOND, backend="./other.py", library="./other.py", cause=Cause(triggers=({"type": "any"},))),
    )
    listed = listed_after_replays(tmp_path)
    assert listed.keys() == {FINDING.id, SECOND.id}
    assert listed[FINDING.id].cause == FINDING.cause


@pytest.mark.parametrize("reference", [FINDING.reference, "./another_oracle.py"])
def test_a_pin_covers_a_merged_finding_only_while_that_behaves_as_it_did(tmp_path, reference):
    merged(tmp_path, SECOND)
    change_pins(tmp_path / "tokfuzz.pins", [FINDING])
    assert [finding.status for finding in listed_after_replays(tmp_path).values()] == ["pinned"]
    for _ in range(2):
        listed = listed_after_replays(tmp_path, {SECOND.id: {"actual": pack([1])}}, reference)
        assert (listed[FINDING.id].status, listed[SECOND.id].status) == ("pinned", "new")


def test_a_merged_finding_that_comes_back_changed_is_not_under_the_pin(tmp_path):
    merged(tmp_path, replace(SECOND, status="fixed"))
    change_pins(tmp_path / "tokfuzz.pins", [FINDING])
    for _ in range(2):
        assert listed_after_replays(tmp_path, {SECOND.id: {"actual": pack([1])}})[SECOND.id].status == "new"


def test_a_finding_that_has_become_ordinary_is_so_against_any_reference(tmp_path):
    with FindingStore(tmp_path, write=True) as store:
        store.update(replace(FINDING, reach=Reach("exotic")))
    listed = listed_after_replays(tmp_path, {FINDING.id: {"reach": Reach("ordinary")}}, "./another_oracle.py")
    assert listed[FINDING.id].reach.level == "ordinary"
