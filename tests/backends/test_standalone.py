import json
import subprocess
import sys

from tokfuzz.backends.standalone import standalone_sources

PROGRAM = """\
import json, sys
sys.modules["tokfuzz"] = None  # This makes any import of tokfuzz fail.
from copied.backends.host.dispatch import handlers_for, load_adapter
from copied.model.results import unpack
for name in ("tiktoken", "riptoken", "tokenizers", "fastokens"):
    adapter = load_adapter(f"libraries.{name}.adapter", json.loads(sys.argv[1]), {})
    print(unpack(handlers_for(adapter)["encode"]("<|eos|>", {})))
"""


def test_the_copied_adapters_run_without_tokfuzz(tmp_path, builtin):
    for name, source in standalone_sources("copied").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(source)
    command = [sys.executable, "-c", PROGRAM, json.dumps(builtin.for_host())]
    (eos,) = (marker.id for marker in builtin.markers if marker.text == "<|eos|>")
    assert subprocess.check_output(command, cwd=tmp_path, text=True).splitlines() == [f"[{eos}]"] * 4
