"""Generalizes a long minimal text. The bug may need a run of similar characters, a number of characters, markers
or tokens, or just a size. Experiments find which, and from what threshold on."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from tokfuzz.model.text import byte_length, expression, from_parts, quote, to_parts
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.character_sets import ASCII_CLASSES, Members, class_of
from tokfuzz.triage.generalize.generalization import Generalization, Rebuild, size_trigger
from tokfuzz.triage.triggers.base import fill
from tokfuzz.triage.triggers.runs import RUN_GROUPS, break_run

_BLANKS = " \n\t\r\u3000\xa0"
_PROBES = {
    "small letters": ("a", "the", "s"),
    "digits": ("1", "20", "0"),
    "ASCII punctuation": (".", "-", "="),
    "letters beyond ASCII": ("中", "é", "о"),
    "capital letters": ("A", "THE", "E"),
    "symbols and marks": ("😀", "─", "\u0301"),
}
_WIDER = {
    "letters": ("small letters", "letters beyond ASCII"),
    "punctuation": ("ASCII punctuation", "symbols and marks"),
}
_WORDS = "the cat sat on a mat "
_SPACERS = ("a", " ", "a ")
_SCAN_BYTES = 2048
"""For a run up to this size, counts above the threshold are tried too, to report those at which the backend agrees."""
_HUGE_BYTES = 1 << 17
_MANY = 8
_SHIFTS = 5


class LongText:
    def __init__(self, text: str, rebuild: Rebuild, experiment: Experiment) -> None:
        self._text, self._rebuild, self._experiment = text, rebuild, experiment
        self._parts = parts = to_parts(text)
        self._index = max(range(len(parts)), key=lambda i: byte_length(parts[i][0]) * parts[i][1])
        self._unit, self._count = parts[self._index]
        self._size = byte_length(self._unit) * self._count
        self._is_slow = experiment.verdict.kind == "slow"
        # These probes go one at a time, so each costs a request even where a server takes lists.
        is_costly = experiment.is_costly or experiment.judge.host.backend.slow_calls
        self._thorough = not is_costly and self._size <= 1 << 16
        self._strays: list[str] = []

    def generalize(self) -> Generalization:
        unit, count = self._unit, self._count
        is_words = any(map(str.isspace, unit)) and not unit.isspace()
        with self._experiment.without_deadline():
            needs_a_run = count > 1 and not self._diverges_with(break_run(unit * count, self._size // 8))
            found = self.by_count() or (None if needs_a_run and not is_words else self._by_size())
        found = found or self._by_run()
        with self._experiment.overtime():
            found.boundary = (self._boundary() + found.boundary).strip()
        return found

    def _with(self, new: str) -> str:
        return from_parts((*self._parts[: self._index], (new, 1), *self._parts[self._index + 1 :]))

    def _diverges_with(self, new: str) -> bool:
        return self._experiment.diverges(self._rebuild(self._with(new)))

    def by_count(self) -> Generalization | None:
        """Tests for a limit on the number of tokens, markers or some character, wherever they stand in the text.
        Such a bug still shows when filler is put between the repetitions."""
        with self._experiment.without_deadline():
            return self._by_count()

    def _by_count(self) -> Generalization | None:
        unit, count, tokens = self._unit, self._count, self._experiment.tokens
        if count == 1 or self._is_slow or self._size > _HUGE_BYTES:
            return None
        if self._diverges_with(fill(_WORDS, self._size * 9 // 8)):
            return None
        expected = self._experiment.verdict.expected
        if isinstance(expected, bytes) and (limit := self._limit_on_tokens(len(expected) // 4)):
            return Generalization([size_trigger("tokens", limit)], f"text of {limit:,} tokens or more")
        spacer = next(s for s in (*_SPACERS, ".") if set(s).isdisjoint(unit) or s == ".")
        spread = unit + spacer * 3
        # A bug at a chunk's edge comes and goes as the text shifts, so one text that agrees proves no limit.
        fewer = (
            spacer * shift + spread * (count - 1 - count // 32) for shift in range(0, 2 * len(spread), 2)
        )
        below = (self._rebuild(self._with(text)) for text in islice(fewer, _SHIFTS))
        if not self._diverges_with(spread * count) or not all(map(self._experiment.is_clear, below)):
            return None
        if any(marker.text in unit for marker in tokens.markers.values()):
            return Generalization([size_trigger("markers", count)], f"text with {count:,} markers or more")
        counted = min(unit, key=lambda char: (char.isalnum(), char != " ", char))
        members = Members({counted})
        others = ASCII_CLASSES.get(class_of(counted), "")[-3:] if not counted.isspace() else _BLANKS
        probes = [c for c in dict.fromkeys(others + "é中😀" * (not counted.isascii())) if c not in spread]
        hits = [c for c in probes if self._diverges_with(spread.replace(counted, c) * (count + 1))]
        members.chars.update(hits)
        for char in [counted, *hits] if not counted.isspace() and (hits or not counted.isascii()) else ():
            members.add_class(class_of(char))
        amount = self._text.count(counted)
        subject = f"text with {amount:,} or more of {quote(counted, ascii_only=True)}"
        subject += " and the like" * bool(hits)
        return Generalization([size_trigger("occurrences", amount) | {"of": members.data()}], subject)

    def _limit_on_tokens(self, count: int) -> int | None:
        """Returns `count` if plain words show the bug with somewhat more tokens than that, and not with fewer."""
        call = self._rebuild(_WORDS * 16)
        sample = self._experiment.judge.verdict(call).expected
        if not isinstance(sample, bytes) or not sample or call[-1].operation.uses_template:
            return None
        size = count * len(_WORDS) * 16 * 4 // len(sample)
        above, below = (self._rebuild(fill(_WORDS, size * eighths // 8)) for eighths in (10, 6))
        is_limit = self._experiment.diverges(above) and self._experiment.is_clear(below)
        return count if is_limit else None

    def _by_size(self) -> Generalization:
        size, diverges = byte_length(self._text), self._experiment.diverges
        if self._is_slow:
            subject = f"long text, such as {expression(self._text, limit=30, ascii_only=True)}"
            return Generalization([size_trigger("bytes", size // 8)], subject)
        sizes = (size, size + 1, size * 2, size * 5) if size <= _HUGE_BYTES else (size + 1,)
        if not (words := next((t for n in sizes if diverges(self._rebuild(t := fill(_WORDS, n)))), None)):
            shown = expression(self._text, limit=50, ascii_only=True)
            varies = ["No long run is needed, but plain words of the same size agree."]
            subject = f"some texts of {size:,} bytes or more, such as {shown}"
            trigger = size_trigger("bytes", size)
            if (wide := sum(not char.isascii() for char in self._text)) >= _MANY:
                # Shrinking could not replace the non-ASCII characters, so their number is what matters.
                trigger = size_trigger("occurrences", wide * 3 // 4) | {"of": {"ranges": [[0x80, 0x10FFFF]]}}
            return Generalization([trigger], subject, varies=varies)
        if self._thorough and self._experiment.probe(self._rebuild(words.replace("mat ", "mat\n"))) is False:
            trigger = {"type": "run", "bytes": size, "groups": ["text without a line break"], "chars": ""}
            if not any(diverges(self._rebuild(fill(_WORDS + "\n", size * 4 + shift))) for shift in range(3)):
                return Generalization([trigger], f"lines of {size:,} bytes or more")
        subject = f"text of {size:,} bytes or more"
        return Generalization([size_trigger("bytes", size)], subject, varies=["Plain words do it too."])

    def _run_diverges(self, probe: str) -> bool:
        """Whether a run of this unit shows the bug from about the same length on."""
        if probe == self._unit:
            return True
        counts = sorted({self._size // byte_length(probe), len(self._unit) * self._count // len(probe)})
        # At some counts the backend gives the right ids in spite of the bug, so a few counts are tried.
        extras = (1, 3, counts[0] // 11) if self._thorough else (3,)
        hit = next((n for n in counts for extra in extras if self._diverges_with(probe * (n + extra))), None)
        lower = counts[0] * 3 // 4
        if hit and self._thorough and any(self._diverges_with(probe * n) for n in (lower, lower - 1)):
            self._strays.append(probe * lower)  # A lower threshold means another bug.
            return False
        return hit is not None and not self._experiment.expired

    def _groups(self) -> tuple[list[str], set[str]]:
        """The `RUN_GROUPS` whose runs show the bug, and the single characters whose runs do."""
        few = not self._thorough
        if self._size > _HUGE_BYTES:
            # Each probe would take about a second, so only the unit's own group is tried.
            wide = ("whitespace", "letters", "digits", "punctuation")
            return self._own_groups(wide)[:1] or ["text without a space"], set(self._unit)
        blanks = set(filter(self._run_diverges, _BLANKS[:3] if few else _BLANKS))
        count = 2 if few else 3
        hits = {group: list(filter(self._run_diverges, units[:count])) for group, units in _PROBES.items()}
        groups = [group for group, found in hits.items() if len(found) > 1]
        if groups and len(blanks) + sum(map(bool, hits.values())) > 3:
            # Runs of many kinds show the bug, so one hit is enough to include its whole group.
            groups = [group for group, found in hits.items() if found]
        if blanks >= {" ", "\n", "\t"} or (len(blanks) > 1 and len(groups) > 2):
            groups.append("whitespace")
        chars = set(self._unit).union(*(found for group, found in hits.items() if group not in groups))
        for wider, parts in _WIDER.items():
            if parts[0] in groups and (parts[1] in groups or len(groups) > 4 or self._lengthens(*parts)):
                groups = [wider, *(group for group in groups if group not in parts)]
        if "letters" in groups and "capital letters" in groups:
            groups.remove("capital letters")
        if self._run_diverges("ab1."):
            spans_lines = self._run_diverges("ab1.\n")
            groups.append("text without a space" if spans_lines else "text without whitespace")
        return groups, chars | (blanks if "whitespace" not in groups else set())

    def _lengthens(self, shows: str, other: str) -> bool:
        """Whether a run of the `other` group counts towards the threshold, though it never shows the bug by itself.

        That happens if the vocabulary merges none of its characters. A short end from a group that `shows` the
        bug then brings it out.
        """
        probe = _PROBES[other][0]
        start = probe * (self._size // byte_length(probe) + 1)
        ends = [
            unit * (self._size // 8 // len(unit) + extra) for unit in _PROBES[shows][:2] for extra in (1, 2)
        ]
        return self._thorough and any(
            self._diverges_with(start + end)
            and not self._diverges_with(start)
            and not self._diverges_with(end)
            and not self._experiment.expired
            for end in ends
        )

    def _by_run(self) -> Generalization:
        unit, size = self._unit, self._size
        groups, chars = self._groups()
        patterns = [f"{RUN_GROUPS[group]}+" for group in groups]
        single = [c for c in sorted(chars) if not any(re.fullmatch(pattern, c) for pattern in patterns)]
        names = groups + ([quote(unit)] if set(single) == set(unit) else list(map(quote, single)))
        trigger = {"type": "run", "bytes": size, "groups": groups, "chars": "".join(sorted(chars))}
        varies = [f"It shows on runs of {', '.join(names)}."]
        if self._thorough and (joiners := self._joiners()):
            trigger["mixed"] = list(dict.fromkeys([*joiners, *self._own_groups(_PROBES), *unit]))
        strays = [self._rebuild(self._with(run)) for run in self._strays[:2]]
        if self._is_slow:
            subject = f"long runs, such as {expression(self._text, limit=30, ascii_only=True)}"
            return Generalization([trigger | {"bytes": size // 8}], subject, varies=varies)
        amount, boundary = f"{size:,} bytes", ""
        if wide := next(self._wide_units(patterns), None) if self._thorough and unit.isascii() else None:
            in_bytes = any(self._diverges_with(wide * (size // byte_length(wide) + n)) for n in (1, 2, 5))
            boundary = f" The threshold counts {'bytes' if in_bytes else 'characters'}."
            amount = amount if in_bytes else f"{size:,} characters"
        subject = f"runs of {amount} or more"
        if len(names) <= 2:
            subject = f"runs of {' or '.join(names)} ({amount} or more)"
        return Generalization([trigger], subject, boundary, varies, strays=strays)

    def _own_groups(self, among: Iterable[str]) -> list[str]:
        return [group for group in among if re.fullmatch(f"{RUN_GROUPS[group]}+", self._unit)]

    def _joiners(self) -> list[str]:
        """The groups and whitespace characters that can replace the first half of the run, and keep the bug."""
        half = self._size // 2
        rest = self._unit * (self._count - self._count // 2)

        def joins(probe: str) -> bool:
            # If the new first half diverges by itself, the probe has found another bug and shows nothing here.
            start = probe * (half // byte_length(probe) + 1)
            is_hit = any(self._diverges_with(start + rest + self._unit * extra) for extra in (1, 4))
            return is_hit and not self._diverges_with(start) and not self._experiment.expired

        probes = {group: units[0] for group, units in _PROBES.items()} | {blank: blank for blank in _BLANKS}
        return [name for name, probe in probes.items() if probe != self._unit and joins(probe)]

    def _wide_units(self, patterns: list[str]) -> Iterator[str]:
        for unit in "中\u3000😀":
            if any(re.fullmatch(pattern, unit) for pattern in patterns) and self._run_diverges(unit):
                yield unit

    def _boundary(self) -> str:
        """A sentence on the count from which the run diverges, and on any higher counts that agree."""
        unit, count, experiment = self._unit, self._count, self._experiment
        if count == 1 or self._is_slow:
            return ""
        if self._size > _HUGE_BYTES:
            # Calls of this size are slow, and shrinking has already shown that a count of one less agrees.
            return f"With {quote(unit)} * N, it differs from N = {count:,}."

        def agreeing(counts: range | list[int]) -> list[int]:
            results = experiment.probe_all([self._rebuild(self._with(unit * n)) for n in counts])
            return [n for n, result in zip(counts, results, strict=True) if result is False]

        if not agreeing([count - 1]):
            return ""
        sentence = f"With {quote(unit)} * N, it agrees at N = {count - 1:,} and differs from {count:,}"
        can_scan = self._thorough and self._size <= _SCAN_BYTES
        if can_scan and (exceptions := agreeing(range(count + 1, count + min(count, 200)))):
            more = ", ..." if len(exceptions) > 4 else ""
            sentence += f" (but not at {', '.join(f'{n:,}' for n in exceptions[:4])}{more})"
        return sentence + "."
