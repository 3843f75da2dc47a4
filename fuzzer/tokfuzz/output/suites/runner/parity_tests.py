"""Tests a tokenizer library against parity.json. Written by `tokfuzz export`.

It needs only pytest and that library.

PARITY_BACKEND    a library such as tiktoken or fastokens, or ./file.py. By default, the reference.
PARITY_TOKENIZER  a folder with the tokenizer's files, if they were not exported
PARITY_STRICT     1 makes documented differences of policy fail
"""

import hashlib
import json
import os
import runpy
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).parent
DOCUMENT = json.loads((HERE / "parity.json").read_bytes())
assert DOCUMENT["version"] == 1, "parity.json is of another version than this file; export both again"
RESULTS = ("ids", "text", "batch", "offsets", "texts")
END_OF_TEXT = 0xFFFFFFFF
Json = dict[str, Any]
fits = runpy.run_path(str(HERE / "parity_leeway.py"))["fits"]


def backend_of(suite: Json) -> str:
    reference = "tiktoken" if suite["tokenizer"]["format"] == "ranks" else "tokenizers"
    return os.environ.get("PARITY_BACKEND") or reference


def checksum(outcome: Json) -> str:
    """The digest by which a pin records an outcome. For a failure, it covers only the kind and the exception's name."""
    ((field, value),) = outcome.items()
    if field == "texts":
        field, value = "batch", [list(map(ord, text)) for text in value]
    if field == "batch":
        field, value = "ids", [token for ids in value for token in (*ids, END_OF_TEXT)]
    elif field == "offsets":
        field, value = "ids", [edge for span in value for edge in span]
    elif field not in (*RESULTS, "count"):
        value = value.partition(":")[0] if field == "error" else ""
    return hashlib.sha256(json.dumps({field: value}).encode()).hexdigest()[:12]


class Host:
    """Runs the backend in a process of its own, so that an abort or a hang is an outcome like any other."""

    def __init__(self, suite: Json) -> None:
        self.suite = suite
        self.process: subprocess.Popen[bytes] | None = None
        self.hello: Json = {}

    def run(self, calls: list[Json], *, cold: bool) -> list[Json]:
        """An outcome for each call until one ends the process. `cold` asks for a tokenizer that is still unused."""
        if cold and not self.hello.get("forks"):
            self.close()
        if self.process is None and (not self.hello or "forks" in self.hello):
            self.start()
        if "unsupported" in self.hello:
            pytest.skip(self.hello["unsupported"])
        if "forks" not in self.hello:
            pytest.fail(f"{backend_of(self.suite)} could not load: {self.hello}", pytrace=False)
        return self.exchange(calls)

    def start(self) -> None:
        folder = os.environ.get("PARITY_TOKENIZER") or HERE / "tokenizers" / self.suite["key"]
        command = [sys.executable, "-B", str(HERE / "parity_host.py"), backend_of(self.suite), str(folder)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        # If tokenizers gave the expected ids, it ignored the file's truncation and padding, and must do so again.
        references = {one.get("reference") for case in self.suite["cases"] for one in case["expected"]}
        ignore_blocks = references <= {"tokenizers", "jinja2", None}
        (self.hello,) = self.exchange(self.suite["tokenizer"] | {"ignore_blocks": ignore_blocks})

    def exchange(self, request: Any) -> list[Json]:
        process = self.process
        assert process and process.stdin and process.stdout
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        replies: list[Json] = []
        for line in process.stdout:
            if line == b"\n":
                return replies
            replies.append(json.loads(line))
        status = process.wait()
        self.close()
        return [*replies, {"timeout" if status == -signal.SIGALRM else "crash": f"exit status {status}"}]

    def close(self) -> None:
        if self.process is not None:
            with self.process as process:
                process.kill()
            self.process = None


@pytest.fixture(scope="module")
def hosts() -> Iterator[dict[str, Host]]:
    started = {suite["key"]: Host(suite) for suite in DOCUMENT["suites"]}
    yield started
    for host in started.values():
        host.close()


@pytest.fixture(scope="module")
def compared() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    yield counts
    if not counts:
        pytest.fail("nothing was compared: see the reasons for the skips with -rs", pytrace=False)


def difference(expected: Json, actual: Json) -> str | None:
    if "error" in expected:
        return None if "error" in actual else f"expected an error, got {actual!a:.200}"
    if "count" in expected:
        is_right = actual.get("count") == expected["count"]
        return None if is_right else f"expected a count of {expected['count']}, got {actual!a:.200}"
    field = next(name for name in RESULTS if name in expected)
    want, got = expected[field], actual.get(field)
    assert (len(want), checksum({field: want})) == (expected["length"], expected["checksum"]), (
        "edited by hand"
    )
    if got is None:
        return f"expected {field}, got {actual!a:.200}"
    if got == want:
        return None
    at = next(
        (i for i, (a, b) in enumerate(zip(want, got, strict=False)) if a != b), min(len(want), len(got))
    )
    return f"{field} differ at {at}: expected {want[at : at + 8]!a:.200}, got {got[at : at + 8]!a:.200}"


def excused(expected: Json, actual: Json, host: Host) -> bool:
    """Whether a policy allows this difference. A policy covers one part of the input, such as an unknown id.

    The backend must agree on the input without that part, and its answer may differ only around that part.
    """
    if "policy" not in expected or actual.keys() & {"crash", "timeout"}:
        return False
    if "leeway" not in expected:
        return True  # The reference refuses this conversation, so any answer is allowed.
    leeway = expected["leeway"]

    def ask(call: Json) -> Json:
        return host.run([call | {"hangs": False}], cold=False)[0]

    rest = ask(leeway["rest"]["call"])
    if "unsupported" not in rest and rest != leeway["rest"]["expected"]:
        return False
    whole = ask(leeway["whole"]) if "whole" in leeway else None
    return bool(fits(leeway, actual, [ask(call) for call in leeway.get("alone", ())], whole))


CASES = [
    pytest.param(suite, case, id=f"{Path(backend_of(suite)).name}-{suite['key']}-{case['name']}")
    for suite in DOCUMENT["suites"]
    for case in suite["cases"]
]


@pytest.mark.parametrize(("suite", "case"), CASES)
def test_case(suite: Json, case: Json, hosts: dict[str, Host], compared: Counter[str]) -> None:
    library = Path(backend_of(suite)).name
    pins = {pin["call"]: pin for pin in case.get("pins", ()) if pin["library"] == library}
    own_finding = case.get("finding", {}).get("library") == library
    skipped, planned = [], {}
    for i, (call, expected) in enumerate(zip(case["calls"], case["expected"], strict=True)):
        if i in pins and pins[i]["behaviour"] is None:
            skipped.append(f"pinned as {pins[i]['finding']}, whose behaviour varies")
        elif i not in pins and "none" in expected:
            skipped.append(f"the reference has no answer ({expected['none']})")
        else:
            planned[i] = call | {"hangs": i in pins and pins[i]["behaviour"] == checksum({"timeout": ""})}
    cold = "finding" in case or (bool(pins) and len(planned) > 1)
    outcomes = hosts[suite["key"]].run(list(planned.values()), cold=cold)
    checked = 0
    for i, actual in zip(planned, outcomes, strict=False):
        expected, op = case["expected"][i], case["calls"][i]["op"]
        if "unsupported" in actual:
            skipped.append(f"{library} does not support {actual['unsupported'] or op}")
            continue
        problem = f"it gives {actual!a:.200}" if "none" in expected else difference(expected, actual)
        is_the_finding = own_finding and i == len(case["calls"]) - 1
        strict = os.environ.get("PARITY_STRICT") == "1" or (is_the_finding and case["finding"]["strict"])
        if i in pins and checksum(actual) == pins[i]["behaviour"]:
            problem = None
        elif i in pins:
            change = f"its behaviour has changed; {problem}" if problem else "it now agrees"
            problem = f"pinned as {pins[i]['finding']}, but {change}"
        elif problem and not strict and excused(expected, actual, hosts[suite["key"]]):
            skipped.append(f"differs by policy: {expected['policy']}")
            continue
        checked += 1
        compared[op] += 1
        if problem:
            title = f"\n{case['finding']['title']!a}" if own_finding else ""
            against = f"{library} against {expected.get('reference')}"
            pytest.fail(f"{against}, call {i + 1} ({op}): {problem}{title}", pytrace=False)
    if own_finding and "unchecked" in case["finding"]:
        skipped.append(f"the finding may still be there: {case['finding']['unchecked']}")
    if skipped and (not checked or "finding" in case):
        pytest.skip(skipped[-1])
