"""Phrases that several outputs share."""

from tokfuzz.model.excuses import NOT_POLICIES
from tokfuzz.model.report import Account, BackendReport, Report

BROKEN_PIN = {"changed": "its behaviour is not the pinned one", "agrees": "it is pinned but now agrees"}
"""Why a pinned finding fails, by the result of its replay."""
_POLICIES = "Differences of policy (findings with --strict)"


def duration(seconds: float) -> str:
    seconds = max(0, round(seconds))
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds // 60} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def account_of(account: Account) -> str:
    parts = f"{account.explained:,} explained + {account.excused:,} excused + {account.open:,} open"
    return f"{counted(account.divergences, 'divergence')} = {parts}"


def excuse_lines(report: Report) -> list[str]:
    """The counts of excused divergences: a line for policies, and a line for the other excuses."""
    lines = []
    for title, is_policy in ((_POLICIES, True), ("Also excused", False)):
        if names := [name for name in sorted(report.policies) if (name not in NOT_POLICIES) == is_policy]:
            lines.append(f"{title}: " + ", ".join(f"{name} {report.policies[name]:,}" for name in names))
    return lines


def not_compared_of(backend: BackendReport) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in backend.not_compared.items())
    return f"{counted(sum(backend.not_compared.values()), 'call')} not compared: {reasons}"
