"""A Dask worker that leaves is reported once, whatever its threads were doing. The connection is scripted."""

import pickle

import pytest

from tokfuzz.campaign.pools import dask as cluster
from tokfuzz.campaign.pools.dask_connection import WorkerReply
from tokfuzz.campaign.pools.worker_states import WorkerStates
from tokfuzz.campaign.units import Ready, Replay, Update

STAYS, LEAVES = "tcp://127.0.0.1:1", "tcp://127.0.0.1:2"


class ScriptedConnection:
    address = "tcp://127.0.0.1:3"

    def __init__(self):
        self.inbox, self.keys = [], []

    def send(self, address, key, turn, body):
        self.keys.append(key)

    def release(self, key):
        self.keys = [other for other in self.keys if other != key]

    def receive(self, timeout):
        messages, self.inbox = self.inbox, []
        return messages


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("state", ["setting up", "idle", "busy"])
def test_a_worker_that_leaves_is_reported_once(monkeypatch, state, threads):
    connection, events, unit = ScriptedConnection(), [], Replay(())
    monkeypatch.setattr(cluster, "DaskConnection", lambda *_: connection)
    monkeypatch.setattr(cluster, "pack", lambda _: b"")
    pool = cluster.ClusterPool(None, connection.address, None, events.append)
    workers = WorkerStates(pool, lambda *_: Update(), events.append)

    def hear(*messages):
        connection.inbox += messages
        return [unit for unit, _, _ in workers.results(0)]

    hear({STAYS: 1, LEAVES: threads})
    workers.assign(lambda: None)
    if state != "setting up":
        hear(*(WorkerReply(key, pickle.dumps(Ready((), {}, {}))) for key in connection.keys))
    if state == "busy":
        workers.assign(lambda: unit)

    assert hear({STAYS: 1}) == [unit] * threads * (state == "busy")
    assert [event.message for event in events] == [f"worker {LEAVES} has left"]
    assert workers.size == 1
