"""A server beside the reference, for tests that run both on its recorded replies and on the server itself."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from recorded_server import RecordedServer, live, recorded
from tokfuzz.backends.ecosystems.repro import Example, ReproRequest
from tokfuzz.backends.ecosystems.server.repro import curl_command
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import make_call
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.files import Tokenizer

HI = [{"role": "user", "content": "Hi"}]
AWKWARD = "é'\n%s \\\"<a>&\\"
"""Holds what a shell, printf, sed or JSON could mangle."""


def recorded_and_live(mark):
    return pytest.fixture(scope="module", params=["recorded", pytest.param("live", marks=mark)])


def encodes(*texts):
    return [make_call("encode", text) for text in texts]


def said(text):
    return make_call("chat", [{"role": "user", "content": text}])


@dataclass
class ComparedServer:
    server: RecordedServer
    tokenizer: Tokenizer
    judge: Judge

    def results(self, *calls):
        self.server.seen.clear()
        return [verdict.result for verdict in self.judge.verdicts([(call,) for call in calls])]

    def expected(self, call):
        return self.judge.verdict((call,)).expected

    def by_curl(self, call, folder, running=None):
        return by_curl(running or self.judge.host, self.tokenizer, call, folder)


def by_curl(running, tokenizer, call, folder):
    """What the repro's script and driver make of the call."""
    example = Example(tokenizer, (call,), Verdict("diverged", "ids"), frozenset())
    asked = ReproRequest(running.backend, running.version, "a title", "reference", example, False, 60)
    repro = curl_command(asked)
    (folder / "repro.sh").write_text(repro.files["repro.sh"])
    names = {"json": json, "subprocess": subprocess, "Path": Path, "__file__": str(folder / "repro.py")}
    names["arguments"] = SimpleNamespace(**{name.lower(): value for name, value in repro.arguments.items()})
    exec(repro.driver, names)
    return names["actual"]


@contextmanager
def compared(request, recording, start, tokenizer, spec):
    """`spec` has `{}` for the URL."""
    with live(start) if request.param == "live" else recorded(recording, start) as server:
        spec = spec.format(server.url)
        with Bench(make_lineup(tokenizer, [spec])) as bench:
            yield ComparedServer(server, tokenizer, Judge(bench, spec, "reference"))
