"""The published findings: each repro runs alone, at its pinned releases, and still shows its bug."""

import json
from pathlib import Path

import pytest

from tokfuzz.backends.uv import run_script
from tokfuzz.model.finding import Finding
from tokfuzz.model.serialize import from_data

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = sorted(path for path in (ROOT / "crashes" / "known").iterdir() if path.is_dir())
IN_CI = {"riptoken-long-piece", "kitoken-abort", "fastokens-long-s-contraction"}


def test_each_is_complete_and_listed():
    page = (ROOT / "docs" / "known-bugs.md").read_text(encoding="utf-8")
    assert {folder.name for folder in FOLDERS} >= IN_CI
    for folder in FOLDERS:
        fixture = json.loads((folder / "fixture.json").read_text(encoding="utf-8"))
        assert fixture["version"] == 1
        reach = from_data(fixture["finding"], Finding).reach
        assert reach.level == ("ordinary" if reach.example else "exotic")
        (row,) = (line for line in page.splitlines() if f"known/{folder.name}/report.md" in line)
        assert f"| {reach.level}" in row
        assert f"**Who is hit:** {reach.level.title()}" in (folder / "report.md").read_text(encoding="utf-8")
        assert reach.level == "exotic" or not row.endswith("| |"), (
            "an ordinary cause names its first bad release"
        )
        # A vocabulary would not fit.
        assert (folder / "repro.py").stat().st_size < 20_000


@pytest.mark.parametrize(
    "folder",
    [
        pytest.param(f, id=f.name, marks=pytest.mark.integration if f.name in IN_CI else pytest.mark.heavy)
        for f in FOLDERS
    ],
)
def test_the_repro_shows_its_bug(folder, tmp_path):
    for file in folder.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    done = run_script(tmp_path / "repro.py")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "Traceback" not in done.stdout
    assert {file.name for file in tmp_path.iterdir()} == {file.name for file in folder.iterdir()}
