"""Writes the part of `repro.py` that provides the tokenizer: embedded, or read from a path or the Hub.

It defines those of `TOKENIZER_VARIABLES` that the rest of the script uses.
"""

from collections.abc import Collection
from typing import Any

from tokfuzz.backends.ecosystems.literals import assignment, comment
from tokfuzz.backends.ecosystems.repro import Example, specials_of
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.document import document_of
from tokfuzz.tokenizer.formats.fairseq import RENUMBERED_MODEL, xlm_r_splice
from tokfuzz.tokenizer.formats.sentencepiece import SENTENCEPIECE_FILES
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON
from tokfuzz.tokenizer.hub import HUB_ID
from tokfuzz.tokenizer.load import BUILTIN
from tokfuzz.tokenizer.shrink.compact import compact_form, rebuilding_code
from tokfuzz.user_files import read_json

MAX_EMBEDDED = 30_000
"""In characters. A larger tokenizer is no longer a few tokens, but a piece of the model, such as a character map."""
_SCRATCH = "scratch = tempfile.TemporaryDirectory()"


def embedded_example(evidence: Evidence) -> Example | None:
    """The example whose tokenizer goes into the script, if there is one."""
    small, whole = evidence.shrunk, evidence.whole
    if small and len(ascii(compact_form(small.tokenizer))) <= MAX_EMBEDDED:
        return small
    builtin = evidence.source.ref.source == BUILTIN and not evidence.subject.backend.fixed_tokenizer
    mutation = whole.tokenizer.mutation
    return (small or whole) if builtin or (mutation and mutation.replaces_vocabulary) else None


def hub_source(tokenizer: Tokenizer) -> str | None:
    ref = tokenizer.ref
    source = f"{ref.source}@{ref.revision}"
    hub_id = HUB_ID.fullmatch(source)
    return source if ref.revision and hub_id and not hub_id["subfolder"] else None


def needs_conversion(tokenizer: Tokenizer) -> bool:
    """Whether its tokenizer.json comes from a conversion that is too long to put into a script."""
    return tokenizer.json_file not in (None, "tokenizer.json") and tokenizer.format not in ("ranks", "json")


def _chat_lines(tokenizer: Tokenizer, used: Collection[str]) -> list[str]:
    values = {"chat_template": tokenizer.chat_template, "named_tokens": tokenizer.named_tokens or {}}
    values["tool_use_template"] = tokenizer.tool_use_template
    return [f"{name} = {value!a}" for name, value in values.items() if name in used]


def _write_json(variable: str, name: str, data: str) -> list[str]:
    if not variable:
        return [f'(folder / "{name}").write_text(json.dumps({data}))']
    return [f'{variable} = str(folder / "{name}")', f"Path({variable}).write_text(json.dumps({data}))"]


def embedded_code(tokenizer: Tokenizer, used: Collection[str]) -> str:
    whole_folder = "folder" in used
    wants_rank_file = bool(tokenizer.rank_file) and (whole_folder or "rank_file" in used)
    wants_json = bool(tokenizer.json_file) and (whole_folder or "json_file" in used)
    lines = []
    if wants_rank_file or "ranks" in used:
        lines.append(rebuilding_code(compact_form(tokenizer)).rstrip())
    if wants_json:
        form = compact_form(tokenizer, as_json=True)
        laid_out = assignment("document", form["document"])
        lines.append(rebuilding_code(form).replace(f"document = {form['document']!a}", laid_out, 1).rstrip())
    if wants_rank_file or wants_json:
        lines += [_SCRATCH, "folder = Path(scratch.name)"]
    if wants_rank_file:
        lines += [
            'rank_file = str(folder / "tiktoken.model")',
            'lines = (f"{base64.b64encode(t).decode()} {ranks[t]}\\n" for t in sorted(ranks, key=ranks.get))',
            'Path(rank_file).write_text("".join(lines))',
        ]
    if wants_json and whole_folder and tokenizer.json_file == CONVERTED_JSON:
        lines += ['(folder / "converted").mkdir()', *_write_json("json_file", CONVERTED_JSON, "document")]
    elif wants_json:
        lines += _write_json("json_file", "tokenizer.json", "document")
    config = tokenizer.folder / "tokenizer_config.json"
    if whole_folder and config.exists():
        lines += [assignment("config", read_json(config)), *_write_json("", config.name, "config")]
    return "\n".join([*lines, *_chat_lines(tokenizer, used)])


def _locating_lines(source: Tokenizer) -> list[str]:
    lines = ["source = Path(arguments.tokenizer)"]
    if hub_source(source):
        lines += [
            "if not source.exists():",
            "    from huggingface_hub import snapshot_download",
            "",
            '    name, _, revision = arguments.tokenizer.partition("@")',
            f"    files = {sorted(source.ref.hashes)!a}",
            "    source = Path(snapshot_download(name, revision=revision or None, allow_patterns=files))",
        ]
    return [*lines, "folder = source if source.is_dir() else source.parent"]


def _find(variable: str, *globs: str) -> str:
    found = " + ".join(f'sorted(folder.glob("{glob}"))' for glob in globs)
    return f"{variable} = str(source if source.is_file() else ({found})[0])"


def _rank_lines(example: Example, source: Tokenizer) -> list[str]:
    return [
        _find("rank_file", "*.tiktoken", "*.model"),
        "words = Path(rank_file).read_bytes().split()",
        "ranks = dict(zip(map(base64.b64decode, words[::2]), map(int, words[1::2])))",
        f"pattern = {source.pattern!a}",
        f"specials = {specials_of(example)!a}",
    ]


def _conversion_lines(source: Tokenizer) -> list[str]:
    document = document_of(source)
    vocab = document["model"]["vocab"]
    markers = {marker.text: marker.id for marker in source.markers if marker.text in vocab}
    document["model"] |= {"vocab": markers, "merges": []}
    return [
        "# The same tokenizer as a tokenizer.json: any two tokens that make a token are a merge.",
        assignment("document", document),
        "hidden = [*range(33), *range(127, 161), 173]",
        "alphabet = [chr(256 + hidden.index(b) if b in hidden else b) for b in range(256)]",
        'vocab = {"".join(alphabet[b] for b in t): ranks[t] for t in sorted(ranks, key=ranks.get)}',
        "halves = ((t[:i], t[i:]) for t in vocab for i in range(1, len(t)))",
        'document["model"]["merges"] = [f"{a} {b}" for a, b in halves if a in vocab and b in vocab]',
        'document["model"]["vocab"] = vocab | document["model"]["vocab"]',
    ]


def _rebuilding_lines(source: Tokenizer) -> list[str]:
    """For `vocab.txt`, or `vocab.json` with `merges.txt`."""
    document = document_of(source)
    model = document["model"]
    model["vocab"] = {marker.text: marker.id for marker in source.markers if marker.text in model["vocab"]}
    if model.pop("merges", None) is None:
        reading = [
            'words = (folder / "vocab.txt").read_text("utf-8-sig").split("\\n")',
            'document["model"]["vocab"] |= {word: number for number, word in enumerate(words) if word}',
        ]
    else:
        reading = [
            'document["model"]["vocab"] |= json.loads((folder / "vocab.json").read_bytes())',
            'merges = (folder / "merges.txt").read_text("utf-8-sig").split("\\n")',
            'document["model"]["merges"] = [m for m in merges if m.strip() and not m.startswith("#version")]',
        ]
    return ["# The same tokenizer as a tokenizer.json.", assignment("document", document), *reading]


def _renumbering_lines(source: Tokenizer) -> list[str]:
    original = next(source.folder / name for name in SENTENCEPIECE_FILES if name in source.ref.hashes)
    splice = xlm_r_splice(original.read_bytes())
    return [
        "# The model's ids: <s>, <pad>, </s> and <unk> come first, and <mask> comes last.",
        f"head = {splice.head!a}",
        f"tail = {splice.tail!a}",
        f"renumbered = head + Path(model_file).read_bytes()[{splice.skipped}:] + tail",
        'model_file = str(Path(scratch.name, "renumbered.model"))',
        "Path(model_file).write_bytes(renumbered)",
    ]


def _changes(path: str, old: Any, new: Any) -> list[str]:
    """Statements that turn one JSON value into another."""
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        lines = [f"del {path}[{key!a}]" for key in old if key not in new]
        for key in new:
            lines += _changes(f"{path}[{key!a}]", old.get(key, ...), new[key])
        return lines
    if isinstance(old, list) and isinstance(new, list) and len(old) <= len(new):
        pairs = enumerate(zip(old, new, strict=False))
        lines = [line for i, pair in pairs for line in _changes(f"{path}[{i}]", *pair)]
        return lines + [f"{path}.append({item!a})" for item in new[len(old) :]]
    return [f"{path} = {new!a}"]


def outside_code(example: Example, source: Tokenizer, used: Collection[str]) -> str:
    """Code that reads the files named by `arguments.tokenizer`, and applies the example's mutation to them."""
    lines, mutation = _locating_lines(source), example.tokenizer.mutation
    unpads = source.own_padding is not None and bool({"json_file", "folder"}.intersection(used))
    renumbers = source.model_file == RENUMBERED_MODEL and "model_file" in used
    wants_json = "json_file" in used or mutation is not None or unpads
    converts = wants_json and source.json_file == CONVERTED_JSON and not needs_conversion(source)
    if (converts and source.format == "ranks") or "ranks" in used or "rank_file" in used:
        lines += _rank_lines(example, source)
    if "model_file" in used:
        lines.append(_find("model_file", "tekken*.json" if source.format == "tekken" else "*.model"))
    if converts:
        lines += _conversion_lines(source) if source.format == "ranks" else _rebuilding_lines(source)
    elif wants_json and needs_conversion(source):
        lines.append('json_file = str(sorted(folder.rglob("tokenizer.json"))[0])')
    elif wants_json:
        lines.append('json_file = str(source if source.suffix == ".json" else folder / "tokenizer.json")')
    if (mutation or unpads) and not converts:
        lines.append("document = json.loads(Path(json_file).read_bytes())")
    if unpads:
        lines.append('document["padding"] = None  # It would change the ids of every text.')
    if mutation:
        lines.append(f"# The variant: {comment(mutation.description)}.")
        lines += _changes("document", document_of(source), document_of(example.tokenizer))
    if converts or mutation or unpads or renumbers:
        lines.append(_SCRATCH)
    if renumbers:
        lines += _renumbering_lines(source)
    if unpads and not mutation and "folder" in used:
        lines += [
            f"for name in {sorted(source.ref.hashes)!a}:",
            "    if (folder / name).is_file():",
            "        Path(scratch.name, name).write_bytes((folder / name).read_bytes())",
        ]
    if converts and not mutation and "folder" in used:  # One backend reads the original files.
        lines += [
            'json_file = f"{scratch.name}/tokenizer.json"',
            "Path(json_file).write_text(json.dumps(document))",
        ]
    elif converts or mutation or unpads:
        lines += ["folder = Path(scratch.name)", *_write_json("json_file", "tokenizer.json", "document")]
    if mutation and "folder" in used:
        config = read_json(example.tokenizer.folder / "tokenizer_config.json")
        lines += [assignment("config", config), *_write_json("", "tokenizer_config.json", "config")]
    return "\n".join([*lines, *_chat_lines(source, used)])
