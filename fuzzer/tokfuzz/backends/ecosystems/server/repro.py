"""A server's finding as curl commands. The address, the model and a key come from whoever runs them."""

import json
import shlex
from typing import Any

from tokfuzz.backends.ecosystems.literals import comment
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest, request_of
from tokfuzz.backends.ecosystems.server.chat_request import chat_request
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
# llama.cpp renders a prompt and tokenizes it in two requests.
_TOKENIZE_PROMPT = (
    """ \\\n    | sed -e '$d' -e"""
    """ 's/"prompt"/"add_special": true, "parse_special": true, "content"/' | post /tokenize"""
)


def _exchange(server: str, call: Call) -> tuple[str, dict[str, Any], str]:
    """The path, the body and the reply's field, as the server's adapter has them."""
    payload, add, skip = (
        call.payload,
        bool(call.option("add_special_tokens")),
        call.option("skip_special_tokens"),
    )
    if call.op == "chat":
        options = request_of(call)
        body = chat_request(payload, options.pop("tools"))
        kwargs = {"chat_template_kwargs": options["chat_template_kwargs"]}
        return {
            "vllm": ("/tokenize", body | options | {"add_special_tokens": False}, "tokens"),
            "sglang": ("/tokenize", body | kwargs, "tokens"),
            "llamacpp": ("/apply-template", body | kwargs, "tokens"),
            "openai": ("/v1/chat/completions", body | {"max_tokens": 1}, "usage"),
        }[server]
    if call.op == "decode":
        return {
            "vllm": ("/detokenize", {"tokens": payload}, "prompt"),
            "sglang": ("/detokenize", {"tokens": payload, "skip_special_tokens": skip}, "text"),
            "llamacpp": ("/detokenize", {"tokens": payload}, "content"),
            "smg": ("/v1/detokenize", {"tokens": payload, "skip_special_tokens": skip}, "text"),
        }[server]
    flags = {"add_special": add, "parse_special": call.op == "encode"}
    return {
        "llamacpp": ("/tokenize", {"content": payload, **flags}, "tokens"),
        "smg": ("/v1/tokenize", {"prompt": payload}, "tokens"),
        "openai": ("/v1/completions", {"prompt": payload, "max_tokens": 1}, "usage"),
    }.get(server, ("/tokenize", {"prompt": payload, "add_special_tokens": add}, "tokens"))


def curl_command(request: ReproRequest) -> ReproProgram:
    server, commands, field = request.library, [], ""
    for call in request.example.case:
        path, body, field = _exchange(server, call)
        # printf is built into the shell, so the body's length has no limit.
        command = f"""printf '{{%s%s' "$model" {shlex.quote(json.dumps(body)[1:])} | post {path}"""
        commands.append(command + _TOKENIZE_PROMPT * (path == "/apply-template"))
    # smg requires the field, and takes an empty one for its first tokenizer.
    model = r'"\"model\": \"${2-}\", "' if server == "smg" else r'${2:+"\"model\": \"$2\", "}'
    script = _SCRIPT.format(
        title=comment(request.title), model=model, commands=" > /dev/null\n".join(commands)
    )
    arguments = {
        name.upper(): str(request.backend.options[name])
        for name in ("url", "model")
        if name in request.backend.options
    }
    driver = _DRIVER.format(
        arguments=", ".join(f"arguments.{name.lower()}" for name in arguments),
        field='["usage"]["prompt_tokens"]' if field == "usage" else f'["{field}"]',
    )
    return ReproProgram({"repro.sh": script}, driver, arguments)
