"""Writes `report.md`, to be pasted into an issue."""

import re
from collections.abc import Mapping

from tokfuzz.model.case import case_size
from tokfuzz.model.display import case_source, example_source
from tokfuzz.model.finding import Reach
from tokfuzz.model.text import printable
from tokfuzz.output.finding_text import diff_rows, reach_sentence
from tokfuzz.output.repro import tokenizer_code
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.output.repro.script import Script
from tokfuzz.tokenizer.load import BUILTIN

MAX_INLINE = 12_000
"""A file with more characters is not quoted in the report, because a GitHub issue holds only 65,536."""
_LANGUAGES = {
    "py": "python",
    "rs": "rust",
    "cjs": "js",
    "sh": "sh",
    "toml": "toml",
    "go": "go",
    "java": "java",
    "xml": "xml",
    "json": "json",
}
_QUOTED = re.compile(r'((?:"(?:[^"\\]|\\.)*"(?: \* (?:\d+|N\b))?)+)')
# Libraries split texts of more bytes than this among threads, so the report then gives the number of CPUs.
_THREADED_FROM = 4096
_RELEASE_LABELS = {
    "reproduced": "Releases with the bug",
    "changed": "Releases with another wrong outcome",
    "agrees": "Releases without it",
}
_EXPECTATIONS = {
    "itself": "Expected: what its own plain `encode` or `decode` calls give.",
    "survives": "Expected: a result, since the input is valid.",
    "cold": "Expected: what the last call gives alone, in a fresh process.",
    "roundtrip": "Expected: decoding the ids gives the text back.",
    "control": "Expected: plain text gives no special token's id.",
    "equivalent": "Expected: the ids that its own plainer calls give for the same text.",
    "spans": "Expected: one position for each token, in range, in order, and covering the token's text.",
    "growth": "Expected: time grows about as fast as the text.",
}


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def block(text: str, language: str = "text") -> str:
    return f"{_fence(text, 3)}{language}\n{text.rstrip()}\n{_fence(text, 3)}"


def code(text: str) -> str:
    text = printable(text)
    padding = " " * ("`" in text)
    return f"{_fence(text, 1)}{padding}{text}{padding}{_fence(text, 1)}"


def prose(text: str) -> str:
    """Shows quoted inputs as code, and escapes the rest so that it forms no markup, link or @mention."""
    pieces = _QUOTED.split(printable(text))
    escaped = (
        code(piece)
        if i % 2
        else re.sub(r"[\\`*\[\]<>&|~#$]|\b_|_\b|:(?=//)", r"\\\g<0>", piece).replace("@", "@&#8203;")
        for i, piece in enumerate(pieces)
    )
    return "".join(escaped)


def _tokenizer(evidence: Evidence) -> str:
    ref, mutation = evidence.finding.tokenizer, evidence.finding.mutation
    if ref.source == BUILTIN:
        name = "tokfuzz's small built-in tokenizer"
    elif ref.revision:
        name = f"{code(ref.source)} at revision {code(ref.revision[:12])}"
    else:
        vocabularies = (".model", ".tiktoken", "tokenizer.json", "tekken.json")
        name = code(ref.name)
        if file := next((file for file in ref.hashes if file.endswith(vocabularies)), None):
            name += f" ({code(file)}, SHA-256 {code(ref.hashes[file][:12])})"
    return name + (f", changed to have {prose(mutation.description)}" if mutation else "")


def _how_to_run(evidence: Evidence, script: Script) -> list[str]:
    command = " ".join(["python" if script.python else "uv run", "repro.py", *script.arguments])
    notes = ["The script exits 1 while the bug is there, 0 once it is fixed, and 2 if it could not run."]
    if script.embedded and evidence.shrunk:
        notes.append(
            "It holds a tokenizer cut down to what the bug needs, so its ids may differ from those above."
        )
    elif not script.embedded and not script.arguments:
        notes.append("It downloads the tokenizer from the Hub, unless it is given a folder.")
    meanings = {
        "TOKENIZER": "`TOKENIZER` is the tokenizer's folder or file.",
        "BACKEND": "`BACKEND` is the backend's Python file; run it where that file's imports are installed.",
        "URL": "`URL` is the server's address; set `TOKFUZZ_API_KEY` if it needs a key.",
        "COMMAND": "`COMMAND` is the command that starts the backend, quoted as one argument.",
        "LIBLLAMA": "`LIBLLAMA` is llama.cpp's shared library; the script's comments say where to get one.",
        "GGUF": "`GGUF` is the model's file; only its vocabulary is loaded.",
        "MODEL": "`MODEL` is the model's name on the server.",
    }
    notes += [meanings[name] for name in script.arguments]
    if "TOKENIZER" in script.arguments and tokenizer_code.needs_conversion(evidence.source):
        notes.append(
            "If it has no `tokenizer.json`, make one with `tokfuzz convert TOKENIZER --out TOKENIZER/json`."
        )
    if evidence.reference and not script.calls_reference:
        notes.append(f"The expected outcome in it was recorded from {prose(evidence.reference_name)}.")
    if script.beside:
        notes.append(
            f"It drives {code(next(iter(script.beside)))}, which also runs alone, as its first lines say."
        )
    if "serve.sh" in script.beside:
        notes.append("`serve.sh` starts the server that showed the bug.")
    parts = [block(command, "sh"), " ".join(notes)]
    for name, text in {**script.beside, "repro.py": script.source}.items():
        language = _LANGUAGES.get(name.rpartition(".")[2], "text")
        quoted = block(text, language) if len(text) <= MAX_INLINE else "Attached."
        parts.append(f"<details><summary>{name}</summary>\n\n{quoted}\n\n</details>")
    return parts


def everyday_example(reach: Reach) -> list[str]:
    if not reach.example:
        return []
    return [
        "## In everyday input",
        block("\n".join(example_source(reach.example)), "python"),
        block(reach.change),
    ]


def report(evidence: Evidence, script: Script, problem: str | None, releases: Mapping[str, str]) -> str:
    """`problem` says why the script did not show the bug. `releases` maps versions to results of replays."""
    finding, about = evidence.public, evidence.public.explanation
    facts = {"Version": prose(evidence.subject_name)}
    for result, label in _RELEASE_LABELS.items():
        versions = [version for version in releases if releases[version] == result]
        if versions and len(releases) > 1:
            facts[label] = ", ".join(versions)
    if evidence.reference:
        facts["Compared with"] = prose(evidence.reference_name)
    facts |= {"Tokenizer": _tokenizer(evidence), "Harm": about.harm.label}
    facts["Who is hit"] = prose(reach_sentence(finding))
    rows = diff_rows(finding.case[-1], finding.expected, finding.actual, finding.tokens.get)
    details = [
        ("Boundary", about.boundary),
        ("What varies", " ".join(about.varies)),
        ("Likely stage", about.stage),
        ("Other libraries", about.votes),
        ("How often", f"In {finding.rate:.0%} of fresh processes." if finding.rate < 1 else ""),
        ("Caution", "" if finding.confirmed_cold else "The server was not restarted to confirm it."),
        ("CPUs", str(finding.cpus) if case_size(finding.case) > _THREADED_FROM or finding.rate < 1 else ""),
    ]
    parts = [
        f"# {prose(finding.title)}",
        "\n".join(f"- **{label}:** {text}" for label, text in facts.items()),
        "## Input",
        "These calls, in order, on one instance; the last one shows the bug." * (len(finding.case) > 1),
        block("\n".join(case_source(finding.case, 2000)), "python"),
        "## Expected and actual",
        " ".join(filter(None, [_EXPECTATIONS.get(finding.check), prose(about.symptom)])),
        block("\n".join(f"{label:<11}{printable(text)}" for label, text in rows)),
        "\n".join(f"- **{label}:** {prose(text)}" for label, text in details if text),
        *everyday_example(finding.reach),
        "## To reproduce",
        f"**The script did not reproduce this when tokfuzz ran it:** {prose(problem)}" if problem else "",
        *_how_to_run(evidence, script),
        "Found by tokfuzz, a differential fuzzer for tokenizers.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
