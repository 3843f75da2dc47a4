"""False alarms on real models: a faithful wrapper around the reference must exit 0 on ten tokenizers."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from real_vocabularies import source_of

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.display import printable

WRAPPER = Path(__file__).with_name("faithful_wrapper.py")
TOKENIZERS = {
    "gpt2": "byte-level BPE",
    "smollm2": "byte-level BPE with split digits and a chat template",
    "whisper": "byte-level BPE with timestamps",
    "minilm": "WordPiece with truncation and padding blocks",
    "t5": "Unigram with a character map",
    "xlmr": "multilingual Unigram",
    "mistral-v3": "a SentencePiece model with byte fallback",
    "llama3": "ranks",
    "qwen": "ranks",
    "kimi": "ranks with Han classes",
}


class Trial(NamedTuple):
    status: int
    cases: int
    remarks: list[str]
    """The campaign's findings, and its error message if it ended with exit status 2."""


def trial(name: str, time: str, workers: int, seed: int) -> Trial:
    try:
        source = source_of(name)
    except TokfuzzError as error:
        return Trial(2, 0, [str(error)])
    with tempfile.TemporaryDirectory() as folder:

        def tokfuzz(*arguments: str) -> subprocess.CompletedProcess[str]:
            command = [sys.executable, "-m", "tokfuzz", *arguments]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

        run = ["run", source, "-b", str(WRAPPER), "--time", time, "--workers", str(workers), "--json"]
        done = tokfuzz(*run, "--seed", str(seed))
        findings = json.loads(done.stdout or "{}").get("findings", ())
        if findings and all(finding["backend"] != str(WRAPPER) for finding in findings):
            # The reference's own bugs are real findings. A user would pin them, and run the gate again.
            for finding in findings:
                tokfuzz("pin", finding["id"])
            done = tokfuzz(*run, "--seed", str(seed + 1))
    report = json.loads(done.stdout or "{}")
    remarks = [
        f"{finding['status']}, against the {'wrapper' if finding['backend'] == str(WRAPPER) else 'reference'}: "
        + finding["title"].replace(str(WRAPPER), WRAPPER.name)
        for finding in report.get("findings", ())
    ]
    if done.returncode not in (0, 1) or not report:
        remarks += done.stderr.splitlines()[-3:]
    return Trial(done.returncode, report.get("cases", 0), remarks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="60s", help="for each tokenizer (default: 60s)")
    parser.add_argument("--only", nargs="+", choices=TOKENIZERS, default=list(TOKENIZERS))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    passed = 0
    for name in arguments.only:
        status, cases, remarks = trial(name, arguments.time, arguments.workers, arguments.seed)
        passed += status == 0
        print(f"{name:<11} exit {status}  {cases:>9,} cases  {TOKENIZERS[name]}", flush=True)
        for remark in remarks:
            print(f"    {printable(remark)}", flush=True)
    print(f"{passed} of {len(arguments.only)} exit 0")
    return int(passed < len(arguments.only))


if __name__ == "__main__":
    sys.exit(main())
