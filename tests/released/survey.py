"""Asks a tokfuzz program what it offers to its users. A release's answers are its `contract.json`."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

TOML_EXAMPLES = {
    "tokenizer": "builtin",
    "backends": ["tokenizers"],
    "reference": "tiktoken",
    "time": "10m",
    "workers": 1,
    "seed": 1,
    "engines": ["hypothesis", "atheris", "sweep"],
    "families": ["short"],
    "mutate_tokenizer": False,
    "native_coverage": False,
    "pattern": r"\S+|\s+",
    "strict": False,
    "stop_on_finding": True,
    "stop_when_idle": "30m",
    "scheduler": "tcp://127.0.0.1:8786",
    "dir": ".",
    "pins": "tokfuzz.pins",
}
"""Every documented key of `tokfuzz.toml`. No campaign is run from these, so no scheduler is contacted."""

_KEYED_BY_DATA = {"hashes", "policies", "results", "tallies", "verdicts", "versions"}
"""Objects whose keys are names of backends, files or operations. Such a key is listed as `*`."""
_NOT_ENTERED = {"case", "expected", "actual", "arguments"}
"""The fields of these depend on which finding was met. The tests of the samples compare them by value."""
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def commands(program):
    """For each command, its flags as `--help` shows them. The command "" is the program itself."""
    overview = program.run("--help").stdout
    names = re.findall(r"^  (\w[\w-]*)", overview.partition("\nCommands:\n")[2], re.MULTILINE)
    return {"": _flags(overview)} | {name: _flags(program.run(name, "--help").stdout) for name in names}


def _flags(help_text):
    flags = {}
    for entry in re.split(r"\n  (?=-)", help_text.partition("\nOptions:")[2].partition("\nCommands:")[0])[1:]:
        spellings, value = re.match(r"(-[\w-]+(?:(?:, | / )-[\w-]+)*)(?: (\S+))?", entry).groups()
        for spelling in re.split(", | / ", spellings):
            flags[spelling] = {"takes_value": bool(value), "required": "[required]" in entry}
            if value and "|" in value:
                flags[spelling]["choices"] = value.strip("<>[]").split("|")
    return flags


def python_names(program):
    """The documented Python names, as the interpreter beside the program sees them."""
    command = [program.executable.with_name("python"), Path(__file__).with_name("python_names.py")]
    done = subprocess.run(command, cwd=program.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def read_toml_keys(program, examples, *, status):
    """Has the program read these keys at the top of `tokfuzz.toml` and in a campaign, and runs nothing."""
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in examples.items())
    (program.folder / "tokfuzz.toml").write_text(f"version = 1\n{keys}[[campaign]]\n{keys}", encoding="utf-8")
    return program.run("list", status=status)


def fields(*documents):
    """The path of every field in the documents, with its JSON type. A field that was only null has none."""
    found = {}

    def visit(value, path, name):
        if path:
            found[path] = _JSON_TYPES.get(type(value)) or found.get(path)
        if isinstance(value, list):
            for item in value:
                visit(item, f"{path}[]", "")
        elif isinstance(value, dict) and name not in _NOT_ENTERED:
            for key, item in value.items():
                shown = "*" if name in _KEYED_BY_DATA else key
                visit(item, f"{path}.{shown}".lstrip("."), shown)

    for document in documents:
        visit(document, "", "")
    return dict(sorted(found.items()))


def tour(program, release):
    """Uses every command that prints JSON on a copy of the samples, and lists exit statuses and fields."""
    program.copy_samples(release)
    # The events that the release wrote must not count as this program's.
    (program.folder / "events.jsonl").unlink()
    statuses, documents = {}, defaultdict(list)

    def use(status, situation, command, *arguments, document=None):
        done = program.run(command, *arguments, "--json", status=(status,))
        statuses[f"{command}: {situation}"] = done.returncode
        if done.stdout:
            documents[document or command].append(json.loads(done.stdout))

    use(0, "stored findings", "list")
    stored = {finding["backend"]: finding["id"] for finding in documents["list"][0]["findings"]}
    of_a_library = next(stored[spec] for spec in stored if spec.startswith("riptoken"))
    use(0, "a finding", "show", stored["./variant.py"])
    use(2, "no such finding", "show", "nothing")
    use(0, "finished campaigns", "status")
    use(0, "the backends agree", "check", "builtin", "-b", "./several.py", "--text", "a")
    use(1, "a backend differs", "check", "builtin", "-b", "./several.py", "--text", "a\f")
    use(2, "no such file", "check", "builtin", "-b", "./missing.py", "--text", "a")
    use(1, "a finding still diverges", "replay", stored["./private.py"], "--trust-stored")
    use(0, "a finding is fixed", "replay", stored["./mended.py"], "--trust-stored")
    use(2, "a stored file is not trusted", "replay", stored["./private.py"])
    use(0, "a library's finding", "bisect", of_a_library)
    use(2, "a file has no releases", "bisect", stored["./private.py"], "--trust-stored")
    several = ("run", "--events", "events.jsonl")
    use(0, "two campaigns pass", *several, document="run of several campaigns")
    use(2, "two campaigns cannot start", *several, "-b", "./missing.py", document="run of several campaigns")

    (program.folder / "tokfuzz.toml").unlink()
    program.plant("./drops.py", "DropsFormFeed")
    single = ("run", "builtin", "-b", "./drops.py", "--workers", 1, "--seed", 1, "--dir", "fresh")
    use(1, "a new finding", *single, "--family", "controls", "--stop-on-finding", "--events", "events.jsonl")
    use(2, "no such family", *single, "--family", "nothing")

    events = defaultdict(list)
    for line in (program.folder / "events.jsonl").read_text(encoding="utf-8").splitlines():
        event = json.loads(line)
        events[event["event"]].append(event)
    return {
        "exit_statuses": statuses,
        "json": {name: fields(*printed) for name, printed in documents.items()},
        "events": {name: fields(*written) for name, written in sorted(events.items())},
    }
