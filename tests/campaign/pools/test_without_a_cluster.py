"""What is sent to a cluster, and the errors that a user gets when no cluster can be reached."""

import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from running import planted
from tokfuzz.campaign.pools import dask_connection
from tokfuzz.campaign.pools.dask_connection import DaskConnection
from tokfuzz.campaign.pools.portable_assignment import pack, unpack
from tokfuzz.campaign.units import Assignment
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.snapshot import open_snapshot


def test_a_packed_assignment_needs_nothing_of_the_machine_that_packed_it(tmp_path, builtin, monkeypatch):
    home, there = tmp_path / "home", tmp_path / "there"
    copies = [replace(builtin, folder=shutil.copytree(builtin.folder, home / n), origin=home) for n in "ab"]
    (copies[1].folder / "own").write_text("only here")
    own = planted(home, "Faithful")
    source, lineup = Path(own).read_text(), make_lineup(copies[0], ["tokenizers"], own)
    backends = tuple(replace(backend, python=str(home / "python")) for backend in lineup.backends)
    packed = pack(Assignment(replace(lineup, backends=backends, own_files={own: copies[1]}), 7, ("sweep",)))
    shutil.rmtree(home)
    monkeypatch.setenv("TOKFUZZ_CACHE", str(there))

    received = unpack(packed)
    lineup = received.lineup
    assert (received.seed, received.engines) == (7, ("sweep",))
    assert lineup.tokenizer.folder.is_relative_to(there) and lineup.tokenizer.origin is None
    assert open_snapshot(lineup.tokenizer.folder).ref.digest == builtin.ref.digest
    assert (lineup.own_files[own].folder / "own").read_text() == "only here"
    assert lineup.backends[0].python == sys.executable
    assert lineup.reference.spec == own and Path(lineup.reference.options["path"]).read_text() == source


@pytest.mark.parametrize(
    "address", ["", "127.0.0.1", "tcp://", "tcp://127.0.0.1:port", "tcp://127.0.0.1:99999"]
)
def test_a_malformed_address_is_refused(address):
    with pytest.raises(TokfuzzError, match="write tcp://HOST:PORT"):
        DaskConnection(address, "campaign", b"")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(TokfuzzError, match=r"tokfuzz\[cluster\]"):
        DaskConnection("", "campaign", b"")


@pytest.mark.parametrize(("scheme", "listens"), [("tcp", False), ("tcp", True), ("nonsense", False)])
def test_a_scheduler_that_is_down_or_silent_gives_one_line(monkeypatch, scheme, listens):
    monkeypatch.setattr(dask_connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        with pytest.raises(TokfuzzError, match=r"^cannot connect to a Dask scheduler at .*\?$"):
            DaskConnection(f"{scheme}://127.0.0.1:{ours.getsockname()[1]}", "campaign", b"")
