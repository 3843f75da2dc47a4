"""Turns campaigns into verdicts. It starts no process."""

import json
from collections.abc import Sequence

from .oracle import diverges
from .planting import Bug
from .program import BACKEND, Campaign
from .vocabularies import Vocabulary

OK = "ok"
FALSE_ALARM = "false alarm, exit 1"
FALSE_ALARM_EXIT_2 = "false alarm, exit 2"
FALSE_PASS = "false pass, second bug hit"
FALSE_PASS_NEVER_HIT = "false pass, second bug never hit"
WRONG_FINDING = "wrong finding"  # Red, but the second bug is at work in none of the new findings.
REFERENCE_FINDING = "reference finding"  # The only new finding is a true fault of the reference.
FAILED = "failed"  # The campaign could not do its job.
FIRST_NOT_FOUND = "first not found"

MOST_FINDINGS = 10
# A finding that tokfuzz reproduced only some of the time may need a warm backend, so its calls are repeated.
FLAKY_REPEATS = 3
# A record leaves out a case whose JSON is longer than this, since a case can hold megabytes.
LONGEST_CASE = 2000


def against_backend(findings: Sequence[dict]) -> list[dict]:
    return [finding for finding in findings if finding["backend"] == BACKEND]


def unpinned(campaign: Campaign) -> list[dict]:
    return [finding for finding in campaign.findings if finding["status"] not in ("pinned", "fixed")]


def case_of(finding: dict) -> dict:
    is_flaky = finding.get("rate") is not None and finding["rate"] < 1
    return {"calls": finding["case"]["calls"] * (FLAKY_REPEATS if is_flaky else 1)}


def shows(vocabulary: Vocabulary, finding: dict, bug: Bug) -> bool:
    return finding["backend"] == BACKEND and diverges(vocabulary, [bug], case_of(finding))


def was_found(vocabulary: Vocabulary, campaign: Campaign, bug: Bug) -> bool:
    return any(shows(vocabulary, finding, bug) for finding in campaign.findings)


def green_verdict(campaign: Campaign) -> str:
    if campaign.exit_status == 0:
        return OK
    if campaign.exit_status != 1:
        return FALSE_ALARM_EXIT_2
    new = unpinned(campaign)
    return REFERENCE_FINDING if new and not against_backend(new) else FALSE_ALARM


def red_verdict(vocabulary: Vocabulary, campaign: Campaign, first: Bug, second: Bug, hits: int) -> str:
    if campaign.exit_status == 0:
        return FALSE_PASS if hits else FALSE_PASS_NEVER_HIT
    new = unpinned(campaign)
    if campaign.exit_status != 1 or not new:
        return FAILED
    if not against_backend(new):
        return REFERENCE_FINDING
    # The second bug is at work if it diverges alone, or changes what the first one does.
    at_work = any(
        shows(vocabulary, finding, second) or diverges(vocabulary, [first, second], case_of(finding), [first])
        for finding in against_backend(new)
    )
    return OK if at_work else WRONG_FINDING


def match_causes(causes_by_finding: Sequence[Sequence[str]]) -> dict[str, int]:
    """A largest matching of causes to the indices of findings that show them, by augmenting paths.

    Findings are taken in order and a matched one stays matched, so the earliest findings get the credit.
    """
    matched: dict[str, int] = {}

    def place(finding: int, tried: set[str]) -> bool:
        for cause in causes_by_finding[finding]:
            if cause not in tried:
                tried.add(cause)
                if cause not in matched or place(matched[cause], tried):
                    matched[cause] = finding
                    return True
        return False

    for finding in range(len(causes_by_finding)):
        place(finding, set())
    return matched


def summary(finding: dict) -> dict:
    kept = {key: finding.get(key) for key in ("id", "backend", "kind", "title", "rate", "reported_s")}
    return kept | {"case": finding["case"] if len(json.dumps(finding["case"])) <= LONGEST_CASE else None}


def score_stack(vocabulary: Vocabulary, campaign: Campaign, bugs: Sequence[Bug], seconds: float) -> dict:
    """Each finding counts for one cause at most, so a case that sets off two bugs does not show both."""
    findings = sorted(unpinned(campaign), key=lambda finding: finding["reported_s"])
    causes = [[bug.name for bug in bugs if shows(vocabulary, finding, bug)] for finding in findings]
    matched = match_causes(causes)
    credited = {index: cause for cause, index in matched.items()}
    in_time = sum(findings[index]["reported_s"] <= seconds for index in credited)
    return {
        "passed": in_time == len(bugs) and len(findings) <= MOST_FINDINGS,
        "causes": len(bugs),
        "shown": len(matched),
        "shown_in_time": in_time,
        "missed": [bug.name for bug in bugs if bug.name not in matched],
        "findings": [
            summary(finding) | {"shows": causes[index], "counts_for": credited.get(index)}
            for index, finding in enumerate(findings)
        ],
    }
