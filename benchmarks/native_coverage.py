"""What native coverage buys: edges in real libraries, and a planted trigger that only it finds.

python benchmarks/native_coverage.py edges [--seconds 20] [--seeds 3] [LIBRARY ...]
python benchmarks/native_coverage.py planted [--seconds 20] [--seeds 3]
"""

import argparse
import base64
import json
import marshal
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil
import real_vocabularies
import uv

from tokfuzz.backends.host.dispatch import load_handlers
from tokfuzz.backends.instrumented import build_instrumented
from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.behaviours import Behaviours
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.engines.atheris import AtherisEngine
from tokfuzz.engines.atheris.process import native_environment
from tokfuzz.engines.engine import Context, CoverageTarget
from tokfuzz.tokenizer.describe import describe
from tokfuzz.tokenizer.load import load_tokenizer

PLANTED = Path(__file__).resolve().parents[1] / "tests" / "planted_rust"
PLANTED_ARMS = {
    "atheris, native coverage": ["--engine", "atheris", "--native-coverage"],
    "atheris, stock build": ["--engine", "atheris"],
    "hypothesis": ["--engine", "hypothesis"],
    "sweep": ["--engine", "sweep"],
}
FEEDBACK = ("none", "behaviours", "native")


class Recorder:
    """A probe that compares as a campaign does, and writes down every case."""

    def __init__(self, bench, file, feedback):
        self.corpus, self.cases = [], 0
        self._comparer, self._behaviours = Comparer(bench), Behaviours(bench.tokens)
        self._file, self._feedback = file, feedback

    def compare(self, cases, *, private=False):
        self.cases += len(cases)
        marshal.dump([[tuple(call) for call in case] for case in cases], self._file)
        self._comparer.mismatches.clear()
        return self._comparer.compare(cases, {})

    def observe(self, case):
        if self._feedback == "native":  # The instrumented build is still loading.
            time.sleep(0.1)
            return ()
        compared = self.compare([case])
        expected = compared[0].expected if compared else ()
        return (
            () if self._feedback == "none" else self._behaviours.of(case, expected[-1] if expected else None)
        )

    def keep(self, case):
        self.corpus.append(case)

    def count_edges(self, edges):
        """Edges are counted afterwards, in the same way for every arm."""

    def expired(self):
        return False


def cpu_seconds():
    """Of this process, the hosts and atheris: unlike the clock, it does not depend on the machine's load."""
    own, total = psutil.Process(), 0.0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def search(lineup, target, feedback, seed, seconds, file):
    """Returns the number of cases. As in a campaign, loading is not search time."""
    with Bench(lineup) as bench:
        probe = Recorder(bench, file, feedback)
        targets = (target,) if feedback == "native" else ()
        context = Context(
            describe(lineup.tokenizer), bench.operations(), seed, probe.corpus, coverage_targets=targets
        )
        family = "coverage" if targets else "behaviour"
        with closing(AtherisEngine(context)) as engine:
            while not probe.cases:
                engine.run(family, 0, probe)
            deadline = cpu_seconds() + seconds
            while cpu_seconds() < deadline:
                engine.run(family, 0, probe)
        return probe.cases


def replay(target, path):
    """Print the edges that the recorded cases cover. Runs in a process of its own, under libFuzzer."""
    from tokfuzz.engines.atheris import libfuzzer
    from tokfuzz.engines.atheris.targets import LoadedTargets

    targets, log, file = LoadedTargets([target]), libfuzzer.Log(), path.open("rb")

    def run(data):
        if data != b"next":
            return
        edges = log.edges()
        # One batch for each input, since a counter of 8 bits can wrap to zero.
        try:
            for case in marshal.load(file):
                targets.run(case)
        except EOFError:
            print(edges, flush=True)
            os._exit(0)

    libfuzzer.fuzz(run, lambda data, other: b"next", seed=0)


def edges_of(target, path):
    with tempfile.TemporaryFile("a+b") as log:
        done = subprocess.run(
            [sys.executable, __file__, "replay", str(path)],
            input=pickle.dumps(target),
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | native_environment() | {"RUST_BACKTRACE": "0"},
            check=True,
        )
    return int(done.stdout)


def measure_edges(arguments, folder):
    tokenizer = load_tokenizer(real_vocabularies.source_of(arguments.tokenizer))
    print("library", "feedback", "seed", "cases", "edges", sep="\t")
    for library in arguments.libraries or ("riptoken", "fastokens"):
        lineup = make_lineup(tokenizer, [library])
        (backend,) = lineup.backends
        build = build_instrumented(backend, lambda line: print(line, file=sys.stderr))
        load = partial(load_handlers, backend.adapter, tokenizer.for_host(), backend.options)
        target = CoverageTarget(load, False, str(build))
        for seed in range(1, arguments.seeds + 1):
            for feedback in FEEDBACK:
                with (folder / "cases").open("wb") as file:
                    cases = search(lineup, target, feedback, seed, arguments.seconds, file)
                print(
                    library, feedback, seed, cases, edges_of(target, folder / "cases"), sep="\t", flush=True
                )


def set_up_planted(folder):
    """Copy the planted library, install its stock build, and write the rank file that it implements."""
    shutil.copytree(PLANTED, folder / "library")
    install = [uv.find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
    subprocess.run([*install, "--target", folder / "stock", folder / "library"], check=True)
    ranks = b"".join(b"%b %d\n" % (base64.b64encode(bytes([byte])), byte) for byte in range(256))
    (folder / "bytes.tiktoken").write_bytes(ranks)


def fuzz_planted(folder, options, seed, seconds):
    """The report of one campaign from an empty corpus."""
    program = "from tokfuzz.cli.main import main; main()"
    command = [sys.executable, "-c", program, "run", folder / "bytes.tiktoken", "--pattern", r"\S+|\s"]
    command += ["-b", folder / "library" / "backend.py", "--workers", "1", "--json", *options]
    command += ["--time", f"{seconds}s", "--seed", str(seed), "--dir", tempfile.mkdtemp(dir=folder)]
    environment = os.environ | {"PYTHONPATH": str(folder / "stock")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def measure_planted(arguments, folder):
    set_up_planted(folder)
    print("arm", "seed", "cases", "found after", sep="\t")
    for seed in range(1, arguments.seeds + 1):
        for arm, options in PLANTED_ARMS.items():
            report = fuzz_planted(folder, options, seed, arguments.seconds)
            hits = [f["first_seen_s"] for f in report["findings"] if "%{raw:" in json.dumps(f["case"])]
            print(
                arm, seed, report["cases"], f"{min(hits):.1f} s" if hits else "missed", sep="\t", flush=True
            )


def main():
    if sys.argv[1:2] == ["replay"]:
        replay(pickle.load(sys.stdin.buffer), Path(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("edges", "planted"))
    parser.add_argument("libraries", nargs="*")
    parser.add_argument("--tokenizer", default="kimi", help="a name in real_vocabularies.py")
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        (measure_edges if arguments.what == "edges" else measure_planted)(arguments, Path(folder))


if __name__ == "__main__":
    main()
