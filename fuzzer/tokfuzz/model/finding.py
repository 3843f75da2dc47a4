"""Divergences and findings: what comparison produces, and what triage makes of it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Literal

from tokfuzz.model.case import Case, case_size
from tokfuzz.model.outcome import Outcome
from tokfuzz.model.verdict import Verdict

Check = Literal[
    "reference", "itself", "survives", "cold", "roundtrip", "control", "equivalent", "spans", "growth"
]
"""The rule that a backend is tested against:

- `reference`: it gives the outcome that the reference gives
- `itself`: a batch, a count, a stream, or calls on several threads give what its own plain calls give
- `survives`: a reference must not crash, hang or give up
- `cold`: the last call gives what it gives alone in a fresh process
- `roundtrip`: decoding its ids gives the text back
- `control`: `encode_ordinary` never gives a marker's id
- `equivalent`: segments, or ordinary text without a marker, get the ids that its own plainer calls give
- `spans`: there is one offset or word id for each token, in range, in order, and covering the token's text
- `growth`: time grows about as fast as the text
"""

Status = Literal["new", "pinned", "fixed", "regressed"]

AUDIT, IMPORTS, EVERYDAY = "audit", "checks/imports", "checks/everyday"
"""The values of `found_by` for a user's audited and imported prompts, and for tokfuzz's own everyday input."""


class Harm(IntEnum):
    """How bad a finding is. The values are stored and must not change, so sort by `rank` and not by value."""

    CRASH_OR_HANG = 1
    TEXT_LOST_OR_CHANGED = 2
    CONTROL_ID_FROM_PLAIN_TEXT = 3
    OTHER_IDS_ON_ORDINARY_TEXT = 4
    OTHER_IDS_ON_EXOTIC_TEXT = 5
    UNICODE_TABLE_DRIFT = 6
    ERROR = 7
    SLOWNESS = 8

    @property
    def rank(self) -> int:
        """Lower is worse. Errors and slowness rank with crashes and hangs, since they too give no timely answer."""
        return Harm.CRASH_OR_HANG if self in (Harm.ERROR, Harm.SLOWNESS) else self

    @property
    def label(self) -> str:
        return self.name.replace("_", " ").lower().replace("unicode table", "Unicode-table")


BYTE_PAIRS = "byte_pairs"


@dataclass(frozen=True)
class Mutation:
    """One change to a tokenizer's settings. Plain data, so that a fixture can make the variant again."""

    kind: str
    arguments: dict[str, Any]
    description: str

    @property
    def replaces_vocabulary(self) -> bool:
        """A finding on such a variant is latent: the same fault was sought in vain on the model's own tokens."""
        return self.kind == BYTE_PAIRS

    @property
    def topic(self) -> str:
        """The setting that is changed, without its new value. A backend gets at most one finding for each topic."""
        return f"{self.kind} {self.arguments.get('flag') or self.arguments.get('name') or ''}".strip()


@dataclass(frozen=True)
class TokenizerRef:
    """Enough to find a tokenizer again, and to notice that it changed."""

    source: str
    """`builtin`, a Hub id, or an absolute path. A path never goes into a repro, report or export."""
    name: str
    digest: str
    format: str
    hashes: dict[str, str]
    revision: str | None = None
    """The Hub commit, if it came from the Hub."""
    pattern: str | None = None
    """The split pattern, if the user gave one."""


@dataclass(frozen=True)
class Divergence:
    """One case on which a backend breaks a check. The last call is the one that shows it."""

    backend: str
    check: Check
    kind: str
    case: Case
    history: Case = ()
    """The calls that the host had served before, if the case did not diverge alone."""
    mutation: Mutation | None = None
    found_by: str = ""
    seen_s: float = 0.0
    private: bool = False
    """Whether the case derives from the user's own prompts."""
    attempts: int = 0
    original: Case = ()
    """The case as the search found it. Empty until `case` has been partly shrunk."""
    expected: Outcome | None = None
    actual: Outcome | None = None
    """The outcomes that the search saw, kept because a replay may not repeat them. None once `case` is shrunk."""
    symptom: str = ""
    counted: bool = False
    """Whether it must not be added to the campaign's `Account`: it was counted before, or triage itself produced it.
    It is still triaged, because it may hold another bug."""
    record: int = 0
    """In an audit, the position of the user's record that it came from, counted from 1."""

    @property
    def is_own_prompt(self) -> bool:
        """Whether one of the user's prompts diverged as it is, unlike a `private` case that the search has changed."""
        return self.found_by in (AUDIT, IMPORTS)

    @property
    def verdict(self) -> Verdict:
        """The verdict as it was seen. It is meaningful only while `actual` is set."""
        return Verdict("diverged", self.kind, self.expected, b"" if self.actual is None else self.actual)

    @property
    def group(self) -> tuple[str, ...]:
        """Divergences of different groups take turns in triage, so that a common one cannot hide a rare one."""
        size = case_size(self.case[-1:]).bit_length() // 6
        mutation = self.mutation.topic if self.mutation else ""
        return (self.backend, self.kind, self.case[-1].op, self.symptom, mutation, str(size))


@dataclass(frozen=True)
class Cause:
    """What sets a finding off; see `triage.triggers`."""

    signature: str = ""
    shapes: tuple[str, ...] = ()
    """Only tokfuzz 0.1.0 wrote `signature` and `shapes`. They serve only to interpret its triggers."""
    triggers: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Explanation:
    """What experiments showed, as sentences for people. An empty field does not apply to the finding."""

    harm: Harm = Harm.OTHER_IDS_ON_ORDINARY_TEXT
    stage: str = ""
    """The stage of tokenizing that is at fault: normalize, split, merge, markers, template or decode."""
    symptom: str = ""
    boundary: str = ""
    varies: tuple[str, ...] = ()
    votes: str = ""
    files: tuple[str, ...] = ()
    """If the candidate has files of its own, which difference from the reference's files explains the finding."""


@dataclass(frozen=True)
class Reach:
    """Who is hit by a finding; see `triage.reach`. An unclassed finding is treated like an ordinary one."""

    level: Literal["ordinary", "unclassed", "exotic"] = "unclassed"
    source: str = ""
    """What everyday input sets it off, such as `a numbered list`."""
    example: Case = ()
    """That input. It is empty if it came from the user's prompts."""
    change: str = ""
    """What the backend makes of the example, in one line."""
    reason: str = ""
    """Why it is not ordinary. Empty for a finding that an older version stored, which was never tried."""

    @property
    def rank(self) -> int:
        """Lower means that more people may be hit."""
        return ("ordinary", "unclassed", "exotic").index(self.level)

    def without_text(self) -> "Reach":
        """The example of a private finding may hold pieces of its minimal case. The other fields never do."""
        return replace(self, example=(), change="")


@dataclass(frozen=True)
class Finding:
    """One cause: its minimal case, and a count of the divergences that it explains."""

    id: str
    backend: str
    """The backend's spec, as the user typed it."""
    library: str
    """The backend without its release: `fastokens`, `crate:riptoken`, `smg`, `./mine.py`."""
    reference: str
    """The backend that gave `expected`; the same as `backend` for every check but `reference`."""
    check: Check
    kind: str
    title: str
    tokenizer: TokenizerRef
    case: Case
    original: Case
    expected: Outcome | None
    """The right outcome of the last call. None for a check that only forbids something, such as a crash."""
    actual: Outcome
    outcomes: dict[str, tuple[Outcome, ...]] = field(default_factory=dict)
    """What every backend of the campaign gave, call by call."""
    versions: dict[str, str] = field(default_factory=dict)
    """Each backend's bare version, such as `0.2.4`; empty if it has none."""
    tokens: dict[int, str] = field(default_factory=dict)
    """The text of the ids near the difference. Bytes that are not UTF-8 are surrogate-escaped."""
    mutation: Mutation | None = None
    cause: Cause = Cause()
    explanation: Explanation = Explanation()
    rate: float = 1.0
    """The share of replays that reproduced the bug. If none did, the share of the search's calls that showed it."""
    confirmed_cold: bool = True
    """Whether the bug was confirmed in a fresh process. False for a server, which tokfuzz cannot restart."""
    private: bool = False
    cpus: int = 0
    seed: int = 0
    found_by: str = ""
    first_seen_s: float = 0.0
    hits: int = 1
    status: Status = "new"
    note: str = ""
    """The note that the user gave when pinning the finding."""
    merged_into: str = ""
    """The finding that a user merged this one into."""
    strict: bool = True
    """Whether differences of policy counted as divergences when it was found. A replay uses the same setting."""
    reach: Reach = Reach()


def with_reach(finding: Finding, reach: Reach) -> Finding:
    """Two of the harms differ only in who is hit, so the harm follows the reach."""
    about = finding.explanation
    harms = {"ordinary": Harm.OTHER_IDS_ON_ORDINARY_TEXT, "exotic": Harm.OTHER_IDS_ON_EXOTIC_TEXT}
    harm = harms.get(reach.level, about.harm) if about.harm in harms.values() else about.harm
    return replace(finding, reach=reach, explanation=replace(about, harm=harm))


def widened(finding: Finding, reach: Reach) -> Finding:
    """The finding with `reach`, if more people are hit by that than by its own."""
    return with_reach(finding, reach) if reach.rank < finding.reach.rank else finding


def kind_family(check: Check, kind: str) -> str:
    """Groups the kinds of divergence that one bug can give. Divergences of different families never share a cause."""
    if kind in ("timeout", "slow"):
        return "time"
    if check == "survives":
        return check
    return "ids" if kind in ("offsets", "count") else kind


def same_cause(first: Finding, second: Finding) -> bool:
    """Whether two findings plainly have one cause: they have the same minimal case, or need the same changed setting.

    To show that any other two findings have one cause takes an experiment; see `triage.attribution`.
    """
    if (first.library, first.tokenizer.digest) != (second.library, second.tokenizer.digest):
        return False
    if kind_family(first.check, first.kind) != kind_family(second.check, second.kind):
        return False
    if first.mutation or second.mutation:
        return (first.mutation and first.mutation.topic) == (second.mutation and second.mutation.topic)
    return first.case == second.case


def joined(cause: Cause, more: Cause) -> Cause:
    triggers = (*cause.triggers, *(trigger for trigger in more.triggers if trigger not in cause.triggers))
    return replace(cause, triggers=triggers)
