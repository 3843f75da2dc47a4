"""Writes a server's finding as curl commands. Whoever runs them supplies the address, the model and a key."""

import json
import shlex
from contextlib import suppress

from tokfuzz.backends.ecosystems.literals import comment
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.server.adapter import load_api
from tokfuzz.backends.ecosystems.server.api import Request
from tokfuzz.model.case import Call
from tokfuzz.model.verdict import DEADLY

_SCRIPT = """\
#!/bin/sh
# Bug: {title}
# Run: sh repro.sh URL [MODEL]    (with a key, if the server needs one, in TOKFUZZ_API_KEY)
set -eu
url=${{1:?the address of the server}}
model={model}

post() {{
    curl -sS --noproxy '*' "${{url%/}}$1" -H 'Content-Type: application/json' --data-binary @- \\
        --max-time {seconds} \\
        ${{TOKFUZZ_API_KEY:+-H "Authorization: Bearer $TOKFUZZ_API_KEY"}} -w '\\n{written}\\n'
}}

{commands}
"""
_RUN = """\
command = ["sh", Path(__file__).with_name("repro.sh"), {arguments}]
"""
_READ_ANSWER = """\
reply, status = subprocess.check_output(command).decode(errors="replace").rstrip().rsplit("\\n", 1)
if status not in ("200", "400", "422", "500"):
    raise ConnectionError(f"the server answered with HTTP {{status}}")
actual = {answer} if status == "200" else Failed(f"raised HTTP {{status}}: {{reply}}")"""
_READ_DEATH = """\
done = subprocess.run(command, stdout=subprocess.PIPE)
reply, _, status = done.stdout.decode(errors="replace").rstrip().rpartition("\\n")
if done.returncode in (28, 52, 56):  # curl's exit status for no reply in time, an empty one, and a reset
    actual = Failed("gave no answer" if done.returncode == 28 else "crashed, or dropped the connection")
elif status not in ("200", "400", "422", "500"):
    raise ConnectionError(f"curl's exit status is {{done.returncode}}, and the HTTP status {{status}}")
else:
    actual = {answer} if status == "200" else Failed(f"raised HTTP {{status}}: {{reply}}")"""
_READ_TIMES = """\
timed = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
if any(status != "200" for status, _ in timed):
    raise ConnectionError(f"the server answered with the HTTP statuses and times {{timed}}")
actual = [min(float(seconds) for _, seconds in half) for half in (timed[:-1], timed[-1:])]"""
_SEND_CHUNK = """\
# Sends one chunk of a stream, with the state from the reply before. The stream ends at the first failure.
chunk() {{
    [ "$status" = 200 ] || return 0
    reply=$(printf '{{%s"{state}": %s, %s' "$model" "$state" "$2" | post "$1")
    printf '%s\\n' "$reply"
    status=$(printf '%s\\n' "$reply" | sed '$!d')
    state=$(printf '%s\\n' "$reply" | sed -e '$d' -e 's/.*"{state}"://' -e 's/}}$//')
}}

"""


def curl_command(repro: ReproRequest) -> ReproProgram:
    options, requests = repro.backend.options, []
    api = load_api(repro.example.tokenizer.for_host(), options)
    api.recall(repro.version)
    is_timed = repro.check == "growth"
    for call in _short_and_whole(repro.example.case[-1]) if is_timed else repro.example.case:
        with suppress(NotImplementedError):  # the host sent nothing for an unsupported call either
            requests.append(api.request_for(call))
    model = r'${2:+"\"model\": \"$2\", "}'
    if api.default_model is not None:
        model = rf'"\"model\": \"${{2-{api.default_model}}}\", "'
    commands = " > /dev/null\n".join(map(_pipeline, requests))
    if is_timed:
        commands = "\n".join(f"{_pipeline(request)} | tail -n 1" for request in requests)
    if stream := next((request.stream for request in requests if request.stream), None):
        commands = _SEND_CHUNK.format(state=stream.state) + commands
    written = "%{http_code} %{time_total}" if is_timed else "%{http_code}"
    script = _SCRIPT.format(
        title=comment(repro.title), model=model, commands=commands, seconds=repro.seconds, written=written
    )
    arguments = {name.upper(): str(options[name]) for name in ("url", "model") if name in options}
    last = requests[-1].then[1] if requests[-1].then else requests[-1]
    named = ", ".join(f"arguments.{name.lower()}" for name in arguments)
    reading = _READ_DEATH if repro.example.verdict.kind in DEADLY else _READ_ANSWER
    driver = (_RUN + (_READ_TIMES if is_timed else reading)).format(arguments=named, answer=_answer(last))
    return ReproProgram({"repro.sh": script}, driver, arguments)


def _short_and_whole(call: Call) -> list[Call]:
    """A sixteenth of the input three times, each a little shorter so that no cache can help, and then all of it."""
    return [*(call.with_payload(call.payload[: len(call.payload) // 16 - cut]) for cut in range(3)), call]


def _answer(request: Request) -> str:
    """A Python expression for the result. A stream's output has a reply and a status in turn, each on a line."""
    steps = "".join(f"[{step}]" if step.isdecimal() else f'["{step}"]' for step in request.answer.split("."))
    if request.stream is None:
        return f"json.loads(reply){steps}"
    return f'"".join(json.loads(line){steps} for line in reply.split("\\n")[::2])'


def _pipeline(request: Request) -> str:
    if request.stream is not None:
        bodies = (shlex.quote(json.dumps(request.body | chunk)[1:]) for chunk in request.stream.chunks)
        lines = ["state=null status=200", *(f"chunk {request.path} {body}" for body in bodies)]
        return "{\n    " + "\n    ".join(lines) + "\n}"
    # printf is built into the shell, so the length of its arguments has no limit.
    start = """printf '{%s%s' "$model\""""
    command = f"{start} {shlex.quote(json.dumps(request.body)[1:])} | post {request.path}"
    if request.renamed is not None:
        again = f"*{request.renamed[1]}*) {_pipeline(request.with_new_name())} ;;"
        return f"""reply=$({command})\ncase $reply in\n    {again}\n    *) printf '%s\\n' "$reply" ;;\nesac"""
    if request.then is None:
        return command
    name, second = request.then
    fields = shlex.quote(json.dumps(second.body)[1:-1] + ", ")
    # sed drops the status line, and keeps of the first reply only its answer, a string, under the new name.
    answer = request.answer.rpartition(".")[2]
    rest = rf"""LC_ALL=C sed -E -e '$d' -e 's/.*"{answer}": ?("([^"\\]|\\.)*").*/"{name}": \1}}/'"""
    return f"{command} \\\n    | {{ {start} {fields}; {rest}; }} | post {second.path}"
