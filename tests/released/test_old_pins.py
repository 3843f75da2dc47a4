"""A pin that a release wrote accepts its own PLANTED bug, and no second bug of the same symptom."""

import json
import shutil

import pytest

from released.pinned_bugs import BACKEND, PINNED_BUGS

pytestmark = [pytest.mark.integration, pytest.mark.parametrize("name", PINNED_BUGS)]


@pytest.fixture
def bug(release, today, name):
    """The planted bug, with its frozen pin and no database in today's folder."""
    shutil.copyfile(release / "pins" / f"{name}.pins", today.folder / "tokfuzz.pins")
    return PINNED_BUGS[name]


def test_an_old_pin_accepts_its_own_bug(today, bug):
    today.plant(BACKEND, bug.one_bug)
    pins = (today.folder / "tokfuzz.pins").read_bytes()
    report = today.campaign("-b", BACKEND, "--family", bug.family, "--time", "4s", status=(0,))
    assert {finding["status"] for finding in report["findings"]} == {"pinned"}
    (tested,) = (backend for backend in report["backends"] if backend["spec"] == BACKEND)
    assert sum(tally["diverged"] for tally in tested["tallies"].values()) > 0, "the search never met the bug"
    assert (today.folder / "tokfuzz.pins").read_bytes() == pins


def test_an_old_pin_does_not_accept_a_second_bug(today, bug):
    today.plant(BACKEND, bug.two_bugs)
    (today.folder / "seed.json").write_text(json.dumps({"calls": bug.second_witness}), encoding="utf-8")
    today.run("import", "seed.json", "--public")
    # Imported seeds run first, but only in a campaign that names no family. Sweeps have no text so long
    # that the reference's own failure on it could stop the campaign.
    until_found = ("--engine", "sweep", "--time", "10s", "--stop-on-finding")
    report = today.campaign("-b", BACKEND, *until_found, status=(1,))
    new = [finding for finding in report["findings"] if finding["status"] == "new"]
    assert (BACKEND, bug.kind) in {(finding["backend"], finding["kind"]) for finding in new}
