"""Sends SIGKILL to the processes of its own tokfuzz commands at random moments (Linux only).

After every kill, the databases must be whole and hold every finding that was reported, and no orphan may be left.
The scene here is a campaign on a backend with two planted bugs, so any other finding is false, and each cause must
be listed once. kills_elsewhere.py has the other scenes.

    python benchmarks/kills.py --kills 50
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kills_elsewhere import adopt_orphans, audits, builds, findings_in_whole_databases, foreign_hosts

from live_campaign import LiveCampaign, hosts_under, running_under, until_gone, workers_under
from running import planted
from tokfuzz.model.case import case_size

VICTIMS = ("coordinator", "worker", "host", "worker", "host")
CAMPAIGNS_PER_FOLDER = 3
"""Folders are changed this often, so that kills also hit the making of databases and the shrinking of findings."""
EARLY_SHARE = 0.25
"""The share of kills that do not wait until the campaign has started or has recovered from the last kill."""


def planted_cause(finding):
    text = finding.case[-1].payload
    if finding.kind == "ids" and isinstance(text, str):
        if "\xa0" in text:
            return "no-break space"
        if " " * 301 in text:
            return "long run of spaces"
    raise AssertionError(f"false finding: {finding.title}")


def is_the_references_own(finding):
    """tiktoken really does give up on a million blanks, and a campaign that gets that far says so."""
    return (finding.backend, finding.check) == ("tiktoken", "survives") and case_size(finding.case) > 900_000


def check_folder(folder, reported):
    """Returns the causes that are stored."""
    findings = findings_in_whole_databases(folder)
    assert reported <= {finding.id for finding in findings}, "a reported finding is lost"
    causes = [planted_cause(finding) for finding in findings if not is_the_references_own(finding)]
    assert len(causes) == len(set(causes)), f"a cause is listed twice: {[f.title for f in findings]}"
    assert all(finding.status == "new" for finding in findings), "a kill changed the status of a finding"
    return causes


def check_campaign(campaign, folder, reported):
    reported |= {event["finding"]["id"] for event in campaign.events("found")}
    for sign in ("refused", "could not load", "set aside", "internal error", "Traceback"):
        assert sign not in campaign.output(), campaign.output()
    return check_folder(folder, reported)


def kill(campaign, victim, pick):
    assert campaign.process.poll() is None, campaign.output()
    if victim == "coordinator":
        campaign.process.kill()
        campaign.process.wait()
        until_gone(running_under(os.getpid()))
        return
    find = workers_under if victim == "worker" else hosts_under
    process = pick.choice(campaign.until(lambda: find(campaign.pid), f"a {victim}"))
    dependants = running_under(process.pid) if victim == "worker" else []
    with suppress(psutil.NoSuchProcess):
        process.kill()
    until_gone([process, *dependants])


def campaigns(kills, pick, root):
    counts = Counter()
    victims = [VICTIMS[turn % len(VICTIMS)] for turn in range(kills)]
    pick.shuffle(victims)
    arguments = ("-b", planted(root, "TwoBugs"), "--workers", 2, "--time", "10m")
    while True:
        if victims and counts["campaigns"] % CAMPAIGNS_PER_FOLDER == 0:
            folder, reported = root / f"folder-{counts['campaigns']}", set()
        counts["campaigns"] += 1
        with LiveCampaign(folder, *arguments, "--seed", pick.randrange(1 << 31)) as campaign:
            while victims and campaign.process.returncode is None:
                if pick.random() > EARLY_SHARE:
                    campaign.until_more_cases()
                    counts["kills after the search had moved on"] += 1
                time.sleep(pick.uniform(0, 1))
                victim = victims.pop()
                kill(campaign, victim, pick)
                counts[f"kills of a {victim}"] += 1
                check_campaign(campaign, folder, reported)
                counts["checks with reported findings"] += bool(reported)
                print(f"killed a {victim}; {len(victims)} to go", file=sys.stderr)
            if campaign.process.returncode is not None:
                assert victim == "coordinator", campaign.output()
                continue
            # After all that, the last folder must still reach both causes and a clean end.
            campaign.until(lambda: len(check_campaign(campaign, folder, reported)) == 2, "both causes")  # noqa: B023
            campaign.until_more_cases()
            campaign.process.terminate()
            assert campaign.finish() == 1
            check_campaign(campaign, folder, reported)
            until_gone(running_under(os.getpid()))
            return counts


SCENES = {"campaign": campaigns, "audit": audits, "build": builds, "foreign": foreign_hosts}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50, help="in each scene")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scene", nargs="+", choices=SCENES, default=list(SCENES))
    options = parser.parse_args()
    if options.kills < 1:
        parser.error("--kills must be at least 1")
    adopt_orphans()
    for scene in options.scene:
        with tempfile.TemporaryDirectory(prefix="tokfuzz-kills-") as root:
            counts = SCENES[scene](options.kills, random.Random(options.seed), Path(root))
        print(json.dumps({scene: counts}, indent=2, sort_keys=True), flush=True)


if __name__ == "__main__":
    main()
