"""A size at which a backend changes its ways."""

from dataclasses import dataclass

SIGNS = {
    "threads": "it starts to use other threads",
    "text": "its time for a byte of text jumps",
    "piece": "its time for a byte of one long word jumps",
    "prefix": "its time for a text that starts like the one before jumps",
}
"""What can be seen to change, and how a report says so."""


@dataclass(frozen=True, order=True)
class Threshold:
    backend: str
    size: int
    """The length of the shortest ASCII text that is treated in the new way."""
    sign: str
    """One of `SIGNS`."""

    def is_like(self, other: "Threshold") -> bool:
        """Whether the two are one threshold, measured twice."""
        is_near = abs(self.size - other.size) <= self.size // 16
        return is_near and (self.backend, self.sign) == (other.backend, other.sign)

    def __str__(self) -> str:
        return f"{self.backend} at {self.size:,} bytes, where {SIGNS[self.sign]}"
