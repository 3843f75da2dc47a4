"""Finds the flaws in a list of ids: the places that decoders treat differently by design.

These are unknown ids, reserved ids that may be skipped, invalid UTF-8, and an unfinished end of a stream.
"""

from collections import Counter
from dataclasses import dataclass, field

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call

REPLACEMENT = "\ufffd"


@dataclass
class _Stretch:
    """Tokens that a decoder turns into text together: the tokens that share a character, or a row of byte tokens."""

    ids: list[int] = field(default_factory=list)
    data: bytearray = field(default_factory=bytearray)
    """The bytes of the tokens, apart from those that the decoder skips."""
    of_byte_tokens: bool = False
    interrupted: bool = False
    """A skipped id stands inside a character."""

    @property
    def valid_text(self) -> str:
        return self.data.decode(errors="ignore")

    @property
    def damaged(self) -> bool:
        return self.interrupted or not _is_utf8(self.data)

    @property
    def may_be_held_back(self) -> bool:
        """A stream cannot tell a final replacement character from one that the next token will complete."""
        if self.data.decode(errors="replace").endswith(REPLACEMENT):
            return True
        return self.damaged and (self.of_byte_tokens or self.interrupted)


class FlawedIds:
    """The flaws of one `decode` or `decode_stream` call."""

    def __init__(self, call: Call, tokens: TokenTable) -> None:
        self._tokens = tokens
        skipping = call.option("skip_special_tokens")
        markers = [tokens.markers[t] for t in call.ids if t in tokens.markers] if skipping else []
        self.unknown = [token for token in call.ids if not tokens.bytes_of(token)]
        self.reserved = [marker for marker in markers if marker.reserved and not marker.special]
        optional = {*self.unknown, *(marker.id for marker in self.reserved)}
        self.known = [token for token in call.ids if token not in optional]
        """The ids without those that a library may leave out."""

        stretches = _stretches(call.ids, optional | {m.id for m in markers if m.special}, tokens)
        self._damaged = [stretch for stretch in stretches if stretch.damaged]
        self._held = _final(stretches) if call.operation.streams else []
        sound = [stretch for stretch in stretches if not stretch.damaged]
        if call.operation.streams:
            del sound[len(sound) - len(_final(sound)) :]
        self.rest = [token for stretch in sound for token in stretch.ids if token not in optional]
        """The ids without any flaw, on which all libraries must agree."""

    @property
    def has_invalid_bytes(self) -> bool:
        return bool(self._damaged)

    @property
    def has_tail(self) -> bool:
        return bool(self._held)

    def tail(self) -> int:
        """How many characters of valid text a stream may hold back."""
        count = sum(len(stretch.valid_text.replace(REPLACEMENT, "")) for stretch in self._held)
        if not self._tokens.byte_level:
            # WordPiece puts a space before a token, which the token's bytes do not show.
            count += sum(not stretch.of_byte_tokens for stretch in self._held)
        return count

    def loose(self, *, beside_rest: bool = False) -> Counter[str]:
        """The strings that one library's text may have and another's may lack, and how many of each.

        With `beside_rest`, the other text is that of `rest`, which also lacks the valid text of damaged stretches.
        """
        loose = Counter(marker.text for marker in self.reserved)
        for stretch in self._damaged:
            loose[REPLACEMENT] += len(stretch.data)
            # A byte-fallback decoder replaces a whole stretch of byte tokens, valid ones included.
            if stretch.of_byte_tokens or stretch.interrupted or beside_rest:
                loose.update(stretch.valid_text)
        for stretch in self._held:
            loose[REPLACEMENT] += stretch.valid_text.count(REPLACEMENT)
        if not self._tokens.byte_level:
            # A decoder that is not byte-level adds or strips a space according to the neighbouring tokens.
            loose[" "] += 2 * (len(self.unknown) + len(self.reserved)) + len(self._damaged)
        return +loose


def _stretches(ids: list[int], skipped: set[int], tokens: TokenTable) -> list[_Stretch]:
    stretches, before, after_skipped = [_Stretch()], b"", False
    for token in ids:
        stretch = stretches[-1]
        if token in skipped:
            stretch.ids.append(token)
            after_skipped = True
            continue
        data, is_byte_token = tokens.bytes_of(token), token in tokens.byte_tokens
        continues_character = 0x80 <= data[0] < 0xC0 and not _is_utf8(before)
        if not (continues_character or (is_byte_token and stretch.of_byte_tokens)):
            stretches.append(stretch := _Stretch(of_byte_tokens=is_byte_token))
        stretch.ids.append(token)
        stretch.data += data
        stretch.interrupted |= continues_character and after_skipped
        before, after_skipped = data, False
    return stretches


def _final(stretches: list[_Stretch]) -> list[_Stretch]:
    """The stretches at the end that a stream may hold back."""
    start = len(stretches)
    while start and stretches[start - 1].data and stretches[start - 1].may_be_held_back:
        start -= 1
    return stretches[start:]


def _is_utf8(data: bytes | bytearray) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data
