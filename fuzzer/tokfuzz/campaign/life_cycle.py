"""The old form of `store.life_cycle`, until `workflows/replay.py` uses the new one."""

from tokfuzz.model.finding import Finding
from tokfuzz.output.folder import folder_writer
from tokfuzz.store import life_cycle
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.replay import Replayed


def record_replay(store: FindingStore, stored: Finding, result: Replayed) -> Finding:
    return life_cycle.record_replay(store, stored, result, folder_writer(store.folder))
