from types import SimpleNamespace

from tokfuzz.backends import call_clock
from tokfuzz.model.case import Call


def failures_of_an_idle_call(monkeypatch, times):
    monkeypatch.setattr(call_clock, "time", SimpleNamespace(monotonic=iter([0, *times]).__next__))
    clock = call_clock.CallClock(limit=2, cpu=0, pieces=0)
    return [clock.failure(0, 0, Call("encode", "a")) for _ in times]


def test_time_in_which_tokfuzz_was_suspended_does_not_count(monkeypatch):
    assert failures_of_an_idle_call(monkeypatch, [0.05, 60, 60.05]) == [None] * 3


def test_an_idle_call_times_out_after_its_limit(monkeypatch):
    *early, last = failures_of_an_idle_call(monkeypatch, [step / 16 for step in range(1, 34)])
    assert (set(early), last.kind) == ({None}, "timeout")


def test_a_hang_is_seen_even_if_every_reading_is_late(monkeypatch):
    assert failures_of_an_idle_call(monkeypatch, range(1, 6))[-1].kind == "timeout"
