"""Planted bugs in encode_segments. A segment is its text, and whether markers are recognised in it."""

from itertools import groupby, takewhile

from ..planting import Pair, planted
from ..witnesses import MARKER, segmenting


def neighbours_joined(segments, flag: bool):
    joined = []
    for allow, group in groupby(segments, key=lambda segment: segment[1]):
        run = list(group)
        joined += [("".join(text for text, _ in run), allow)] if allow == flag else run
    return joined


@planted("encode_segments", segmenting(("th", False), ("e", False)))
def ordinary_joined(step, segments):
    """Neighbouring ordinary segments are joined to save calls."""
    return step(neighbours_joined(segments, False))


@planted("encode_segments", segmenting(("th", True), ("e", True)))
def special_joined(step, segments):
    """Neighbouring segments of the template are joined to save calls."""
    return step(neighbours_joined(segments, True))


@planted("encode_segments", segmenting(("a ", True), ("the", False)))
def space_carried_over(step, segments):
    """The splitter holds a last space back for the next word, across the end of a segment."""
    segments = list(segments)
    for place in range(len(segments) - 1):
        (text, allow), (following, following_allow) = segments[place : place + 2]
        if text.endswith(" "):
            segments[place : place + 2] = (text[:-1], allow), (" " + following, following_allow)
    return step(segments)


@planted("encode_segments", segmenting(("a", True), (f"b{MARKER}", False)))
def flag_sticks(step, segments):
    """The set of allowed markers is filled when a segment asks, and never emptied."""
    first = next((place for place, (_, allow) in enumerate(segments) if allow), len(segments))
    return step([(text, place >= first) for place, (text, _) in enumerate(segments)])


@planted("encode_segments", segmenting((MARKER, False)))
def whole_marker_recognised(step, segments):
    """A fast path looks the whole segment up among all tokens, markers included."""
    return step([(text, allow or text in step.vocabulary.markers) for text, allow in segments])


@planted("encode_segments", segmenting(("a<think>", False)))
def unflagged_markers_recognised(step, segments):
    """Ordinary segments still match the added tokens that are not flagged special."""
    vocabulary = step.vocabulary
    unflagged = {text for text, token in vocabulary.markers.items() if token not in vocabulary.special_ids}
    result = []
    for text, allow in segments:
        start = 0
        for match in () if allow else vocabulary.marker_regex.finditer(text):
            if match[0] in unflagged:
                result += (text[start : match.start()], False), (match[0], True)
                start = match.end()
        result.append((text[start:], allow))
    return step(result)


@planted("encode_segments", segmenting((f"a{MARKER}", True)))
def marker_must_lead(step, segments):
    """A segment is searched for markers only if it starts with one."""
    starts_with_marker = step.vocabulary.marker_regex.match
    return step([(text, allow and bool(starts_with_marker(text))) for text, allow in segments])


@planted("encode_segments", segmenting(("a", False), (MARKER, True)))
def first_flag_limits_all(step, segments):
    """The marker matcher is built only if the first segment needs it."""
    return step([(text, allow and segments[0][1]) for text, allow in segments])


@planted("encode_segments", segmenting(("", True), ("a", False)))
def stops_at_empty(step, segments):
    """The loop has break where it should have continue."""
    return step(list(takewhile(lambda segment: segment[0], segments)))


@planted("encode_segments", segmenting(("a", True), ("\n", False)))
def blank_skipped(step, segments):
    """The test for an empty segment trims it first."""
    return step([(text, allow) for text, allow in segments if text.strip()])


@planted("encode_segments", segmenting(("a", True), ("1", False), ("a", True)))
def repeats_lost(step, segments):
    """Results are gathered in a map from segment to ids."""
    return step(list(dict.fromkeys(segments)))


@planted("encode_segments", segmenting(*((str(number), number % 2 == 0) for number in range(5))))
def inline_capacity(step, segments):
    """A small vector holds four segments, and its overflow is never read."""
    return step(segments[:4])


@planted("encode_segments", segmenting((f"a{MARKER}", False)))
def markers_removed(step, segments):
    """Markers in untrusted text are deleted in place of being spelled out."""
    remove = step.vocabulary.marker_regex.sub
    return step([(text if allow else remove("", text), allow) for text, allow in segments])


@planted("encode_segments", segmenting(("a\n", False)))
def ordinary_trimmed(step, segments):
    """Untrusted text is trimmed at its end, as many templates do."""
    return step([(text if allow else text.rstrip(), allow) for text, allow in segments])


PAIRS = [
    Pair(ordinary_joined, special_joined),
    Pair(flag_sticks, whole_marker_recognised),
    Pair(blank_skipped, stops_at_empty),
    Pair(marker_must_lead, first_flag_limits_all),
    Pair(repeats_lost, inline_capacity),
    Pair(markers_removed, ordinary_trimmed),
    Pair(space_carried_over, ordinary_joined),
    Pair(whole_marker_recognised, unflagged_markers_recognised),
]
