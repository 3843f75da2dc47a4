"""A Dask worker that leaves is reported once, whatever its seats were doing. The link is scripted."""

import pickle

import pytest

from tokfuzz.campaign.pools import dask as cluster
from tokfuzz.campaign.pools.dask_connection import Answer
from tokfuzz.campaign.units import News, Ready, Replay
from tokfuzz.campaign.worker_states import WorkerStates

STAYS, LEAVES = "tcp://127.0.0.1:1", "tcp://127.0.0.1:2"


class ScriptedLink:
    address = "tcp://127.0.0.1:3"

    def __init__(self):
        self.inbox, self.seats = [], []

    def send(self, address, seat, turn, body):
        self.seats.append(seat)

    def release(self, seat):
        self.seats = [other for other in self.seats if other != seat]

    def receive(self, timeout):
        messages, self.inbox = self.inbox, []
        return messages


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("state", ["setting up", "idle", "busy"])
def test_a_worker_that_leaves_is_reported_once(monkeypatch, state, threads):
    link, events, unit = ScriptedLink(), [], Replay(())
    monkeypatch.setattr(cluster, "Link", lambda *_: link)
    monkeypatch.setattr(cluster, "pack", lambda _: b"")
    pool = cluster.ClusterPool(None, link.address, None, events.append)
    crew = WorkerStates(pool, lambda cursor: (News(), cursor), events.append)

    def hear(*messages):
        link.inbox += messages
        return [unit for unit, _, _ in crew.results(0)]

    hear({STAYS: 1, LEAVES: threads})
    crew.assign(lambda: None)
    if state != "setting up":
        hear(*(Answer(seat, pickle.dumps(Ready((), {}, {}))) for seat in link.seats))
    if state == "busy":
        crew.assign(lambda: unit)

    assert hear({STAYS: 1}) == [unit] * threads * (state == "busy")
    assert [event.message for event in events] == [f"worker {LEAVES} has left"]
    assert crew.size == 1
