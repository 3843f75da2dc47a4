"""Freezes a release: has its program write a sample of every stored format, and lists its contract.

    .venv/bin/python tests/released/write_samples.py --program RELEASE/.venv/bin/tokfuzz

Every sample is on the built-in tokenizer. All bugs in them are PLANTED, except for one real bug of riptoken.
"""

import argparse
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from released import survey
from released.pinned_bugs import BACKEND, PINNED_BUGS, THINK_ID, TOOL_ID
from released.program import FOLDER_BACKENDS, Program, read_json

MAX_BYTES = 600_000
EXPORT_FORMATS = ("parity", "vllm", "llamacpp", "smg")
RIPTOKEN = "riptoken==0.2.4"

CONFIG = """\
version = 1
time = "1m"
engines = ["sweep"]
workers = 1
seed = 1
dir = "."
pins = "tokfuzz.pins"

[[campaign]]
tokenizer = "builtin"
backends = ["./mended.py"]
families = ["vocabulary"]

[[campaign]]
tokenizer = "builtin"
backends = ["tokenizers"]
families = ["ascii_pairs"]
time = "2m"
"""

EVERY_OPERATION = [
    {"op": "encode", "text": "a\r\n<|eos|>", "add_special_tokens": True},
    {"op": "encode", "text": "lone \ud83d"},
    {"op": "encode_ordinary", "text": [[" ", 40], ["x", 1]]},
    {"op": "encode_offsets", "text": "café 東京"},
    {"op": "encode_segments", "segments": [{"text": "<|eos|>", "allow_special": on} for on in (True, False)]},
    {"op": "encode_batch", "texts": ["a", "", "b c"]},
    {"op": "encode_threads", "texts": ["a", "b c"]},
    {"op": "decode", "ids": [97, 98], "skip_special_tokens": True},
    {"op": "decode_stream", "ids": [195, 169]},
    {"op": "chat", "messages": [{"role": "user", "content": "Hi"}]},
    {"op": "chat", "messages": [{"role": "user", "content": "Hi"}], "add_generation_prompt": False},
]


def write_json(path, data, indent=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, indent=indent) + "\n", encoding="utf-8")


def write_pin(program, name, out):
    """Pins the one finding of a planted bug, and makes sure that it has the type of trigger that it is for."""
    bug = PINNED_BUGS[name]
    program.plant(BACKEND, bug.one_bug)
    (finding,) = program.campaign("-b", BACKEND, "--family", bug.family, "--time", "2s", status=(1,))[
        "findings"
    ]
    program.run("pin", finding["id"], "--note", f"PLANTED: {bug.one_bug}")
    pin = json.loads((program.folder / "tokfuzz.pins").read_text(encoding="utf-8").splitlines()[1])
    assert (pin["kind"], pin["cause"]["triggers"][0]["type"]) == (bug.kind, bug.trigger), pin
    (out / "pins").mkdir(exist_ok=True)
    shutil.copyfile(program.folder / "tokfuzz.pins", out / "pins" / f"{name}.pins")


def run_campaigns(program):
    """Leaves findings that are new, pinned, merged, fixed, private and on a variant, and a waiting divergence."""
    for spec, class_name in FOLDER_BACKENDS.items():
        program.plant(spec, class_name)
    until_found = ("--time", "60s", "--stop-on-finding")

    events = ("--events", "events.jsonl")
    report = program.campaign(
        "-b", "./several.py", "--family", "controls", "--time", "8s", *events, status=(1,)
    )
    by_text = {finding["case"]["calls"][0]["text"]: finding["id"] for finding in report["findings"]}
    program.run("merge", by_text["\f"], by_text["\x1b"])
    program.run("pin", by_text["\f"], by_text["\0"], "--note", "PLANTED, and accepted: größer")
    with (program.folder / "tokfuzz.pins").open("a", encoding="utf-8") as pins:
        pins.write("\n# A comment, after a blank line.\n")

    program.plant("./mended.py", "DropsFormFeed")
    program.campaign("-b", "./mended.py", "--family", "controls", *until_found, status=(1,))
    program.plant("./mended.py", "Faithful")
    program.run("replay", "-b", "./mended.py")

    write_json(program.folder / "prompts.jsonl", {"prompt": "Open the Zq7Vault, please."})
    program.run("import", "prompts.jsonl")
    program.campaign("-b", "./private.py", "--engine", "sweep", *until_found, status=(1,))
    variants = ("--mutate-tokenizer", "--family", "tokenizer variants")
    program.campaign("-b", "./variant.py", *variants, *until_found, status=(1,))
    program.campaign("-b", RIPTOKEN, "--family", "runs", *until_found, status=(1,))

    # One batch of seeds meets both bugs, so the second is waiting when the first stops the campaign.
    for marker in (THINK_ID, TOOL_ID):
        write_json(program.folder / f"{marker}.json", {"calls": [{"op": "decode", "ids": [97, marker, 98]}]})
    program.run("import", "--public", f"{THINK_ID}.json", f"{TOOL_ID}.json")
    program.campaign("-b", "./decoder.py", "--engine", "sweep", *until_found, status=(1,))

    (program.folder / "tokfuzz.toml").write_text(CONFIG, encoding="utf-8")
    program.run("run")
    for number, call in enumerate(EVERY_OPERATION):
        write_json(program.folder / "seeds" / f"{number}.json", {"calls": [call]})
    program.run("import", "--public", *sorted(program.folder.glob("seeds/*.json")))


def trim(folder):
    """Deletes rows to keep the databases small, and overwrites the machine's name. Nothing else is edited."""
    with closing(sqlite3.connect(folder / "corpus" / "corpus.db")) as corpus:
        corpus.executescript(
            """delete from entries where origin != 'import' and rowid not in (select id from (
                select rowid as id, row_number() over (partition by origin order by key) as place
                from entries where length(data) < 200 and data not glob '*, [0-9][0-9][0-9]*') where place <= 15);
            vacuum"""
        )
    with closing(sqlite3.connect(folder / "crashes" / "findings.db")) as findings:
        findings.executescript(
            """delete from pending where key not in (select key from pending
                where backend = './decoder.py' and json_extract(data, '$.kind') not in (
                    select kind from findings where backend = './decoder.py')
                order by length(data) limit 3);
            update campaigns set machine = 'sample';
            vacuum"""
        )
        assert findings.execute("select count(*) from pending").fetchone()[0], "no other bug is waiting"


def write_folder(program, out):
    run_campaigns(program)
    trim(program.folder)
    for name in ("crashes", "corpus"):
        shutil.copytree(program.folder / name, out / "folder" / name, ignore=shutil.ignore_patterns("*.lock"))
    for name in ("tokfuzz.toml", "tokfuzz.pins", "events.jsonl"):
        shutil.copyfile(program.folder / name, out / "folder" / name)


def write_exports(program, out):
    """Exports and a fixture. The programs beside them are no stored formats, and are left out."""
    program.copy_samples(out)
    for name in EXPORT_FORMATS:
        program.run("export", "--format", name, "--out", name, "--no-files", "--private", "--trust-stored")
        shutil.copytree(program.folder / name, out / "exports" / name, ignore=shutil.ignore_patterns("*.py"))
    (real,) = (finding for finding in program.json("list")["findings"] if finding["backend"] == RIPTOKEN)
    program.run("repro", real["id"], "--out", "repro")
    shutil.copyfile(program.folder / "repro" / "fixture.json", out / "fixture.json")


def write_readings(new_program, out):
    """What the release itself makes of its samples, which every later program must make of them too."""
    program = new_program()
    program.copy_samples(out)
    with closing(sqlite3.connect(program.folder / "crashes" / "findings.db")) as database:
        (merged,) = database.execute("select id from findings where merged_into != ''").fetchone()
    readings = {
        "list": program.json("list"),
        "show-merged": program.json("show", merged),
        "status": program.json("status"),
        "replay": program.json("replay", "--trust-stored", status=(1,)),
        "import-cases": new_program().imported_cases(*sorted(out.glob("folder/crashes/*/*.json"))),
    }
    for name in EXPORT_FORMATS:
        readings[f"import-{name}"] = new_program().imported_cases(out / "exports" / name)
    for name, document in readings.items():
        write_json(out / "readings" / f"{name}.json", document)


def write_contract(new_program, out):
    survey.read_toml_keys(new_program(), survey.TOML_EXAMPLES, status=(0,))
    contract = {
        "version": new_program().run("--version").stdout.strip(),
        "commands": survey.commands(new_program()),
        "toml_keys": survey.TOML_EXAMPLES,
        "python": survey.python_names(new_program()),
        **survey.tour(new_program(), out),
    }
    write_json(out / "contract.json", contract, indent=1)


def check_fit_to_commit(out, executable):
    files = [path for path in out.rglob("*") if path.is_file()]
    places = {tempfile.gettempdir(), Path.home(), executable.parent, Path(__file__).resolve().parents[2]}
    for path in files:
        for place in places:
            assert f"{place}/".encode() not in path.read_bytes(), f"{path} holds the local path {place}"
    size = sum(path.stat().st_size for path in files)
    assert size < MAX_BYTES, f"the samples take {size:,} bytes"
    print(f"Froze {read_json(out / 'contract.json')['version']}: {len(files)} files, {size:,} bytes in {out}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--program", type=Path, required=True, help="the release's tokfuzz, in its environment"
    )
    parser.add_argument("--out", type=Path, help="a new folder; by default the next vN beside this script")
    arguments = parser.parse_args()
    here = Path(__file__).parent
    executable = arguments.program.absolute()
    out = (arguments.out or here / f"v{len(list(here.glob('v*/'))) + 1}").absolute()
    if not executable.is_file():
        parser.error(f"there is no program {executable}")
    if out.exists():
        parser.error(f"{out} exists, and frozen samples are never written again")
    with tempfile.TemporaryDirectory() as scratch:

        def new_program():
            return Program(executable, Path(tempfile.mkdtemp(dir=scratch)))

        out.mkdir(parents=True)
        write_folder(new_program(), out)
        write_exports(new_program(), out)
        write_readings(new_program, out)
        for name in PINNED_BUGS:
            write_pin(new_program(), name, out)
        write_contract(new_program, out)
    check_fit_to_commit(out, executable)


if __name__ == "__main__":
    main()
