# /// script
# requires-python = ">=3.11"
# dependencies = ["tokenizers==0.23.3", "huggingface-hub"]
# ///

# Bug: npm:@huggingface/tokenizers: ids differ for "a\u0300\u0300" and the like
# Run: uv run repro.py [TOKENIZER]
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import argparse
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

import tokenizers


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


parser = argparse.ArgumentParser()
parser.add_argument("tokenizer", nargs="?", default="FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089")
arguments = parser.parse_args()

source = Path(arguments.tokenizer)
if not source.exists():
    from huggingface_hub import snapshot_download

    name, _, revision = arguments.tokenizer.partition("@")
    files = ['config.json', 'sentencepiece.bpe.model', 'tokenizer.json', 'tokenizer_config.json']
    source = Path(snapshot_download(name, revision=revision or None, allow_patterns=files))
folder = source if source.is_dir() else source.parent
json_file = str(source if source.suffix == ".json" else folder / "tokenizer.json")

reference = tokenizers.Tokenizer.from_file(json_file)

text = "a\u0300\u0300"

expected = reference.encode(text, add_special_tokens=False).ids

files = ["repro.cjs", "package.json"]
build = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
actual = drive(files, build, ["node", "repro.cjs"], 65, TOKENIZER_FILE=os.path.abspath(json_file))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
