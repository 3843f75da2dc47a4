"""The worker of an audit. It is a campaign's worker that parses and compares records instead of generating cases."""

import math
from bisect import bisect_right
from collections import Counter
from itertools import accumulate, chain

from tokfuzz.campaign import units
from tokfuzz.campaign.worker.worker import Worker
from tokfuzz.compare.preflight import notices, preflight, require_comparison
from tokfuzz.model.audit import Change, RecordName, Skipped
from tokfuzz.model.finding import AUDIT
from tokfuzz.workflows.audit.calls import CallChooser
from tokfuzz.workflows.audit.comparison import NEIGHBOURS, compare_records
from tokfuzz.workflows.audit.units import Audit, Audited


class AuditWorker(Worker):
    def __init__(self, assignment: units.Assignment) -> None:
        super().__init__(assignment)
        self._chooser = CallChooser(self._bench)

    def _set_up(self) -> units.Ready:
        bench = self._bench
        preflight(bench.ready())
        require_comparison(bench)
        return units.Ready(bench.describe(), {}, {}, tuple(notices(bench)))

    def _do(self, unit: units.Unit, update: units.Update) -> units.Result:
        if isinstance(unit, Audit):
            self._filter.revisit(math.inf)
            result = self._audit(unit)
            result.divergences = self._filter.take(update.full_groups)
            return result
        other = super()._do(unit, update)
        if isinstance(unit, units.Triage | units.Replay):
            # Experiments fill a backend's caches with near copies of a record, which must not change later records.
            for host in self._bench.hosts().values():
                if host.forks:
                    host.restart()
        return other

    def _audit(self, unit: Audit) -> Audited:
        records = unit.before.batch.records()[-NEIGHBOURS:] if unit.before else []
        lead_in = len(records)
        starts = list(accumulate((len(piece.batch) for piece in unit.pieces), initial=lead_in))
        for piece in unit.pieces:
            records += piece.batch.records()

        def named(index: int) -> tuple[int, RecordName]:
            piece, record = unit.pieces[bisect_right(starts, index) - 1], records[index]
            return piece.offset + record.number, RecordName(piece.file, record.number, record.id, record.line)

        result = Audited(cases=len(records) - lead_in)
        for piece, start in zip(unit.pieces, starts, strict=False):
            left_out = chain.from_iterable(r.left_out for r in records[start : start + len(piece.batch)])
            result.left_out.update({(piece.file, what): count for what, count in Counter(left_out).items()})
        for index in [i for i in range(lead_in, len(records)) if not records[i].calls]:
            position, name = named(index)
            result.skipped.append(
                (position, Skipped(name, None, records[index].problem or "it holds no prompt"))
            )
        readable = result.cases - len(result.skipped)

        comparisons = compare_records(self._bench, self._chooser, [r.calls for r in records], lead_in)
        for spec, comparison in comparisons.items():
            result.compared[spec] = readable - len(comparison.skipped)
            result.tallies[spec, "encode", "agreed"] = result.compared[spec] - len(comparison.changed)
            result.notes.update(f"{spec}: {note}." for note in comparison.notes)
            result.away |= comparison.away
            for index, reason in comparison.skipped.items():
                position, name = named(index)
                result.skipped.append((position, Skipped(name, spec, reason)))
            for index, differs in comparison.changed.items():
                position, name = named(index)
                result.changes.append((position, Change(name, spec, *differs)))
            positions = [0 if index is None else named(index)[0] for index, _ in comparison.mismatches]
            mismatches = [mismatch for _, mismatch in comparison.mismatches]
            self._filter.add(self._bench, mismatches, AUDIT, private=True, records=positions)
        return result
