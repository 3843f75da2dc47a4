"""An npm package's finding as a Node script. Placeholders are those of `snippets`."""

import json
import re
from string import Template

from tokfuzz.backends.ecosystems.literals import comment, javascript, value_of
from tokfuzz.backends.ecosystems.repro import (
    ReproProgram,
    ReproRequest,
    driver,
    file_name,
    payload_names,
    skipped_ids,
    specials_of,
    tokenizer_files,
    usage,
)
from tokfuzz.backends.ecosystems.toolchain import release_of
from tokfuzz.model.case import Call

_PACKAGES = {
    "js-tiktoken": (
        r"""const { Tiktoken } = require("js-tiktoken");
const tokenizer = new Tiktoken({
  pat_str: $pattern,
  bpe_ranks: file.replace(/^(\S+)[ \t]+(\d+)\s*$$/gm, "! $$2 $$1"),
  special_tokens: $specials,
});""",
        {
            "encode": 'tokenizer.encode($x, "all", [])',
            "encode_ordinary": "tokenizer.encode($x, [], [])",
            "decode": "tokenizer.decode($kept)",
        },
    ),
    "@huggingface/tokenizers": (
        """const { Tokenizer } = require("@huggingface/tokenizers");
const tokenizer = new Tokenizer(JSON.parse(file), { clean_up_tokenization_spaces: false });""",
        {
            "encode": "tokenizer.encode($x, { add_special_tokens: $add }).ids",
            "decode": "tokenizer.decode($x, { skip_special_tokens: $skip })",
        },
    ),
}
_SCRIPT = """\
// Bug: {title}
// Run: npm install && {usage}

const assert = require("node:assert");
const file = require("node:fs").readFileSync(process.env.TOKENIZER_FILE ?? `${{__dirname}}/{file}`, "utf8");
{load}
console.log("loaded");

{payloads}
let actual;
try {{
  {calls}
}} catch (error) {{
  console.log(`error: ${{error}}`);
  throw error;
}}
console.log(`result: ${{JSON.stringify(actual)}}`);
process.once("beforeExit", () => {assertion}); // once the result is written out
"""
_CLASSES = {"\\s": "\\p{White_Space}", "\\S": "\\P{White_Space}", "\\d": "\\p{Nd}", "\\D": "\\P{Nd}"}
_THIRD_CASES = {"s": "\u017f", "k": "\u212a"}


def _javascript_pattern(pattern: str) -> str:
    """As the Node host translates it: JavaScript's `\\s` differs, and it lacks `(?i:)`."""

    def either_case(words: re.Match[str]) -> str:
        letters = (f"[{c}{c.upper()}{_THIRD_CASES.get(c, '')}]" if c.isalpha() else c for c in words[1])
        return f"(?:{''.join(letters)})"

    pattern = re.sub(r"\(\?i:([a-z'|]+)\)", either_case, pattern)
    return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), pattern)


def node_script(request: ReproRequest) -> ReproProgram:
    name, example = request.library.removeprefix("npm:"), request.example
    release_of(request.version, request.library)
    (load, calls), reads_ranks = _PACKAGES[name], name == "js-tiktoken"

    def expression(call: Call, payload: str) -> str:
        skipped = skipped_ids(call, example.tokenizer)
        return Template(request.call_code(calls, call.op)).substitute(
            x=payload,
            add=json.dumps(bool(call.option("add_special_tokens"))),
            skip=json.dumps(bool(call.option("skip_special_tokens"))),
            kept=f"{payload}.filter((id) => !{skipped}.includes(id))" if skipped else payload,
        )

    names = payload_names(example.case)
    *earlier, last = map(expression, example.case, names)
    assertion = "assert.notEqual(actual, undefined)"
    if request.check == "roundtrip":
        last = expression(Call("decode", []), last)
    if request.check == "growth":
        last = (
            f"[{names[-1]}.slice(0, {names[-1]}.length / 16), {names[-1]}].map((text) => {{\n"
            f"    const start = performance.now();\n    {expression(example.case[-1], 'text')};\n"
            "    return (performance.now() - start) / 1000;\n  })"
        )
        assertion = "assert(actual[1] < 40 * actual[0])"
    elif request.check == "control":
        assertion = f"assert(!actual.some((id) => {request.control_ids}.includes(id)))"
    elif request.expected is not None:
        assertion = (
            f"assert.deepStrictEqual(actual, {javascript(value_of(request.expected, example.case[-1].op))})"
        )
    script = _SCRIPT.format(
        title=comment(request.title),
        usage=usage(request, reads_ranks, "node repro.cjs"),
        file=file_name(reads_ranks),
        load=Template(load).substitute(
            pattern=json.dumps(_javascript_pattern(example.tokenizer.pattern or "")),
            specials=javascript(specials_of(example)),
        ),
        payloads="\n".join(
            f"const {n} = {javascript(c.payload)};" for n, c in zip(names, example.case, strict=True)
        ),
        calls=";\n  ".join([*earlier, f"actual = {last};"]),
        assertion=assertion,
    )
    package = json.dumps({"private": True, "dependencies": {name: request.version}}) + "\n"
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    return ReproProgram(
        {"repro.cjs": script, "package.json": package, **tokenizer_files(request, reads_ranks)},
        driver(request, reads_ranks, install, ["node", "repro.cjs"]),
    )
