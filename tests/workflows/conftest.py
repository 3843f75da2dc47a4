import subprocess
import sys

import pytest

from running import tokfuzz
from tokfuzz.backends.repro_programs import write_programs
from tokfuzz.output.repro.script import frame_script, problem_with, repro_request
from tokfuzz.workflows.repro_confirm import confirm
from tokfuzz.workflows.repro_shrink import shrink
from tokfuzz.workflows.stored import Consent


@pytest.fixture
def repro(tmp_path):
    """Runs `tokfuzz repro`, which must say that the script works, and gives the files by name."""

    def run(finding, *flags):
        done = tokfuzz("repro", finding.id, "--dir", tmp_path, "--out", tmp_path / "out", *flags)
        assert done.returncode == 0, done.stderr
        files = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
        for text in files.values():
            assert str(tmp_path) not in text and ".cache" not in text
        return files

    return run


@pytest.fixture
def script_here(tmp_path):
    """Builds a finding's script without shrinking, and requires it to show the bug in this environment."""

    def run(finding):
        evidence = shrink(confirm(finding, Consent(trust_stored=True)), tmp_path / "small", seconds=0)
        request = repro_request(evidence)
        script = frame_script(evidence, request, write_programs(request, evidence.reference))
        (tmp_path / "repro.py").write_text(script.source)
        command = [sys.executable, tmp_path / "repro.py", *script.arguments.values()]
        done = subprocess.run(command, capture_output=True, text=True)
        assert problem_with(script, evidence, done.returncode, done.stdout) is None, done
        return script

    return run
