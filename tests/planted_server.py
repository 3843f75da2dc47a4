"""A server with planted bugs. It has the arguments and one route of vllm-rs, and none of its code.

`--bug NAME` chooses the bug, and `--starts FILE` gets a line for each start.
"""

import argparse
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tokenizers

parser = argparse.ArgumentParser()
for argument in ("command", "folder", "--host", "--port", "--bug", "--starts"):
    parser.add_argument(argument)
given, _ = parser.parse_known_args()
folder = Path(given.folder)
tokenizer = tokenizers.Tokenizer.from_file(str(next(folder.rglob("tokenizer.json"))))
cache = {}


def abort(message):
    print(f"thread 'worker' panicked at planted.rs:1:1:\n{message}", file=sys.stderr, flush=True)
    os.abort()


def encode(text):
    if given.bug == "aborts" and "\x0b" in text:
        abort("a vertical tab")
    if given.bug == "hangs" and "\x0b" in text:
        threading.Event().wait()
    if given.bug == "is-quadratic":
        sum(range(len(text) ** 2 // 16))
    if given.bug == "caches":
        text = cache.setdefault(text[:64], text)
    return tokenizer.encode(text, add_special_tokens=False).ids


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("prompt")
        if self.path != "/v1/completions/render":
            return self.reply(404, {})
        texts = prompt if isinstance(prompt, list) else [prompt]
        if given.bug == "aborts-on-lists" and len(texts) > 1:
            abort("a list")
        if given.bug == "drops" and "\x0b" in "".join(texts):
            print("a handler gave up", file=sys.stderr, flush=True)
            self.close_connection = True
            return None
        return self.reply(200, [{"token_ids": encode(text)} for text in texts])

    def do_GET(self):
        self.reply(404, {})

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if given.starts:
    with Path(given.starts).open("a") as starts:
        print(os.getpid(), file=starts)
if given.bug == "refuses-to-start":
    sys.exit("no such vocabulary")
if given.bug == "loses-its-first-port" and len(Path(given.starts).read_text().splitlines()) == 1:
    holder = socket.create_server((given.host, int(given.port)))
print("starting up", file=sys.stderr, flush=True)
ThreadingHTTPServer((given.host, int(given.port)), Handler).serve_forever()
