"""Adapters without recorded replies, against a stand-in that has their servers' fields and uses bytes as ids."""

import json
import subprocess
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foreign_hosts import ask, host
from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.ecosystems.repro import Example, ReproRequest
from tokfuzz.backends.ecosystems.server.repro import curl_command
from tokfuzz.model.case import make_call
from tokfuzz.model.results import pack
from tokfuzz.model.verdict import Verdict

HI = [{"role": "user", "content": "Hi"}]


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.reply(200, {"version": "stand-in", "data": [{"id": "only"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, body, self.client_address, time.monotonic()))
        prompt = (
            body["messages"][0]["content"]
            if "messages" in body
            else body.get("prompt", body.get("content", ""))
        )
        if self.path.endswith("/detokenize"):
            self.reply(200, dict.fromkeys(["prompt", "text", "content"], bytes(body["tokens"]).decode()))
        elif self.path == "/apply-template":
            self.reply(200, {"prompt": f'"prompt": {prompt}'})
        else:
            self.reply(200, {"tokens": list(prompt.encode()), "usage": {"prompt_tokens": len(prompt)}})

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
def stand_in():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("kind", ["sglang"])
def test_flags_are_always_sent_over_one_connection(kind, stand_in, kimi):
    with host(f"{kind}:{stand_in.url}/v1,model=m", kimi) as running:
        assert running.version.startswith("stand-in")
        stand_in.seen.clear()
        assert ask(running, "encode", "é") == pack([195, 169])
        assert ask(running, "decode", [104, 105]) == "hi"
        assert ask(running, "chat", HI) == pack([72, 105])
        assert ask(running, "chat", [{"role": "user", "content": []}]).kind == "unsupported"
    assert stand_in.seen[0][:2] == ("/tokenize", {"model": "m", "prompt": "é", "add_special_tokens": False})
    assert len({client for _, _, client, _ in stand_in.seen}) == 1


@pytest.mark.parametrize("kind", sorted(libraries_in("server").keys() - {"vllm"}))
def test_a_curl_repro_sends_what_the_host_sent(kind, stand_in, builtin):
    tokenizer = replace(builtin, chat_template="any")
    case = (
        make_call("encode", "é'\n%s"),
        make_call("encode", "a", add_special_tokens=True),
        make_call("encode_ordinary", "a"),
        make_call("decode", [104]),
        make_call("decode", [105], skip_special_tokens=True),
        make_call("chat", HI),
    )
    cap = ",max_requests=9" if kind == "openai" else ""
    with host(f"{kind}:{stand_in.url},model=a/b{cap}", tokenizer) as running:
        stand_in.seen.clear()
        running.run(case)
    by_host = [request[:2] for request in stand_in.seen]
    stand_in.seen.clear()
    example = Example(tokenizer, case, Verdict("diverged", "ids"), frozenset())
    asked = ReproRequest(running.backend, running.version, "a title", "reference", example, False, 60)
    repro = curl_command(asked)
    subprocess.run(["sh", "-c", repro.files["repro.sh"], "sh", *repro.arguments.values()], check=True)
    assert len(by_host) >= 2
    assert [request[:2] for request in stand_in.seen] == by_host
