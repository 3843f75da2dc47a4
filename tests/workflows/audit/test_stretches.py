from itertools import cycle

from tokfuzz.workflows.audit import stretches
from tokfuzz.workflows.readers.records import PromptFile


def test_every_record_is_dealt_once_after_its_neighbour_and_in_long_stretches(tmp_path, monkeypatch):
    monkeypatch.setattr(stretches, "PIECE_RECORDS", 2)
    files = []
    for name, count in (("a.jsonl", 301), ("b.jsonl", 90)):
        (tmp_path / name).write_text('{"prompt": "a"}\n' * count)
        files.append((name, PromptFile(tmp_path / name)))
    dealer, seen = stretches.Stretches(files), {"first": [], "second": []}
    assert dealer.useful_workers(2) == 2
    for worker in cycle(seen):
        if (unit := dealer.take(worker)) is None:
            break
        positions = [position for piece in unit.pieces for position, _ in piece.names()]
        assert (unit.before.names()[-1][0] if unit.before else 0) == positions[0] - 1
        seen[worker] += positions
        assert dealer.records_read - sum(map(len, seen.values())) <= 2 * 2 * stretches.STRETCH_PIECES
        dealer.done(unit, 0.001)
    assert sorted(seen["first"] + seen["second"]) == list(range(1, 392))
    assert (seen["first"][:80], seen["second"][:80]) == (list(range(1, 81)), list(range(81, 161)))
