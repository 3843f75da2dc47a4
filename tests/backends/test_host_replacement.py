"""Hosts that leak memory, or are killed while they load, are replaced."""

import signal

import pytest

from tokfuzz.backends import client, registry
from tokfuzz.backends.client import Host
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import outcome_to_json

LEAKS = """
class load:
    '''PLANTED: keeps 8 MB for every call, and answers with how many it has kept.'''
    def __init__(self, path):
        self.kept = []
    def encode(self, text):
        self.kept.append(b"x" * (8 << 20))
        return [len(self.kept)]
"""

FREES_ALL = """
import psutil
class load:
    '''PLANTED: uses 24 MB for every call, frees it, and answers with the megabytes that its process holds.'''
    def __init__(self, path):
        pass
    def encode(self, text):
        (text * (24 << 20)).count("b")
        return [psutil.Process().memory_info().rss >> 20]
"""

KILLED_IN_LOADING = """
import os, pathlib
class load:
    '''PLANTED: killed while it loads, a number of times.'''
    def __init__(self, path):
        with pathlib.Path(__file__).with_name("loads").open("a") as loads:
            earlier = loads.tell()
            loads.write(".")
        if earlier < {times}:
            os.kill(os.getpid(), {signal})
    def encode(self, text):
        return [1]
"""


def host_of(source, folder, tokenizer):
    (folder / "planted.py").write_text(source)
    return Host(registry.resolve_backend(str(folder / "planted.py")), tokenizer)


def only_id(host):
    [number] = outcome_to_json(host.run([Call("encode", "a")])[0], "encode")["ids"]
    return number


def test_a_leaking_host_is_replaced_without_a_failure(tmp_path, builtin, monkeypatch):
    monkeypatch.setattr(client, "_LEAK_CHECK_SECONDS", 0)
    with host_of(LEAKS, tmp_path, builtin) as host:
        kept = [only_id(host) for _ in range(40)]
    assert kept.count(1) > 1
    assert client.LEAK_LIMIT <= max(kept) * (8 << 20) < 1.25 * client.LEAK_LIMIT


def test_a_host_keeps_no_memory_that_a_large_call_has_freed(tmp_path, builtin):
    with host_of(FREES_ALL, tmp_path, builtin) as host:
        held = [only_id(host) for _ in range(4)]
    assert max(held) - held[0] < 8


def test_a_host_that_is_killed_while_it_loads_starts_again(tmp_path, builtin):
    with host_of(KILLED_IN_LOADING.format(times=1, signal=int(signal.SIGKILL)), tmp_path, builtin) as host:
        assert only_id(host) == 1


@pytest.mark.parametrize(("number", "loads"), [(signal.SIGKILL, 3), (signal.SIGABRT, 1)])
def test_a_host_that_always_dies_while_it_loads_is_given_up(tmp_path, builtin, number, loads):
    with pytest.raises(LoadError, match=f"died while loading: {number.name}"):
        host_of(KILLED_IN_LOADING.format(times=99, signal=int(number)), tmp_path, builtin).ready()
    assert len((tmp_path / "loads").read_text()) == loads
