"""What a host makes of a server's faults, and how it paces its requests. The server here is planted, since a real
one does not fail on demand. It has one route, which takes a list of prompts and uses bytes as ids."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foreign_hosts import ask, free_port, host
from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import LoadError
from tokfuzz.model.case import make_call
from tokfuzz.model.results import pack

HI = [{"role": "user", "content": "Hi"}]


class Planted(BaseHTTPRequestHandler):
    """A prompt that is a number gets that HTTP status. `drop` loses the connection, and `fatal` ends the server."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.reply(200, {"data": [{"id": "only"}]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in ("/v1/completions/render", "/v1/chat/completions"):
            return self.reply(404, {})
        prompts = body.get("prompt", "chat")
        prompts = [prompts] if isinstance(prompts, str) else prompts
        server.seen.append((prompts, self.client_address, time.monotonic()))
        server.dead |= "fatal" in prompts
        status = 500 if server.broken else next((int(each) for each in prompts if each.isdigit()), 200)
        if server.dead or "drop" in prompts:
            self.close_connection = True
            return None
        if status != 200:
            return self.reply(status, {"error": self.headers["Authorization"]})
        if "messages" in body:
            return self.reply(200, {"usage": {"prompt_tokens": 2}})
        kept = [each for each in prompts if each != "lost" or len(prompts) == 1]
        return self.reply(200, [{"token_ids": list(each.encode())} for each in kept])

    def reply(self, status, document):
        content = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def planted():
    with ThreadingHTTPServer(("127.0.0.1", 0), Planted) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.broken = server.dead = False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ids(text):
    return pack(list(text.encode()))


def cases_of(*groups):
    """A case for each string, with a call for each of its words."""
    return [tuple(make_call("encode", word) for word in group.split()) for group in groups]


def run(planted, running, cases):
    planted.seen.clear()
    return [getattr(outcome, "kind", outcome) for outcome in running.run_cases(cases)]


def test_only_an_input_that_fails_a_working_server_is_an_error(planted, builtin, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_API_KEY", "planted-key")
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    expected = {"500": "error", "400": "error", "413": "unsupported"}
    expected |= dict.fromkeys(["429", "503", "307", "401"], "unavailable")
    with host(f"vllm:{planted.url},retries=0", builtin) as running:
        outcomes = {status: ask(running, "encode", status) for status in expected}
        planted.broken = True
        assert ask(running, "encode", "b").kind == "unavailable"
    assert {status: outcome.kind for status, outcome in outcomes.items()} == expected
    assert "Bearer [key]" in outcomes["500"].message
    assert "planted-key" not in repr(outcomes)


def test_single_calls_share_lists_and_a_longer_case_stays_back_to_back(planted, builtin):
    words = [f"w{i}" for i in range(130)]
    with host(f"vllm:{planted.url}", builtin) as running:
        outcomes = run(planted, running, cases_of(*words, "x y z", "p", "q"))
    assert outcomes == [ids(word) for word in [*words, *"xyzpq"]]
    sent = [prompts for prompts, _, _ in planted.seen]
    assert sorted(map(len, sent[:3])) == [2, 64, 64]
    assert sent[3:] == [["x"], ["y"], ["z"], ["p", "q"]]
    assert len({client for _, client, _ in planted.seen[3:6]}) == 1


def test_a_failure_in_a_list_is_traced_to_its_prompt(planted, builtin):
    faults = {"500": "error", "413": "unsupported", "drop": "crash", "lost": ids("lost")}
    with host(f"vllm:{planted.url},retries=1", builtin) as running:
        for prompt, outcome in faults.items():
            cases = cases_of("a", "b", prompt, "c", "d")
            assert run(planted, running, cases) == [ids("a"), ids("b"), outcome, ids("c"), ids("d")]


@pytest.mark.parametrize(("option", "blamed"), [("", "a fatal c"), (",concurrency=1", "fatal")])
def test_a_fatal_prompt_is_in_the_case_that_is_blamed(option, blamed, planted, builtin):
    with Bench(make_lineup(builtin, [f"vllm:{planted.url},retries=0{option}"])) as bench:
        comparer = Comparer(bench)
        comparer.compare(cases_of("a", "fatal", "c"), {})
    crashes = [mismatch.case for mismatch in comparer.mismatches if mismatch.verdict.kind == "crash"]
    assert crashes == cases_of(blamed)


def test_a_late_answer_is_judged_though_a_retest_came_between(planted, builtin):
    spec = f"vllm:{planted.url}"
    with Bench(make_lineup(builtin, ["riptoken", spec])) as bench:
        comparer = Comparer(bench)
        comparer.compare(cases_of("the"), {})
        assert not comparer.mismatches
        ask(bench.host(spec), "encode", "a")
        comparer.compare(cases_of("b"), {})
    assert [mismatch.case for mismatch in comparer.mismatches] == cases_of("the")


def test_a_batch_ends_with_its_budget_and_no_answer_serves_the_next(planted, builtin):
    cases = cases_of(*[f"w{i}" for i in range(200)])
    with host(f"vllm:{planted.url}", builtin) as running:
        running.send([call for (call,) in cases], 1e-9, cases)
        assert running.receive() == [ids(call.text) for (call,) in cases[:64]]
        planted.broken = True
        assert ask(running, "encode", "w64").kind == "unavailable"


def test_the_rate_holds_on_several_connections(planted, builtin):
    with host(f"vllm:{planted.url},rate=20,concurrency=4", builtin) as running:
        began = time.monotonic()
        run(planted, running, cases_of(*[letter * 5000 for letter in "abcdef"]))
    assert len(planted.seen) == 6
    assert planted.seen[-1][2] - began >= 0.25


def test_the_cap_and_the_rate_hold_across_hosts(planted, kimi, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_RUN_DIR", str(tmp_path))
    spec = f"openai:{planted.url},max_requests=3,rate=10"
    with host(spec, kimi) as first, host(spec, kimi) as second:
        began = time.monotonic()
        outcomes = [ask(running, "chat", HI) for running in (first, second, first, second)]
    assert outcomes[:3] == [2, 2, 2]
    assert outcomes[3].kind == "unavailable"
    assert len(planted.seen) == 3
    assert planted.seen[-1][2] - began >= 0.2


def test_a_server_that_is_down_gives_one_message(builtin):
    with pytest.raises(LoadError, match=r"^no answer from http://127.0.0.1:\d+: .*refused"):
        host(f"smg:http://127.0.0.1:{free_port()},retries=0", builtin).ready()
