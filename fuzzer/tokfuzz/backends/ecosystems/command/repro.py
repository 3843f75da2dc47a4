"""Writes the part of `repro.py` that starts a program and sends it a finding's calls as JSON lines.

The command is an argument of the script, so that none of the user's paths is written into it.
"""

import shlex

from tokfuzz.backends.ecosystems.command.adapter import PROTOCOL
from tokfuzz.backends.ecosystems.literals import python
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest, specials_of
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure

_DRIVER = '''\
def exchange(request):
    if "add_special_tokens" not in operations:
        request.pop("add_special_tokens", None)
    program.stdin.write(json.dumps(request, ensure_ascii=False).encode() + b"\\n")
    program.stdin.flush()
    return program.stdout.readline()


def ask(request, field, seconds={seconds}):
    """Sends the program one JSON line. Returns that field of its reply, or else how it failed."""
    try:
        line = waiter.submit(exchange, request).result(seconds)
        if not line:
            return Failed(f"crashed, with exit code {{program.wait(seconds)}}")
        reply = json.loads(line)
        if "unsupported" in reply:
            raise NotImplementedError(reply["unsupported"])
        if "error" in reply or "crash" in reply:
            return Failed(f"raised {{reply['error']}}" if "error" in reply else f"crashed: {{reply['crash']}}")
        if "packed" in reply:
            return list(memoryview(base64.b64decode(reply["packed"])).cast("I"))
        return reply[field]
    except TimeoutError:
        return Failed(f"gave no answer in {{seconds}} s")
    except (BrokenPipeError, ValueError, TypeError, KeyError) as error:
        return Failed(f"broke the protocol: {{error!r}}")


{memory_limit}tokenizer = {tokenizer}
pipe, waiter, operations = subprocess.PIPE, ThreadPoolExecutor(1), []
program = subprocess.Popen(shlex.split(arguments.command), stdin=pipe, stdout=pipe, process_group=0)
try:
    operations = ask({{"protocol": {protocol}, "tokenizer": tokenizer}}, "operations", 120)
    if isinstance(operations, Failed):
        raise RuntimeError(f"the program did not load the tokenizer: it {{operations}}")
    {statements}
finally:
    if program.returncode is None:
        os.killpg(program.pid, signal.SIGKILL)'''
_TIMING = """\
def seconds_for(size):  # the best of three inputs, which differ so that no cache has seen them
        return min(timeit.timeit(lambda: {ask}, number=1) for cut in (1, 2, 3))
    whole = {payload}
    actual = [seconds_for(len(whole) // 16), seconds_for(len(whole))]"""
_MEMORY_LIMIT = "resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))  # memory runs away\n"
_FILES = ("json_file", "rank_file", "model_file")


def command_repro(request: ReproRequest) -> ReproProgram:
    *earlier, last = request.example.case
    statements = [*map(_ask, earlier), f"actual = {_ask(last)}"]
    if request.check == "roundtrip":
        decoded = _ask(Call("decode", []), "actual")
        statements.append(f"actual = actual if isinstance(actual, Failed) else {decoded}")
    if request.check == "growth":
        statements = [_TIMING.format(ask=_ask(last, "whole[: size - cut]"), payload=python(last.payload))]
    actual = request.example.verdict.actual
    runs_away = isinstance(actual, Failure) and actual.message.startswith("allocated")
    driver = _DRIVER.format(
        seconds=request.seconds,
        memory_limit=_MEMORY_LIMIT if runs_away else "",
        protocol=PROTOCOL,
        tokenizer=_tokenizer_code(request),
        statements="\n    ".join(statements),
    )
    return ReproProgram({}, driver, {"COMMAND": shlex.join(request.backend.options["command"])})


def _ask(call: Call, payload_code: str = "") -> str:
    """An expression that makes the call. If `payload_code` is given, it stands in for the call's payload."""
    operation = call.operation
    values = {
        "op": call.op,
        **operation.payload_type.write(call.payload),
        **operation.defaults,
        **call.options,
    }
    fields = {name: python(value) for name, value in values.items()}
    if payload_code:
        fields[operation.payload_type.name] = payload_code
    return f'ask({_dictionary(fields)}, "{call.operation.result_type.name}")'


def _tokenizer_code(request: ReproRequest) -> str:
    """The tokenizer as the protocol's first line holds it, made of variables that the script defines."""
    tokenizer, needed = request.example.tokenizer, specials_of(request.example)
    markers = [
        {"text": m.text, "id": m.id, "special": m.special} for m in tokenizer.markers if m.text in needed
    ]
    paths = {name: name if getattr(tokenizer, name) else "None" for name in _FILES}
    # Unless the tokenizer is embedded, `folder` may hold nothing but the conversion of a rank file.
    beside_ranks = tokenizer.format == "ranks" and not request.embedded
    paths["folder"] = "Path(rank_file).parent" if beside_ranks else "folder"
    fields = {name: code if code == "None" else f"os.path.abspath({code})" for name, code in paths.items()}
    if request.example.case[-1].operation.uses_template:
        fields |= {name: name for name in ("chat_template", "named_tokens")}
    return _dictionary(fields | {"pattern": python(tokenizer.pattern), "markers": python(markers)})


def _dictionary(code_by_key: dict[str, str]) -> str:
    return "{" + ", ".join(f'"{key}": {code}' for key, code in code_by_key.items()) + "}"
