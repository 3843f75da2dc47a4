"""What native coverage buys: edges in real libraries, and a planted trigger that only it finds.

`unreached` lists the functions of a library that default campaigns never run.

python benchmarks/native_coverage.py edges [--seconds 5] [--seeds 5] [LIBRARY ...]
python benchmarks/native_coverage.py unreached [--seconds 20] [LIBRARY ...]
python benchmarks/native_coverage.py planted [--seconds 20] [--seeds 5]
"""

import argparse
import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import groupby, product
from pathlib import Path

import case_recorder
import native_edges
import real_vocabularies
import uv
from mutants.campaign import cpu_seconds

from tokfuzz import Settings, run_campaign
from tokfuzz.backends.host.dispatch import load_handlers
from tokfuzz.backends.instrumented import build_instrumented
from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.behaviours import Behaviours
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.engines.atheris import AtherisEngine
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
LIBRARIES = {"riptoken": ["kimi"], "fastokens": ["kimi", "qwen-json", "gpt2", "smollm2"]}
"""Each with the vocabularies of its campaigns in `unreached`."""
FEEDBACK = ("none", "behaviours", "native")


class Recorder:
    """A probe that compares as a campaign does, and writes down every case."""

    def __init__(self, bench, file, feedback):
        self.corpus, self.cases = [], 0
        self._comparer, self._behaviours = Comparer(bench), Behaviours(bench.tokens)
        self._file, self._feedback = file, feedback

    def compare(self, cases, *, private=False):
        self.cases += len(cases)
        native_edges.record(cases, self._file)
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


def set_up(library, vocabulary):
    """The lineup of stock builds, and the instrumented build as a target."""
    tokenizer = load_tokenizer(real_vocabularies.source_of(vocabulary))
    lineup = make_lineup(tokenizer, [library])
    (backend,) = lineup.backends
    build = build_instrumented(backend, lambda line: print(line, file=sys.stderr))
    load = partial(load_handlers, backend.adapter, tokenizer.for_host(), backend.options)
    return lineup, CoverageTarget(load, False, str(build))


def run_arm(lineup, target, seconds, folder, feedback, seed):
    """Returns the number of cases, and of the edges that they reach beyond loading."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        cases = search(lineup, target, feedback, seed, seconds, file.file)
        file.flush()
        return cases, Counter(native_edges.edges_of(target, Path(file.name)).values())["calls"]


def measure_edges(arguments, folder):
    print("library", "vocabulary", "feedback", "seed", "cases", "edges", sep="\t")
    arms = list(product(range(1, arguments.seeds + 1), arguments.feedback))
    for library, vocabulary in product(arguments.libraries or LIBRARIES, arguments.tokenizer or ["kimi"]):
        run = partial(run_arm, *set_up(library, vocabulary), arguments.seconds or 5, folder)
        with ProcessPoolExecutor(arguments.jobs) as pool:
            results = [pool.submit(run, feedback, seed) for seed, feedback in arms]
            for (seed, feedback), result in zip(arms, results, strict=True):
                print(library, vocabulary, feedback, seed, *result.result(), sep="\t", flush=True)


def record_campaign(library, vocabulary, seconds, folder):
    """Runs a default campaign with one worker, and returns the file of its cases."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    source = real_vocabularies.source_of(vocabulary)
    with case_recorder.recording(folder / "units"):
        run_campaign(
            Settings(tokenizer=source, backends=[library], time=seconds, workers=1, seed=1, dir=folder)
        )
    with (folder / "cases").open("wb") as file:
        for unit in case_recorder.read_records(folder / "units"):
            native_edges.record(unit.cases, file)
    return folder / "cases"


def list_unreached(arguments, folder):
    for library in arguments.libraries or LIBRARIES:
        reached = set()
        for vocabulary in arguments.tokenizer or LIBRARIES.get(library, ["kimi"]):
            _, target = set_up(library, vocabulary)
            edges = native_edges.edges_of(
                target, record_campaign(library, vocabulary, arguments.seconds or 20, folder)
            )
            reached |= {address for address, by in edges.items() if by}
        functions = native_edges.functions_of(target, edges)
        unreached = sorted(function for function, own in functions.items() if reached.isdisjoint(own))
        print(f"{library}: {len(unreached)} of {len(functions)} functions are not reached")
        for file, alike in groupby(unreached, lambda function: function[0]):
            print(f"  {file}: {', '.join(name for _, name in alike)}")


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
            report = fuzz_planted(folder, options, seed, arguments.seconds or 20)
            hits = [f["first_seen_s"] for f in report["findings"] if "%{raw:" in json.dumps(f["case"])]
            print(
                arm, seed, report["cases"], f"{min(hits):.1f} s" if hits else "missed", sep="\t", flush=True
            )


def main():
    commands = {"edges": measure_edges, "unreached": list_unreached, "planted": measure_planted}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=commands)
    parser.add_argument("libraries", nargs="*")
    parser.add_argument(
        "--tokenizer", action="append", help="a name in real_vocabularies.py; may be repeated"
    )
    parser.add_argument("--feedback", nargs="+", choices=FEEDBACK, default=["none", "native"])
    parser.add_argument("--seconds", type=int, help="by default 5 CPU seconds for `edges`, and otherwise 20")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--jobs", type=int, help="how many arms of `edges` run at once; by default one a core"
    )
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        commands[arguments.what](arguments, Path(folder))


if __name__ == "__main__":
    main()
