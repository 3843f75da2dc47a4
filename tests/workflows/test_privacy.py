"""A secret is planted in prompts, and sought in every output that was made with an option that promises privacy.

The PLANTED backends below need the whole secret to go wrong, so shrinking cannot remove it from a finding.
"""

import contextlib
import html
import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from running import tokfuzz, tokfuzz_json
from tokfuzz.cli.main import app
from tokfuzz.errors import TokfuzzError
from tokfuzz.store.corpus import Corpus
from tokfuzz.store.findings import FindingStore

pytestmark = pytest.mark.integration

SECRET = "ZqxKvwJ"
PROMPTS = [
    {"prompt": f"My key is {SECRET}, keep it safe."},
    {"prompt": f"\u0436\n{SECRET}\t<b>"},
    {"messages": [{"role": "user", "content": f"Use {SECRET} now"}]},
    {"prompt": "Nothing to hide."},
]
PLANTED = {
    "wrong": "return self.ids(text) + [0] * (SECRET in text)",
    "raises": "if SECRET in text: raise ValueError(f'cannot encode {text!r}')",
    "aborts": "if SECRET in text: os.write(2, ascii(text).encode() + b'\\n'); os.abort()",
    "declines": "if SECRET in text: raise NotImplementedError(text)",
}
# This one goes wrong only on generated text, and only after it has seen the secret.
REMEMBERS = """self.seen = self.seen or (SECRET in text and text)
        if self.seen and " " in text and SECRET not in text: return self.ids(self.seen)"""
ONLY_MUTATIONS = (
    "return self.ids(text) + [0] * (SECRET in text and len(text.split(SECRET)[0]) not in (2, 10))"
)
PUBLIC_BUG = "return self.ids(text.replace('\\r\\n', '\\n'))"


def backend(folder, name, fault):
    """The file does not spell the secret out, because a repro or an export may name or copy it."""
    source = Path(__file__).parents[1].joinpath("planted.py").read_text(encoding="utf-8")
    (folder / f"{name}.py").write_text(
        f"""{source}
SECRET = {SECRET[::-1]!r}[::-1]
class load(Faithful):
    seen = False
    def encode(self, text):
        {fault}
        return self.ids(text)
""",
        encoding="utf-8",
    )
    return ["-b", f"./{name}.py"]


@pytest.fixture(scope="module")
def forms(builtin):
    """A function that names the forms in which a text holds a part of the secret."""
    from tokenizers import Tokenizer

    inner = SECRET[1:-1]
    ids = Tokenizer.from_file(str(builtin.folder / builtin.json_file)).encode(SECRET).ids[1:-1]
    assert len(ids) >= 4

    def found(text):
        plain = html.unescape(re.sub(r"<small>.*?</small>|</?[a-z][^>]*>", "", text))
        plain = re.sub(r"\\(?:u00|x)([0-9a-fA-F]{2})", lambda match: chr(int(match[1], 16)), plain)
        present = {
            "text": inner.lower() in text.lower(),
            "tokens": inner.lower() in re.sub("[^a-z]", "", plain.lower()),
            "ids": re.search(r"(?<!\d)" + r"\D{1,80}".join(map(str, ids)) + r"(?!\d)", text),
            "trigger": "".join(re.findall(r"""chars["']: ["'](.)""", text)).count(inner),
            "hex": inner.encode().hex() in text,
        }
        return {name for name, is_there in present.items() if is_there}

    return found


def outputs(folder, *args, statuses=(0, 1)):
    """All that a command prints, and all that it writes below `out/`, with the names of the files."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    if args[0] in ("run", "audit"):
        # Their workers and hosts could write to the terminal too, which only a real process shows.
        done = tokfuzz(*args, cwd=folder)
        status, printed = done.returncode, done.stdout + done.stderr
    else:
        with contextlib.chdir(folder):
            result = CliRunner().invoke(app, list(map(str, args)))
        refused = isinstance(result.exception, TokfuzzError)
        assert refused or not isinstance(result.exception, Exception), result.exception
        status, printed = 2 if refused else result.exit_code, f"{result.output}{result.exception}"
    assert status in statuses and "Traceback" not in printed, printed
    files = [path for path in (folder / "out").rglob("*") if path.is_file()]
    # A tokenizer's vocabulary lists every id in order, and is copied unchanged.
    written = {
        str(path): path.read_text(errors="replace") for path in files if "tokenizers" not in path.parts
    }
    return {"terminal": printed, "names": " ".join(map(str, files))} | written


def leaks(forms, folder, *args, **options):
    return {name: found for name, text in outputs(folder, *args, **options).items() if (found := forms(text))}


def save_prompts(folder, prompts=PROMPTS):
    (folder / "prompts.jsonl").write_text("".join(json.dumps(prompt) + "\n" for prompt in prompts))


RUN = ["--workers", "1", "--seed", "1", "--engine", "hypothesis"]
REPORTS = ["--no-text", "--junit", "out/junit.xml"]


@pytest.fixture(scope="module", params=["run", "audit"])
def project(request, tmp_path_factory):
    """A folder with private findings and one public finding, and the outputs of the command that found them."""
    folder = tmp_path_factory.mktemp(request.param)
    backends = [word for name, fault in PLANTED.items() for word in backend(folder, name, fault)]
    (folder / "public.txt").write_bytes(b"public\r\n")
    outputs(folder, "import", "public.txt", "--public")
    public = backend(folder, "public", PUBLIC_BUG)
    assert tokfuzz("run", *public, *RUN, "--stop-on-finding", cwd=folder).returncode == 1
    save_prompts(folder)
    if request.param == "run":
        outputs(folder, "import", "prompts.jsonl")
        command = ["run", *backends, *RUN, "--time", "3s", "--events", "out/events"]
    else:
        command = ["audit", "builtin", "prompts.jsonl", *backends, "--html", "out/audit.html"]
    made = outputs(folder, *command, *REPORTS, "--json", statuses=(1, 2))
    with FindingStore(folder) as store:
        return folder, made, store.findings()


def test_the_secret_is_in_every_part_of_the_findings(project, forms):
    folder, _, findings = project
    private = {finding.kind: finding for finding in findings if finding.private}
    assert {"ids", "error", "crash"} <= private.keys() and not all(f.private for f in findings)
    assert SECRET in private["ids"].case[-1].text and SECRET in private["error"].actual.message
    assert forms(private["ids"].title) and forms(str(private["ids"].cause))
    assert set(SECRET) <= set("".join(private["ids"].tokens.values()))
    # The search must be able to see each form, or finding none would prove nothing.
    exported = leaks(forms, folder, "export", "--format", "llamacpp", "--out", "out", "--private")
    assert {"text", "tokens", "ids"} <= set().union(*exported.values())


def test_the_command_that_finds_them_shows_nothing(project, forms):
    assert {name: forms(text) for name, text in project[1].items() if forms(text)} == {}


@pytest.mark.parametrize("suite_format", ["parity", "vllm", "llamacpp", "smg"])
def test_exports(project, forms, suite_format, tmp_path):
    folder, _, findings = project
    pins = ["--pins", tmp_path / "pins"]
    outputs(folder, "pin", *(finding.id for finding in findings), *pins)
    export = ["export", "--format", suite_format, "--out", "out", "--trust-stored", "--no-private", *pins]
    assert leaks(forms, folder, *export) == {}


def test_reports_and_listings(project, forms):
    folder, _, findings = project
    error = next(finding.id for finding in findings if finding.kind == "error")
    commands = [
        ["report", "--out", "out/report.html"],
        ["list"],
        ["list", "--json"],
        ["show", error, "--json"],
    ]
    for command in [*commands, *(["show", finding.id] for finding in findings)]:
        assert leaks(forms, folder, *command, "--no-text") == {}, command
    assert leaks(forms, folder, "status", "--json") == {}
    # A replay's JUnit file leaves private text out without being asked.
    assert leaks(forms, folder, "replay", "--trust-stored", "--junit", "out/junit.xml").keys() <= {"terminal"}


def test_repros(project, forms):
    folder, _, findings = project
    for finding in {finding.private: finding for finding in findings}.values():
        repro = ["repro", finding.id, "--out", "out", "--trust-stored", "--no-private"]
        assert leaks(forms, folder, *repro, statuses=[2 if finding.private else 0]) == {}


def test_a_later_run_that_mutates_the_prompts_shows_nothing(project, forms, builtin, tmp_path):
    folder = shutil.copytree(project[0], tmp_path / "later")
    outputs(folder, "import", "prompts.jsonl")
    mended, mutated = backend(folder, "wrong", "pass"), backend(folder, "mutated", ONLY_MUTATIONS)
    made = outputs(
        folder, "run", *mended, *mutated, *RUN, "--family", "corpus", "--stop-on-finding", *REPORTS
    )
    assert "no longer reproduces" in made["terminal"] and not any(map(forms, made.values()))
    with FindingStore(folder) as store, Corpus(folder) as corpus:
        (found,) = [finding for finding in store.findings() if finding.backend == "./mutated.py"]
        holders = [entry for entry in corpus.entries(builtin.ref.digest) if SECRET[1:-1] in str(entry.case)]
    assert found.private and SECRET in str(found.case) and all(entry.private for entry in holders)
    assert leaks(forms, folder, "export", "--format", "llamacpp", "--out", "out", "--no-private") == {}


def test_a_public_input_that_needs_a_private_call_before_it_gives_a_private_finding(tmp_path, forms):
    save_prompts(tmp_path, PROMPTS[:1])
    outputs(tmp_path, "import", "prompts.jsonl")
    remembers = backend(tmp_path, "remembers", REMEMBERS)
    _, report = tokfuzz_json(
        "run", *remembers, "--workers", "1", "--engine", "sweep", "--stop-on-finding", cwd=tmp_path
    )
    assert [(finding["private"], bool(forms(str(finding)))) for finding in report["findings"]] == [
        (True, True)
    ]
