"""Replays what a real server once answered, so that quick tests meet its true replies without starting it.

    with recorded("vllm-rust-kimi", start) as server:
        ...  # talk to server.url

`start` is a context manager that runs the real server and yields its URL. It is used only under
`record_replies.py`, which passes every request on to that server and saves the replies in `recordings/`.
"""

import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

RECORDINGS = Path(__file__).with_name("recordings")
RECORD_SWITCH = "TOKFUZZ_RECORD_REPLIES"
_FORMAT_VERSION = 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, json.loads(content) if content else None))
        status, reply = self.server.answer(self.command, self.path, content)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply.encode())))
        self.end_headers()
        self.wfile.write(reply.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class RecordedServer(ThreadingHTTPServer):
    def __init__(self, exchanges, real_url=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exchanges = {_key(each["request"], each["body"]): each for each in exchanges}
        self.seen = []
        """The path and body of every request so far."""
        self.hidden = ()
        """Ends of paths that get a 404, as from a server that was started without those routes."""
        self.unknown = []
        self._real_url = real_url

    def answer(self, method, path, content):
        if path.endswith(self.hidden):
            return 404, ""
        request, body = f"{method} {path}", json.loads(_without_folders(content.decode()) or "null")
        if self._real_url:
            headers = {"Content-Type": "application/json"}
            real = httpx.request(
                method, self._real_url + path, content=content, headers=headers, timeout=90, trust_env=False
            )
            exchange = {"request": request, "body": body, "status": real.status_code}
            self.exchanges[_key(request, body)] = exchange | {"reply": _without_folders(real.text)}
            return real.status_code, real.text
        if exchange := self.exchanges.get(_key(request, body)):
            return exchange["status"], exchange["reply"]
        self.unknown.append(_key(request, body))
        return 599, "not recorded"

    @contextmanager
    def running(self):
        with self:
            threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()


def _key(request, body):
    return f"{request} {json.dumps(body, sort_keys=True)}"


def _without_folders(text):
    """Servers name a model by its path, and no path of the recording machine may be saved."""
    return re.sub(
        r"(/[\w.-]{1,100}){2,20}", lambda path: "/model" if Path(path[0]).exists() else path[0], text
    )


@contextmanager
def live(start):
    """The real server behind the same interface, so that one test serves for both."""
    with start() as url, RecordedServer([], url).running() as server:
        yield server


@contextmanager
def recorded(name, start):
    path = RECORDINGS / f"{name}.json"
    if os.environ.get(RECORD_SWITCH):
        with live(start) as server:
            yield server
        lines = ",\n".join(json.dumps(server.exchanges[key]) for key in sorted(server.exchanges))
        RECORDINGS.mkdir(exist_ok=True)
        path.write_text(f'{{"version": {_FORMAT_VERSION}, "exchanges": [\n{lines}\n]}}\n')
        return
    with RecordedServer(json.loads(path.read_bytes())["exchanges"]).running() as server:
        yield server
    assert not server.unknown, f"{path.name} lacks these requests; run tests/record_replies.py"
