"""Phrases that several outputs share."""

from tokfuzz.model.report import Account, BackendReport

BROKEN_PIN = {"changed": "its behaviour is not the pinned one", "agrees": "it is pinned but now agrees"}
"""Why a pinned finding fails, by the result of its replay."""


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


def not_compared_of(backend: BackendReport) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in backend.not_compared.items())
    return f"{counted(sum(backend.not_compared.values()), 'call')} not compared: {reasons}"
