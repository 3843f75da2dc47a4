"""A host runs in environments that hold only the library under test."""

import subprocess
import sys
from pathlib import Path

import tokfuzz

PROGRAM = """
import sys
sys.path.append(sys.argv[1])
import tokfuzz.backends.host.main
print(*{name.partition(".")[0] for name in sys.modules} - {"__main__", *sys.stdlib_module_names})
"""


def test_a_host_imports_only_the_standard_library():
    command = [sys.executable, "-I", "-S", "-c", PROGRAM, Path(tokfuzz.__file__).parents[1]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["tokfuzz"], "")
