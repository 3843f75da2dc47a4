"""Runs a tokfuzz program in a folder, as a user would. It may be today's program or a released one."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TODAY = Path(sys.executable).with_name("tokfuzz")
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("v*/contract.json"))
PLANTED_SOURCE = Path(__file__).with_name("planted_backends.py")

FOLDER_BACKENDS = {
    "./several.py": "SeveralBugs",
    "./mended.py": "Faithful",
    "./private.py": "MisreadsPrivatePrompt",
    "./variant.py": "IgnoresTruncation",
    "./decoder.py": "TwoDecodeBugs",
}
"""The backend files that the findings of a sample folder name, and the planted class that each loads."""


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Program:
    executable: Path
    folder: Path

    def run(self, *arguments, status=(0,)):
        """Fails unless the exit status is among `status`."""
        done = subprocess.run(
            [self.executable, *map(str, arguments)],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        said = f"tokfuzz {' '.join(map(str, arguments))}\n{done.stdout[-1500:]}\n{done.stderr[-3000:]}"
        assert done.returncode in status, f"exit status {done.returncode}, not {status}: {said}"
        assert "internal error" not in done.stderr, said
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def campaign(self, *arguments, status):
        """The JSON document of a seeded run on the built-in tokenizer."""
        return self.json("run", "builtin", "--workers", 1, "--seed", 1, *arguments, status=status)

    def plant(self, spec, class_name):
        """Writes the backend file `spec`, which loads a class of `planted_backends`."""
        source = PLANTED_SOURCE.read_text(encoding="utf-8")
        (self.folder / spec).write_text(f"{source}\n\nload = {class_name}\n", encoding="utf-8")

    def copy_samples(self, release):
        """Fills the folder with a release's sample folder, since even reading a database writes beside it."""
        shutil.copytree(release / "folder", self.folder, dirs_exist_ok=True)
        for spec, class_name in FOLDER_BACKENDS.items():
            self.plant(spec, class_name)

    def exported_cases(self, *arguments):
        """The cases of a `parity` export, from all of its suites."""
        options = ("--out", "exported", "--no-files", "--private", "--trust-stored")
        self.run("export", "--format", "parity", *options, *arguments)
        suites = read_json(self.folder / "exported" / "parity.json")["suites"]
        return [case for suite in suites for case in suite["cases"]]

    def imported_cases(self, *paths):
        """The calls of each seed that `import` makes of these files."""
        self.run("import", *paths, "--dir", "imported")
        # Without --pins, the export would also hold the pins that a tokfuzz.toml in the folder names.
        only_seeds = ("--dir", "imported", "--pins", "imported/tokfuzz.pins", "--tokenizer", "builtin")
        return [case["calls"] for case in self.exported_cases(*only_seeds)]
