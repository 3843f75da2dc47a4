"""Writes a server's finding as curl commands. Whoever runs them supplies the address, the model and a key."""

import inspect
import json
import shlex
from contextlib import suppress

from tokfuzz.backends.ecosystems.literals import comment
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.server.adapter import load_api
from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.model.case import Call

_SCRIPT = """\
#!/bin/sh
# Bug: {title}
# Run: sh repro.sh URL [MODEL]    (with a key, if the server needs one, in TOKFUZZ_API_KEY)
set -eu
url=${{1:?the address of the server}}
model={model}

post() {{
    curl -sS --noproxy '*' "${{url%/}}$1" -H 'Content-Type: application/json' --data-binary @- \\
        ${{TOKFUZZ_API_KEY:+-H "Authorization: Bearer $TOKFUZZ_API_KEY"}} -w '\\n%{{http_code}}\\n'
}}

{commands}
"""
_DRIVER = """\
command = ["sh", Path(__file__).with_name("repro.sh"), {arguments}]
reply, status = subprocess.check_output(command).decode(errors="replace").rstrip().rsplit("\\n", 1)
if status not in ("200", "400", "422", "500"):
    raise ConnectionError(f"the server answered with HTTP {{status}}")
actual = json.loads(reply){field} if status == "200" else Failed(f"raised HTTP {{status}}: {{reply}}")"""


def curl_command(repro: ReproRequest) -> ReproProgram:
    options, requests = repro.backend.options, []
    api = load_api(repro.example.tokenizer.for_host(), options)
    for call in repro.example.case:
        with suppress(NotImplementedError):  # the host sent nothing for an unsupported call either
            requests.append(_request_for(api, call))
    model = r'${2:+"\"model\": \"$2\", "}'
    if api.default_model is not None:
        model = rf'"\"model\": \"${{2-{api.default_model}}}\", "'
    commands = " > /dev/null\n".join(map(_pipeline, requests))
    script = _SCRIPT.format(title=comment(repro.title), model=model, commands=commands)
    arguments = {name.upper(): str(options[name]) for name in ("url", "model") if name in options}
    last = requests[-1].then[1] if requests[-1].then else requests[-1]
    driver = _DRIVER.format(
        arguments=", ".join(f"arguments.{name.lower()}" for name in arguments),
        field="".join(f'["{name}"]' for name in last.answer.split(".")),
    )
    return ReproProgram({"repro.sh": script}, driver, arguments)


def _request_for(api: ServerApi, call: Call) -> Request:
    describe = getattr(api, call.op, None)
    if describe is None:
        raise NotImplementedError(call.op)
    options, flag = {**call.operation.defaults, **call.options}, "add_special_tokens"
    if flag not in inspect.signature(describe).parameters and options.pop(flag, False):
        raise NotImplementedError(flag)
    request: Request = describe(call.payload, **options)
    return request


def _pipeline(request: Request) -> str:
    # printf is built into the shell, so the length of its arguments has no limit.
    start = """printf '{%s%s' "$model\""""
    command = f"{start} {shlex.quote(json.dumps(request.body)[1:])} | post {request.path}"
    if request.then is None:
        return command
    name, second = request.then
    fields = shlex.quote(json.dumps(second.body)[1:-1] + ", ")
    # sed drops the status line and the opening brace of the first reply, and renames its answer.
    rest = f"""sed -e '$d' -e 's/^{{//' -e 's/"{request.answer}"/"{name}"/'"""
    return f"{command} \\\n    | {{ {start} {fields}; {rest}; }} | post {second.path}"
