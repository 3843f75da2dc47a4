"""Runs calls on one tokenizer library for test_parity.py. Written by `tokfuzz export`.

A request is a line of JSON. The reply is a line for each outcome, then an empty line.
"""

import hashlib
import json
import os
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokfuzz.backends.host.dispatch import failure, handlers_for, load_adapter
from tokfuzz.model.json_reading import TextReader
from tokfuzz.model.operations import HOST_OPERATIONS

Json = dict[str, Any]
MEMORY_LIMIT = 4 << 30
LIBRARIES = Path(__file__).with_name("parity_adapters") / "backends" / "libraries"


def check_files(folder: Path, tokenizer: Json) -> None:
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}; set PARITY_TOKENIZER")
    present = [name for name in tokenizer["files"] if (folder / name).is_file()]
    for name in present:
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != tokenizer["files"][name]:
            # PARITY_TOKENIZER can name only one of the suite's tokenizers, so the others are skipped.
            error = NotImplementedError if os.environ.get("PARITY_TOKENIZER") else ValueError
            raise error(f"{folder / name} is not the file that these cases were exported from")
    if not present or (tokenizer["variant"] and len(present) < len(tokenizer["files"])):
        raise NotImplementedError(f"{folder} does not hold this tokenizer")


def load(name: str, folder: Path, tokenizer: Json) -> Any:
    """Loads a library's adapter, or the user's own file, on the tokenizer that parity.json describes."""
    check_files(folder, tokenizer)
    paths = {
        field: str(folder / tokenizer[field]) for field in ("rank_file", "json_file") if tokenizer[field]
    }
    markers = [
        {"text": text, "id": token, "special": special} for text, token, special in tokenizer["markers"]
    ]
    description = tokenizer | paths | {"folder": str(folder), "origin": None, "markers": markers}
    if name.endswith(".py"):
        return load_adapter("ecosystems.user.file_adapter", description, {"path": str(Path(name).absolute())})
    known = sorted(path.parent.name.replace("_", "-") for path in LIBRARIES.glob("*/adapter.py"))
    if name not in known:
        raise ValueError(f"PARITY_BACKEND must be {', '.join(known)} or a .py file")
    options = {"ignore_blocks": tokenizer["ignore_blocks"]}
    return load_adapter(f"libraries.{name.replace('-', '_')}.adapter", description, options)


def failure_line(error: BaseException) -> str:
    kind, message = failure(error, None)
    return json.dumps({kind: message})


def run_case(handlers: Json, calls: list[Json], replies: Any) -> None:
    for call in calls:
        operation = HOST_OPERATIONS[call["op"]]
        payload = operation.payload_type.read(call, "call", TextReader())
        options = {
            name: call[name] for name, value in operation.options.items() if call.get(name, value) != value
        }
        # A pinned hang gets as long as tokfuzz gave it. Any other call gets enough time for a slow machine.
        seconds = 2 + operation.payload_type.size(payload) * 4e-6
        signal.setitimer(signal.ITIMER_REAL, seconds if call["hangs"] else 15 * seconds)
        try:
            if operation.name not in handlers:
                raise NotImplementedError(operation.name)
            packed = handlers[operation.name](payload, options)
            line = json.dumps({operation.result_type.name: operation.result_type.unpack(packed)})
        except BaseException as error:
            line = failure_line(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(line, file=replies, flush=True)


def main() -> None:
    # Replies get their own copy of standard output, and whatever the library prints goes to standard error.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        handlers = handlers_for(load(sys.argv[1], Path(sys.argv[2]), json.loads(sys.stdin.readline())))
    except Exception as error:
        print(failure_line(error), end="\n\n", file=replies, flush=True)
        return
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    # Each case runs in a fork, so that it meets an unused tokenizer. A fork loses the threads that loading
    # started, so a library with such threads is not forked.
    forks = len(list(Path("/proc/self/task").glob("*"))) == 1
    print(json.dumps({"forks": forks}), end="\n\n", file=replies, flush=True)
    for line in sys.stdin:
        if not forks:
            run_case(handlers, json.loads(line), replies)
        elif (child := os.fork()) == 0:
            run_case(handlers, json.loads(line), replies)
            os._exit(0)
        elif status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            kind = "timeout" if status == -signal.SIGALRM else "crash"
            print(json.dumps({kind: f"exit status {status}"}), file=replies)
        print(file=replies, flush=True)


if __name__ == "__main__":
    main()
