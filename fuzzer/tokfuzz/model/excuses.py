"""The reasons, other than a policy, for which a divergence is excused. `--strict` does not affect them.

Stored reports count them under these very words in `Report.policies`, so the words must not change.
"""

KILLED = "a host that was killed from outside"
"""Only reports that earlier versions stored hold this excuse."""
DELAYED = "a single delay that did not recur"
GONE = "left by an earlier campaign, and gone now"
NOT_POLICIES = (KILLED, DELAYED, GONE)
