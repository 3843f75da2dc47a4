"""A finding that holds a part of the user's prompts is private, however it came by it. The bug is planted."""

from contextlib import closing
from dataclasses import replace

from made_up import FINDING
from running import planted
from tokfuzz.campaign import units
from tokfuzz.campaign.results.findings import CampaignFindings
from tokfuzz.campaign.worker.worker import Worker
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Cause, Divergence
from tokfuzz.store.corpus import Entry
from tokfuzz.store.findings import FindingStore


def test_a_public_case_that_needs_a_private_call_before_it(tmp_path, builtin):
    spec = planted(tmp_path, "StaleCache")
    private, public = ((Call("encode", "a " * 100 + word),) for word in ("secret", "public"))
    unit = units.Triage("", Divergence(spec, "reference", "ids", public, history=private), 0.0, 2, False)
    with closing(Worker(units.Assignment(make_lineup(builtin, [spec]), 0, ()))) as worker:
        worker.handle(units.SetUp(), units.Update())
        triaged = worker.handle(unit, units.Update(entries=[Entry(private, private=True)]))
    assert (triaged.result.divergence.case, triaged.result.divergence.private) == ((*private, *public), True)


def test_a_public_finding_that_gains_a_trigger_from_a_private_case(tmp_path):
    with FindingStore(tmp_path, write=True) as store:
        findings = CampaignFindings(store, FINDING.tokenizer.digest, 0, {}, lambda _: None)
        finding_id, _ = findings.add(replace(FINDING, private=False))
        findings.count_hits(finding_id, 1, private=True)
        assert not store.get(finding_id).private
        findings.count_hits(finding_id, 1, Cause(triggers=({"type": "slots", "slots": []},)), private=True)
        assert store.get(finding_id).private
