"""Puts `repro.py` together."""

import ast
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tokfuzz.backends import registry
from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.ecosystems.literals import comment, python, value_of
from tokfuzz.backends.ecosystems.pypi.repro import Caller
from tokfuzz.backends.ecosystems.pypi.snippets import SNIPPETS
from tokfuzz.backends.ecosystems.repro import (
    Example,
    ReproProgram,
    ReproRequest,
    VersionedBackend,
    control_ids_in,
    payload_names,
)
from tokfuzz.backends.spec import VERSION, parse_release, split_options
from tokfuzz.compare.policy import excuse_for
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import baseline
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, case_size
from tokfuzz.model.outcome import Failure
from tokfuzz.model.verdict import DEADLY
from tokfuzz.output.repro import harness, tokenizer_code
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.output.repro.public import name_of, public_finding

_FLAKY_TRIES = 200
# tokie's decode returns None where others raise.
_RAISED = re.compile(r"^actual: +(.raised |None$)", re.MULTILINE)
# Growth is a finding from about 65 times the time for 16 times the text; linear work takes 16 times.
_GROWTH_LIMIT = 40


@dataclass(frozen=True)
class Script:
    source: str
    example: Example
    embedded: bool
    """It holds the example's tokenizer."""
    calls_reference: bool
    arguments: Mapping[str, str]
    """Those that it requires: a placeholder for each, and its value on this machine."""
    python: str | None
    """The interpreter to run it with, if its pins cannot install the backend."""
    beside: Mapping[str, str] = field(default_factory=dict)
    """The files that it drives, by name."""


def _requirements(party: VersionedBackend) -> list[str] | None:
    """None unless the backend is a published release of a Python library."""
    library = libraries_in("pypi").get(party.backend.implementation)
    if library is None or library.builtin or parse_release(split_options(party.backend.spec)[0]).path:
        return None
    if not VERSION.fullmatch(party.version):
        raise TokfuzzError(f"{library.name} reports the version {party.version!r}, which cannot be pinned")
    converter = (
        ["transformers", "tiktoken"] if party.backend.adapter.endswith("converted_by_transformers") else []
    )
    return [f"{library.name}=={party.version}", *library.requirements, *converter]


def _pins(evidence: Evidence, fit_together: Callable[[Sequence[str]], bool]) -> tuple[list[str], bool]:
    """The requirements, and whether they include the reference."""
    subject, reference = evidence.subject, evidence.reference
    own = _requirements(subject) or []
    theirs = _requirements(reference) if reference else None
    if reference is None or theirs is None or subject.backend.remote:
        return own, False
    checkout = not own and subject.backend.implementation in libraries_in("pypi")
    # jinja2 stands for what transformers does around it, which a script would have to repeat.
    apart = reference.backend.implementation in (subject.backend.implementation, "jinja2")
    if apart or checkout or subject.backend.files or reference.backend.files:
        return own, False
    pinned = {pin.partition("==")[0] for pin in own + theirs if "==" in pin}
    both = [pin for pin in dict.fromkeys(own + theirs) if pin not in pinned]
    # transformers allows only some releases of tokenizers.
    if any(pin.startswith("transformers") for pin in both) and not fit_together(both):
        return own, False
    return both, True


def patience(example: Example) -> int:
    """Seconds after which a call counts as hung: what tokfuzz waited, or else plenty."""
    actual = example.verdict.actual
    waited = isinstance(actual, Failure) and re.match(r"no answer after (\d+)", actual.message)
    return int(waited[1]) + 1 if waited else 60 + case_size(example.case) // 100_000


def _own_calls(evidence: Evidence, example: Example, caller: Caller) -> list[str]:
    """Statements that set `actual`, and `expected` where the library itself gives that."""
    finding, case, names = evidence.finding, example.case, payload_names(example.case)
    if finding.check == "growth":
        encode = caller.expression(case[-1], "text")
        return [
            f"short, long = {names[-1]}[: len({names[-1]}) // 16], {names[-1]}\n"
            f"actual = [cpu_seconds(lambda text: {encode}, part) for part in (short, long)]"
        ]
    *earlier, last = (caller.expression(call, name) for call, name in zip(case, names, strict=True))
    seen = finding.outcomes.get(finding.backend, ())
    if earlier and (not seen or any(isinstance(outcome, Failure) for outcome in seen[:-1])):
        earlier = [f"attempt(lambda: {code})" for code in earlier]
    lines, actual = [], example.verdict.actual
    if finding.check == "roundtrip":
        last = caller.expression(Call("decode", []), last)
    elif finding.check == "cold":
        lines.append(f"expected = in_child(lambda: {last}, {patience(example)})  # the last call alone")
    elif finding.check == "itself":
        lines.append(f"expected = {caller.expression(baseline(case[-1]), names[-1])}")
    blocks = ["\n    ".join(["def calls():", *earlier, f"return {last}"])] if earlier else []
    call = "calls" if earlier else f"lambda: {last}"
    run = f"attempt({call})"
    if isinstance(actual, Failure) and actual.kind in DEADLY and not actual.message.startswith("Panic"):
        run = f"in_child({call}, {patience(example)})"
        if actual.message.startswith("allocated"):
            lines.append("resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))  # memory runs away")
    if (finding.rate < 1 or case[-1].op == "encode_threads") and example.verdict.expected is not None:
        loop = f"for _ in range({_FLAKY_TRIES}):  # it does not show every time\n    actual = {run}\n"
        return [*blocks, "\n".join([*lines, loop + "    if actual != expected:\n        break"])]
    return [*blocks, "\n".join([*lines, f"actual = {run}"])]


def _expectation(evidence: Evidence, example: Example, reference: Caller | None, own: bool) -> list[str]:
    """Statements that set `expected`, unless the library's `own` calls do."""
    call, name, expected = example.case[-1], payload_names(example.case)[-1], example.verdict.expected
    if expected is None or (own and evidence.finding.check in ("cold", "itself")):
        return []
    if reference and not _goes_beyond_a_policy(evidence, example):
        code = reference.expression(baseline(call), name)
        return [
            f"expected = attempt(lambda: {code})" if isinstance(expected, Failure) else f"expected = {code}"
        ]
    if own and evidence.finding.check == "roundtrip":
        return [f"expected = {name}"]
    value = (
        'Failed("raised an error")' if isinstance(expected, Failure) else python(value_of(expected, call.op))
    )
    giver = name_of(evidence.reference or evidence.subject)
    return [f"# Recorded from {comment(giver)}, which this script does not run.\nexpected = {value}"]


def _goes_beyond_a_policy(evidence: Evidence, example: Example) -> bool:
    """Whether a mended library may still differ from the reference here, as a policy allows."""
    call, verdict = example.case[-1], example.verdict
    if evidence.finding.strict or verdict.expected is None:
        return False
    return excuse_for(call, verdict.expected, verdict.actual, TokenTable(example.tokenizer)) is not None


def _verdict(evidence: Evidence, example: Example) -> str:
    check, verdict = evidence.finding.check, example.verdict
    if check == "growth":
        return (
            'print(f"actual: {actual[0]:.4f} s for a sixteenth of the text, {actual[1]:.4f} s for all of it")\n'
            f"bug = actual[1] > {_GROWTH_LIMIT} * actual[0] and actual[1] > 0.02  # linear work takes 16 times"
        )
    lines = [f'print(f"actual:   {{actual!a:.{harness.SHOWN}}}")']
    if verdict.expected is not None:
        lines.insert(0, f'print(f"expected: {{expected!a:.{harness.SHOWN}}}")')
    if check == "control":
        markers = control_ids_in(example)
        lines.append(f"bug = any(i in {markers} for i in actual)  # plain text must give no marker's id")
    elif check == "survives":
        lines.append("bug = isinstance(actual, Failed)")
    elif verdict.kind in DEADLY:
        lines.append('bug = isinstance(actual, Failed) and not actual.startswith("raised")')
    elif _goes_beyond_a_policy(evidence, example):
        test = "isinstance(actual, Failed)"
        if not isinstance(verdict.actual, Failure):
            test = f"actual == {python(value_of(verdict.actual, example.case[-1].op))}"
        lines.append(f"bug = {test}  # libraries may differ a little on this input, but not like this")
    elif isinstance(verdict.expected, Failure):
        lines.append("bug = isinstance(actual, Failed) != isinstance(expected, Failed)")
    elif isinstance(verdict.actual, int):
        lines.append("bug = actual != len(expected)")
    else:
        lines.append("bug = actual != expected")
        sizes = [
            len(ascii(value_of(o, "encode"))) for o in (verdict.expected, verdict.actual) if o is not None
        ]
        if max(sizes) > harness.SHOWN // 2 and not isinstance(verdict.actual, Failure):
            lines.append(harness.FIRST_DIFFERENCE)
    return "\n".join(lines)


def _program(evidence: Evidence, example: Example, embedded: bool) -> ReproProgram:
    subject, finding = evidence.subject, public_finding(evidence)
    return registry.write_repro(
        ReproRequest(
            subject.backend,
            subject.version,
            finding.title,
            finding.check,
            example,
            embedded,
            patience(example),
            _goes_beyond_a_policy(evidence, example),
        )
    )


def _names_in(blocks: Sequence[str]) -> set[str]:
    """From the syntax tree, so that no text inside a literal counts."""
    return {node.id for node in ast.walk(ast.parse("\n".join(blocks))) if isinstance(node, ast.Name)}


def _parser(required: Sequence[str], hub: str | None) -> list[str]:
    lines = [f'parser.add_argument("{name.lower()}")' for name in required]
    if hub:
        lines.append(f'parser.add_argument("tokenizer", nargs="?", default={python(hub)})')
    return [
        "\n".join(["parser = argparse.ArgumentParser()", *lines, "arguments = parser.parse_args()"])
    ] * bool(lines)


def _joined(blocks: Sequence[str]) -> str:
    source, defines = "", False
    for block in filter(None, blocks):
        was, defines = defines, block.startswith(("def ", "class "))
        source += "\n" * (bool(source) * (2 + (was or defines))) + block
    return source + "\n"


def build_script(
    evidence: Evidence, fit_together: Callable[[Sequence[str]], bool] = lambda _: True
) -> Script:
    """`fit_together` says whether requirements can share an environment."""
    subject, backend = evidence.subject, evidence.subject.backend
    embedded = tokenizer_code.embedded_example(evidence)
    example = embedded or evidence.whole
    pins, calls_reference = _pins(evidence, fit_together)

    def caller(party: VersionedBackend, name: str) -> Caller:
        return Caller(SNIPPETS[party.backend.adapter](party, example.tokenizer), name, example.tokenizer)

    reference = caller(evidence.reference, "reference") if evidence.reference and calls_reference else None
    own = caller(subject, "tokenizer") if backend.adapter in SNIPPETS else None
    program = None if own else _program(evidence, example, embedded is not None)
    calls = _own_calls(evidence, example, own) if own else [program.driver if program else ""]
    expectation = _expectation(evidence, example, reference, own is not None)
    callers = [one for one in (own, reference) if one]
    named = list(zip(payload_names(example.case), example.case, strict=True))
    payloads = [
        f"{name} = {python(call.payload)}" for name, call in (named if own else named[-1:] * calls_reference)
    ]
    body = [
        *dict.fromkeys(code for one in callers for code in one.setup()),
        "\n".join(payloads),
        *expectation,
        *calls,
        f"{_verdict(evidence, example)}\n{harness.ENDING}",
    ]

    used = {name for name in _names_in(body) if tokenizer_code.VARIABLES.fullmatch(name)}
    arguments = dict(program.arguments) if program else {}
    if backend.source_file:
        arguments["BACKEND"] = backend.options["path"]
    hub, provision = None, ""
    if used and embedded:
        about = "The tokenizer, cut down to what the bug needs." if evidence.shrunk else "The tokenizer."
        provision = f"# {about}\n{tokenizer_code.embedded_code(example.tokenizer, used)}"
    elif used:
        provision = tokenizer_code.outside_code(example, evidence.source, used)
        converted = "json_file" in used and tokenizer_code.needs_conversion(evidence.source)
        if hub := None if converted else tokenizer_code.hub_source(evidence.source):
            pins.append("huggingface-hub")
        else:
            arguments["TOKENIZER"] = str(evidence.source.folder)
    body = [*_parser(list(arguments), hub), provision, *body]

    helpers: list[str] = []
    for name, code in reversed(harness.HELPERS.items()):
        helpers = [code, *helpers] if name in _names_in([*helpers, *body]) else helpers
    names = _names_in([*helpers, *body])
    installable = own is None or _requirements(subject) is not None
    usage = " ".join(
        ["uv run" if installable else "python", "repro.py", *arguments, *["[TOKENIZER]"] * bool(hub)]
    )
    header = [
        f'# /// script\n# requires-python = ">=3.11"\n# dependencies = {json.dumps(pins)}\n# ///',
        f"# Bug: {comment(public_finding(evidence).title)}\n# Run: {usage}\n"
        "# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.",
        "\n".join(line for name, line in harness.MODULES.items() if name in names),
        harness.COULD_NOT_RUN,
        "\n".join(dict.fromkeys(line for one in callers for line in one.snippet.imports.splitlines())),
    ]
    return Script(
        _joined([*header, *helpers, *body]),
        example,
        embedded is not None,
        calls_reference,
        arguments,
        None if installable else backend.python,
        program.files if program else {},
    )


def problem_with(script: Script, evidence: Evidence, status: int, output: str) -> str | None:
    """None if a run printed the outcomes that tokfuzz saw, and so failed for the same reason."""
    if status != 1 or harness.THERE not in output:
        return "it found no bug" if status == 0 else "it could not run"
    verdict, op = script.example.verdict, script.example.case[-1].op
    printed = [
        f"{label:<10}{value_of(outcome, op)!a:.{harness.SHOWN}}\n"
        for label, outcome in (("expected:", verdict.expected), ("actual:", verdict.actual))
        if outcome is not None and not isinstance(outcome, Failure)
    ]
    if verdict.kind == "error" and isinstance(verdict.actual, Failure) and not _RAISED.search(output):
        return "it failed in another way"
    varies = evidence.finding.rate < 1 or op == "encode_threads"
    return None if varies or all(line in output for line in printed) else "it failed in another way"
