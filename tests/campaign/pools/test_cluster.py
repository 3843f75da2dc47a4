"""Campaigns on a real Dask scheduler, whose workers have their own folders and caches."""

import gc
import os
import signal
import time
from functools import partial
from pathlib import Path

import pytest

from dask_cluster import Cluster, tls_settings
from live_campaign import LiveCampaign, hosts_under, until, until_gone, workers_under
from running import planted, tokfuzz, tokfuzz_json
from tokfuzz.campaign.pools.dask_connection import DaskConnection

pytestmark = pytest.mark.integration

LIGHT = ("--engine", "hypothesis", "--time", "10m")


def with_release(folder, name, version):
    """An environment in which an installed package goes by another version number."""
    info = folder / f"other-{name}" / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    return {"PYTHONPATH": str(info.parent)}


def of_riptoken(findings):
    """The reference has a real bug too, on a million spaces, which a campaign may reach."""
    return [finding for finding in findings if finding["backend"] == "riptoken"]


def test_the_riptoken_bug_is_found_once_while_workers_die_and_join(tmp_path, data_dir):
    folder = tmp_path / "folder"
    with Cluster(tmp_path) as cluster:
        doomed, survivor = cluster.add_worker("doomed"), cluster.add_worker("survivor", nanny=True)
        arguments = (
            data_dir / "kimi-k3",
            "-b",
            "riptoken",
            *LIGHT,
            "--seed",
            1,
            "--scheduler",
            cluster.address,
        )
        with LiveCampaign(folder, *arguments) as campaign:
            campaign.until_event("started")
            hosts = campaign.until(lambda: hosts_under(doomed.pid), "hosts on the first worker")
            doomed.kill()
            until_gone(hosts)
            campaign.until(lambda: campaign.notices("has left"), "notice of the first loss")
            newcomer = cluster.add_worker("newcomer")
            campaign.until(lambda: of_riptoken(e["finding"] for e in campaign.events("found")), "the finding")
            campaign.until(lambda: hosts_under(newcomer.pid), "hosts on the new worker")
            campaign.until(lambda: hosts_under(survivor.pid), "hosts on the second worker")
            assert not hosts_under(campaign.pid)
            # With the others gone, any further case is the newcomer's.
            os.killpg(survivor.pid, signal.SIGKILL)
            campaign.until(lambda: len(campaign.notices("has left")) == 2, "notice of the second loss")
            campaign.until_more_cases()
            campaign.until_more_cases()
            campaign.process.terminate()
            assert campaign.finish() == 1
        assert not workers_under(newcomer.pid) and not hosts_under(newcomer.pid)
        assert newcomer.poll() is None
    findings = of_riptoken(tokfuzz_json("list", "--dir", folder)[1]["findings"])
    assert [finding["kind"] for finding in findings] == ["ids"]
    assert "500" in findings[0]["title"]
    assert len(of_riptoken(event["finding"] for event in campaign.events("found"))) == 1
    assert list((tmp_path / "newcomer" / "cache" / "received").glob("*/tokfuzz-snapshot.json"))


def test_a_result_that_is_lost_with_its_worker_prints_no_traceback(tmp_path, monkeypatch, caplog):
    def task(*_):
        class EndsTheWorkerWhenSent:
            def __reduce__(self):
                os._exit(1)

        return EndsTheWorkerWhenSent()

    monkeypatch.setattr("tokfuzz.campaign.pools.dask_connection._remote_entry", lambda _: task)
    with Cluster(tmp_path) as cluster:
        worker, connection = cluster.add_worker("only"), DaskConnection(cluster.address, "campaign", b"")
        (address,) = until(lambda: next(filter(None, connection.receive(1)), None), "the worker")
        connection.send(address, "key", 1, b"")
        until(lambda: worker.poll() is not None and {} in connection.receive(1), "the loss of the worker")
        time.sleep(1)  # The client learns that the result is gone, and waits for another.
        connection.release("key")
        until(lambda: ("key", "its task was cancelled") in connection.receive(1), "the reply")
        connection.close(())
    gc.collect()
    assert not caplog.text


def test_files_travel_and_a_killed_coordinator_leaves_no_host(tmp_path):
    backend, cache = planted(tmp_path, "DropsCarriageReturn"), tmp_path / "cache"
    with Cluster(tmp_path) as cluster:
        arguments = ("-b", backend, *LIGHT, "--scheduler", cluster.file, "--workers", 2)
        with LiveCampaign(tmp_path / "folder", *arguments, env={"TOKFUZZ_CACHE": str(cache)}) as campaign:
            campaign.until(lambda: campaign.notices("Waiting for a Dask worker"), "the notice")
            Path(backend).unlink()
            for snapshot in list(cache.rglob("tokenizer.json")):
                snapshot.unlink()
            worker = cluster.add_worker("worker", threads=3)
            assert campaign.until_event("found")["finding"]["backend"] == backend
            assert len(workers_under(worker.pid)) == 2
            workers_under(worker.pid)[0].kill()
            campaign.until(lambda: campaign.notices("a worker died"), "notice of the loss")
            campaign.until(lambda: len(workers_under(worker.pid)) == 2, "a replacement")
            processes = workers_under(worker.pid) + hosts_under(worker.pid)
        until_gone(processes)
        until(lambda: not list((tmp_path / "worker" / "tmp").glob("tokfuzz-*")), "the scratch folder to go")
        assert worker.poll() is None


def test_other_releases_are_refused_and_a_lost_scheduler_ends_the_campaign(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.add_worker("first")
        arguments = ("-b", "fastokens", *LIGHT, "--scheduler", cluster.address)
        with LiveCampaign(tmp_path / "folder", *arguments) as campaign:
            campaign.until_event("started")
            cluster.add_worker("old", threads=2, env=with_release(tmp_path, "tokfuzz", "0.0.1"))
            odd = cluster.add_worker("odd", env=with_release(tmp_path, "fastokens", "0.0.2"))
            for version in ("version 0.0.1", "version 0.0.2"):
                campaign.until(partial(campaign.notices, version), f"the refusal of {version}")
            until(lambda: not workers_under(odd.pid), "the refused worker to end")
            cluster.scheduler.kill()
            assert campaign.finish() == 2
    assert len(campaign.notices("is refused")) == 2
    assert "lost the Dask scheduler" in campaign.output()


def test_waiting_for_workers_can_be_interrupted(tmp_path):
    with (
        Cluster(tmp_path) as cluster,
        LiveCampaign(tmp_path / "folder", "-b", "tokenizers", "--scheduler", cluster.address) as campaign,
    ):
        campaign.until(lambda: campaign.notices("Waiting for a Dask worker"), "the notice")
        os.killpg(campaign.pid, signal.SIGINT)
        assert campaign.finish() == 2
    assert "interrupted" in campaign.output()


def test_tls_is_set_up_through_dasks_configuration(tmp_path):
    settings, backend = tls_settings(tmp_path), planted(tmp_path, "DropsCarriageReturn")
    with Cluster(tmp_path, protocol="tls", env=settings) as cluster:
        cluster.add_worker("worker")
        assert cluster.address.startswith("tls://127.0.0.1:")
        run = ("run", "-b", backend, *LIGHT, "--stop-on-finding", "--scheduler", cluster.address)
        refused = tokfuzz(*run, "--dir", tmp_path)
        assert refused.returncode == 2 and "distributed.comm.tls" in refused.stderr
        assert len(refused.stderr.splitlines()) == 1
        assert tokfuzz_json(*run, "--dir", tmp_path, env=settings)[0] == 1


def test_a_campaign_that_loses_its_only_worker_is_no_pass(tmp_path):
    with Cluster(tmp_path) as cluster:
        worker = cluster.add_worker("only")
        arguments = ("-b", "tokenizers", "--family", "words", "--time", "6s", "--scheduler", cluster.address)
        with LiveCampaign(tmp_path / "folder", *arguments) as campaign:
            campaign.until_event("started")
            campaign.until_more_cases()
            worker.kill()
            assert campaign.finish() == 2
    assert "no worker was left" in campaign.output()
