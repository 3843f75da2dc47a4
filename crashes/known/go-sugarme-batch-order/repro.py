# /// script
# requires-python = ">=3.11"
# dependencies = []
# ///

# Bug: go:github.com/sugarme/tokenizer: text differs in decode_batch with skip_special_tokens for most calls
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


# Recorded from go:github.com/sugarme/tokenizer 0.3.0, which this script does not run.
expected = ["", "##kers"]

files = ["repro.go", "go.mod", "go.sum", "tokenizer.json"]
build = ["go", "build", "-trimpath", "-buildvcs=false", "-o", "repro"]
actual = drive(files, build, ["./repro"], 65)

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
