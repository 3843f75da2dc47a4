"""smg from PyPI and llama-server from conda-forge, which tokfuzz installs and starts."""

import subprocess
import sys

import psutil
import pytest
from gguf_files import cached_gguf

from foreign_hosts import ask, assert_agrees, free_port, host
from live_campaign import running_under, until
from running import tokfuzz, tokfuzz_json
from stored_case import store_case
from tokfuzz.backends import registry
from tokfuzz.errors import LoadError
from tokfuzz.model.case import make_call
from tokfuzz.tokenizer.load import load_tokenizer

CACHES = ",args=--tokenizer-cache-enable-l0 --tokenizer-cache-enable-l1"
SKIPPING = make_call("decode", [64, 163585, 163587, 65], skip_special_tokens=True)


def addresses_below(pid=None):
    connections = (one for process in running_under(pid) for one in process.net_connections())
    return [one.laddr.ip for one in connections if one.status == psutil.CONN_LISTEN]


@pytest.mark.integration
@pytest.mark.parametrize(("spec", "fixed"), [("smg:1.9.0", False), (f"smg:1.13.0{CACHES}", True)])
def test_smg_shows_its_bugs_in_the_old_release_only(spec, fixed, kimi):
    with host(spec, kimi) as smg, host("kimi", kimi) as model:
        assert addresses_below() == ["127.0.0.1"] * 2
        assert ask(smg, "encode", "a<|open|>b é") == ask(model, "encode", "a<|open|>b é")
        assert smg.run([SKIPPING]) == ["a<|open|>b" if fixed else "a[EOS]<|open|>b"]
        assert (ask(smg, "encode", " " * 25001) == ask(model, "encode", " " * 25001)) == fixed


@pytest.mark.integration
def test_a_finding_in_a_release_replays_without_being_named_and_knows_later_releases(tmp_path, kimi):
    finding = store_case(tmp_path, kimi, "smg:1.9.0", SKIPPING)
    assert finding.confirmed_cold and finding.versions["smg:1.9.0"] == "1.9.0"
    done = tokfuzz("replay", finding.id, "--dir", tmp_path)
    assert done.returncode == 1 and "reproduced" in done.stdout, done
    releases = registry.releases_of("smg:1.9.0")
    assert releases.index("1.9.0") < releases.index("1.10.0") < releases.index("1.13.0")


@pytest.mark.heavy
def test_bisect_finds_the_release_of_smg_that_fixed_a_bug(tmp_path, kimi):
    finding = store_case(tmp_path, kimi, "smg:1.9.0", SKIPPING)
    _, found = tokfuzz_json("bisect", finding.id, "--dir", tmp_path, timeout=1200)
    assert (found["last_bad"], found["first_fixed"]) == ("1.10.1", "1.11.0")


@pytest.mark.heavy
def test_the_scripts_of_a_repro_install_and_start_the_release(tmp_path, kimi, data_dir):
    finding, port = store_case(tmp_path, kimi, "smg:1.9.0", SKIPPING), free_port()
    assert tokfuzz("repro", finding.id, "--dir", tmp_path, "--out", tmp_path / "out").returncode == 0
    server = subprocess.Popen(["sh", "serve.sh", data_dir / "kimi-k3", str(port)], cwd=tmp_path / "out")
    try:
        script = [sys.executable, tmp_path / "out" / "repro.py", f"http://127.0.0.1:{port}"]
        until(
            lambda: b"a[EOS]<|open|>b" in subprocess.run(script, capture_output=True).stdout, "the bug", 300
        )
    finally:
        server.kill()
        server.wait()


@pytest.mark.integration
def test_llama_server_runs_on_a_gguf_without_weights(smollm2):
    chat = [{"role": "user", "content": "Hi"}]
    gguf = load_tokenizer(str(cached_gguf("smollm2", "smollm")))
    with host("llamacpp:9222", gguf) as running, host("jinja2", smollm2) as model:
        assert (running.version, addresses_below()) == ("9222", ["127.0.0.1"])
        assert isinstance(ask(running, "chat", chat), bytes)
        assert ask(running, "chat", chat) == ask(model, "chat", chat)
        assert_agrees(running, "tokenizers", smollm2)
    with pytest.raises(LoadError, match=r"reads only GGUF.*files=MODEL\.gguf"):
        host("llamacpp:9222", smollm2).ready()
