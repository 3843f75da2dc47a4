"""Writes `repro.py`: it frames the programs that the ecosystems give with a header, a tokenizer and a verdict."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokfuzz.backends.ecosystems.literals import comment, python, value_of
from tokfuzz.backends.ecosystems.repro import (
    TOKENIZER_VARIABLES,
    Example,
    ReproProgram,
    ReproRequest,
    payload_names,
)
from tokfuzz.compare.policy import excuse_for
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import reference_failure
from tokfuzz.model.case import case_size
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import COUNT
from tokfuzz.model.verdict import DEADLY
from tokfuzz.output.repro import harness, tokenizer_code
from tokfuzz.output.repro.evidence import Evidence

_RAISED = re.compile(r"^actual: +.raised ", re.MULTILINE)
# For 16 times the text, linear work takes 16 times as long, and tokfuzz reports growth from about 65 times.
# The script's limit lies between the two, so that noise changes neither verdict.
_GROWTH_LIMIT = 40


@dataclass(frozen=True)
class Script:
    source: str
    example: Example
    embedded: bool
    """The script carries the example's tokenizer."""
    calls_reference: bool
    arguments: Mapping[str, str]
    """The required arguments: a placeholder for each, and its value on this machine."""
    python: str | None
    """The interpreter to run it with, if its pins cannot install the backend."""
    beside: Mapping[str, str]
    """The text of each file that the script runs or reads, by name."""


def repro_request(evidence: Evidence) -> ReproRequest:
    subject, finding = evidence.subject, evidence.finding
    embedded = tokenizer_code.embedded_example(evidence)
    example = embedded or evidence.whole
    seen = finding.outcomes.get(finding.backend, ())
    return ReproRequest(
        subject.backend,
        subject.version,
        evidence.public.title,
        finding.check,
        example,
        embedded=embedded is not None,
        seconds=_patience(example),
        goes_beyond_a_policy=_goes_beyond_a_policy(evidence, example),
        is_flaky=finding.rate < 1,
        earlier_calls_may_fail=not seen or any(isinstance(outcome, Failure) for outcome in seen[:-1]),
    )


def _patience(example: Example) -> int:
    """Seconds after which a call counts as hung: just over what tokfuzz waited for a hang, and otherwise plenty."""
    actual = example.verdict.actual
    waited = isinstance(actual, Failure) and re.match(r"no answer after (\d+)", actual.message)
    return int(waited[1]) + 1 if waited else 60 + case_size(example.case) // 100_000


def _goes_beyond_a_policy(evidence: Evidence, example: Example) -> bool:
    """Whether a fixed library may still differ from the reference here, as a policy allows."""
    call, verdict = example.case[-1], example.verdict
    if evidence.finding.check == "spans":
        return True  # Many offsets would be right.
    if evidence.finding.strict or verdict.expected is None:
        return False
    return excuse_for(call, verdict.expected, verdict.actual, TokenTable(example.tokenizer)) is not None


def _recorded_expectation(evidence: Evidence, example: Example) -> str:
    if (expected := example.verdict.expected) is None:
        return ""
    value = 'Failed("raised an error")'
    if not isinstance(expected, Failure):
        value = python(value_of(expected, example.case[-1].op))
    giver = evidence.reference_name or evidence.subject_name
    return f"# Recorded from {comment(giver)}, which this script does not run.\nexpected = {value}"


def _may_raise(example: Example) -> bool:
    """Whether a policy lets a library raise an error on this input."""
    return not reference_failure(example.case[-1], Failure("error", ""), TokenTable(example.tokenizer))


def _gives_a_count(request: ReproRequest) -> bool:
    """A call that fails today gives a count too, once it is fixed."""
    call, actual = request.example.case[-1], request.example.verdict.actual
    return isinstance(actual, int) or call.operation.result_type is COUNT or request.backend.counts_only


def _verdict(request: ReproRequest) -> str:
    """Code that prints the outcomes and sets `bug`."""
    check, verdict = request.check, request.example.verdict
    if check == "growth":
        return (
            'print(f"actual: {actual[0]:.4f} s for a sixteenth of the text, {actual[1]:.4f} s for all of it")\n'
            f"bug = actual[1] > {_GROWTH_LIMIT} * actual[0] and actual[1] > 0.02  # linear work takes 16 times"
        )
    lines = [f'print(f"actual:   {{actual!a:.{harness.SHOWN}}}")']
    if verdict.expected is not None:
        lines.insert(0, f'print(f"expected: {{expected!a:.{harness.SHOWN}}}")')
    if check == "control":
        markers = request.control_ids
        lines.append(f"bug = any(i in {markers} for i in actual)  # plain text must give no marker's id")
    elif check == "survives" and not (verdict.kind in DEADLY and _may_raise(request.example)):
        lines.append("bug = isinstance(actual, Failed)")
    elif verdict.kind in DEADLY:
        lines.append('bug = isinstance(actual, Failed) and not actual.startswith("raised")')
    elif request.goes_beyond_a_policy:
        test = "isinstance(actual, Failed)"
        if not isinstance(verdict.actual, Failure):
            test = f"actual == {python(value_of(verdict.actual, request.example.case[-1].op))}"
        lines.append(f"bug = {test}  # libraries may differ a little on this input, but not like this")
    elif isinstance(verdict.expected, Failure):
        lines.append("bug = isinstance(actual, Failed) != isinstance(expected, Failed)")
    elif isinstance(verdict.expected, bytes) and _gives_a_count(request):
        lines.append("bug = actual != len(expected)")
    else:
        lines.append("bug = actual != expected")
        sizes = [
            len(ascii(value_of(o, "encode"))) for o in (verdict.expected, verdict.actual) if o is not None
        ]
        if max(sizes) > harness.SHOWN // 2 and not isinstance(verdict.actual, Failure):
            lines.append(harness.FIRST_DIFFERENCE)
    return "\n".join(lines)


def _names_in(blocks: Sequence[str]) -> set[str]:
    """The names are taken from the syntax tree, so that fuzzed text inside a string literal never counts."""
    return {node.id for node in ast.walk(ast.parse("\n".join(blocks))) if isinstance(node, ast.Name)}


def _parser(required: Sequence[str], hub: str | None) -> list[str]:
    lines = [f'parser.add_argument("{name.lower()}")' for name in required]
    if hub:
        lines.append(f'parser.add_argument("tokenizer", nargs="?", default={python(hub)})')
    return [
        "\n".join(["parser = argparse.ArgumentParser()", *lines, "arguments = parser.parse_args()"])
    ] * bool(lines)


def _joined(blocks: Sequence[str]) -> str:
    """Puts one blank line between blocks, and two around a function or class."""
    source, after_definition = "", False
    for block in filter(None, blocks):
        is_definition = block.startswith(("def ", "class "))
        if source:
            source += "\n\n\n" if is_definition or after_definition else "\n\n"
        source += block
        after_definition = is_definition
    return source + "\n"


def frame_script(evidence: Evidence, request: ReproRequest, programs: Sequence[ReproProgram]) -> Script:
    """`programs` has the subject's program, and then the reference's if the script is to call the reference."""
    example, subject = request.example, programs[0]
    sets_expected = any(program.sets_expected for program in programs)
    drivers = [program.driver for program in reversed(programs)]
    in_drivers = _names_in(drivers)
    payloads = dict(zip(payload_names(example.case), example.case, strict=True))
    body = [
        *dict.fromkeys(block for program in programs for block in program.setup),
        "\n".join(
            f"{name} = {python(call.payload)}" for name, call in payloads.items() if name in in_drivers
        ),
        "" if sets_expected else _recorded_expectation(evidence, example),
        *drivers,
        f"{_verdict(request)}\n{harness.ENDING}",
    ]

    used = _names_in(body) & TOKENIZER_VARIABLES
    arguments, pins = dict(subject.arguments), list(programs[-1].requirements)
    hub, provision = None, ""
    if used and request.embedded:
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
    standard = [line for name, line in harness.MODULES.items() if name in names]
    imports = dict.fromkeys(line for program in programs for line in program.imports if line not in standard)
    runner = "python" if subject.python else "uv run"
    usage = " ".join([runner, "repro.py", *arguments, *["[TOKENIZER]"] * bool(hub)])
    header = [
        f'# /// script\n# requires-python = ">=3.11"\n# dependencies = {json.dumps(pins)}\n# ///',
        f"# Bug: {comment(request.title)}\n# Run: {usage}\n"
        "# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.",
        "\n".join(standard),
        harness.COULD_NOT_RUN,
        "\n".join(imports),
    ]
    source = _joined([*header, *helpers, *body])
    return Script(
        source, example, request.embedded, len(programs) > 1, arguments, subject.python, subject.files
    )


def problem_with(script: Script, evidence: Evidence, status: int, output: str) -> str | None:
    """Why a run of the script did not show the bug, or None if it printed the outcomes that tokfuzz saw."""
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
    varies = evidence.finding.rate < 1 or script.example.case[-1].operation.threaded
    return None if varies or all(line in output for line in printed) else "it failed in another way"
