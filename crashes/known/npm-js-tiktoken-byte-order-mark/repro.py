# /// script
# requires-python = ">=3.11"
# dependencies = ["tiktoken==0.14.0"]
# ///

# Bug: npm:js-tiktoken: text differs in decode for the ids of "\ufeff" at the start
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import tiktoken


class Failed(str):
    """Stands in for the result of a call that gave none."""


def drive(files, build, command, seconds, **variables):
    """Builds and runs a temporary copy of the program beside this script. It prints "loaded", then its result."""
    with tempfile.TemporaryDirectory() as copy:
        for name in files:
            shutil.copy(Path(__file__).with_name(name), copy)
        subprocess.run(build, cwd=copy, stdout=sys.stderr, check=True)
        environment = os.environ | variables
        try:
            done = subprocess.run(command, cwd=copy, env=environment, stdout=subprocess.PIPE, timeout=seconds)
            output, failure = done.stdout, f"crashed, with exit code {done.returncode}"
        except subprocess.TimeoutExpired as late:
            output, failure = late.stdout or b"", f"gave no answer in {seconds} s"
    if b"loaded\n" not in output:
        raise RuntimeError(f"{command[0]} could not load the tokenizer")
    if error := re.search(rb"^error: (.*)", output, re.MULTILINE):
        return Failed(f"raised {error[1].decode()}")
    result = re.search(rb"^result: (.*)", output, re.MULTILINE)
    return json.loads(result[1]) if result else Failed(failure)


# The tokenizer, cut down to what the bug needs.
pattern = '\\S+|\\s+'
specials = {}
ranks = {bytes([b]): b for b in range(256)} | {b'\xef\xbb\xbf': 3225}

reference = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

ids = [3225]

expected = reference.decode(ids)

files = ["repro.cjs", "package.json", "tiktoken.model"]
build = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
actual = drive(files, build, ["node", "repro.cjs"], 65)

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
