"""Real bugs of published releases, and the scoring that says whether a divergence is one of them.

The witnesses serve only `--verify`, which checks that each fails on its bad release and passes on the fixed one.
"""

import argparse
import re
import shutil
import signal
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import gguf_files
import real_vocabularies

from tokfuzz.cache import cached
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case, case_size, make_call, texts_of
from tokfuzz.model.finding import Check
from tokfuzz.model.outcome import Outcome
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.files import Marker
from tokfuzz.tokenizer.formats.byte_level import unspell
from tokfuzz.tokenizer.formats.document import Document, added_token, document_of, write_json
from tokfuzz.tokenizer.load import load_tokenizer

TIKTOKEN, TOKENIZERS, TRANSFORMERS = "tiktoken==0.14.0", "tokenizers==0.23.3", "transformers==5.27.1"
MAX_LENGTH = 512
"""The maximum length that the tokenizer's `truncation` block sets."""


@dataclass(frozen=True)
class Setup:
    """What one trial runs. Bugs with the same set-up share their trials."""

    backend: str
    tokenizer: str
    reference: str = TOKENIZERS
    strict: bool = False


@dataclass(frozen=True)
class Seen:
    """A divergence, from a campaign or a baseline."""

    case: Case
    check: Check
    kind: str
    expected: Outcome | None
    actual: Outcome

    @property
    def call(self) -> Call:
        return self.case[-1]

    @property
    def text(self) -> str:
        return "".join(texts_of(self.call))

    @property
    def ids(self) -> tuple[list[int], list[int]]:
        """Expected and actual; empty unless both are ids."""
        if isinstance(self.expected, bytes) and isinstance(self.actual, bytes):
            return unpack(self.expected), unpack(self.actual)
        return [], []


@dataclass(frozen=True)
class Bug:
    name: str
    setup: Setup
    fixed: str | None
    """A release without the bug."""
    witness: Case
    shape: Callable[[Seen], bool]
    check: Check = "reference"
    """The check that the witness breaks."""
    policy: bool = False
    """tokfuzz counts it as a difference of policy, and reports it only when strict."""
    extra: bool = False
    """Run only when named, and left out of the totals."""


def _reordered(seen: Seen) -> bool:
    expected, actual = seen.ids
    return case_size(seen.case[-1:]) >= 500 and expected != actual and sorted(expected) == sorted(actual)


def _stale(seen: Seen) -> bool:
    long_texts = [text for call in seen.case for text in texts_of(call) if len(text) >= 1000]
    return seen.kind == "ids" and len(long_texts) >= 2


def _cut(seen: Seen) -> bool:
    expected, actual = seen.ids
    return len(expected) > MAX_LENGTH and actual == expected[:MAX_LENGTH]


def _kept_marker(seen: Seen) -> bool:
    if not isinstance(seen.expected, str) or not isinstance(seen.actual, str):
        return False
    return bool(seen.call.option("skip_special_tokens")) and len(seen.actual) > len(seen.expected)


def _upper_contraction(seen: Seen) -> bool:
    found = re.findall(r"(?i)'(?:[stmd]|re|ve|ll)", seen.text)
    return seen.kind == "ids" and any(word != word.casefold() for word in found)


def _adjacent_marks(seen: Seen) -> bool:
    # A mark may be newer than Python's tables, and so unassigned in them.
    categories = "".join(map(unicodedata.category, unicodedata.normalize("NFD", seen.text)))
    return seen.kind == "ids" and bool(re.search(r"(M[nce]|Cn){2}", categories))


def _unknown_id(seen: Seen) -> bool:
    return seen.kind == "error" and seen.call.op.startswith("decode") and max([0, *seen.call.payload]) > 50256


def _lost_spaces(seen: Seen) -> bool:
    expected, actual = seen.expected, seen.actual
    if not isinstance(expected, str) or not isinstance(actual, str):
        return False
    return len(actual) < len(expected) and expected.replace(" ", "") == actual.replace(" ", "")


def _ids_with(pattern: str) -> Callable[[Seen], bool]:
    return lambda seen: seen.kind == "ids" and bool(re.search(pattern, seen.text))


def _long(kinds: Sequence[str], characters: int) -> Callable[[Seen], bool]:
    return lambda seen: seen.kind in kinds and len(seen.text) >= characters


def _encode(*texts: str) -> Case:
    return tuple(Call("encode", text) for text in texts)


def _mark_in_no_word(seen: Seen) -> bool:
    """The fault is that a mark is not taken for part of a word. That shows on either side of the mark."""
    return seen.kind == "ids" and any(unicodedata.category(char)[0] == "M" for char in seen.text)


def _added_as_bytes(seen: Seen) -> bool:
    """The characters of a marker that the byte-level alphabet also has come back as the bytes that they spell."""
    if seen.kind != "roundtrip" or seen.text.isascii():
        return False
    return seen.actual == unspell(seen.text).decode(errors="replace")


_GGUF = "o200k-as-gpt-4o.gguf"
"""Stands for the file of that name, which `scoring` writes."""
_LLAMA_CPP = Setup(f"{_GGUF},release=9222", "o200k", TIKTOKEN)
_SMG = Setup("smg:1.9.0", "kimi", "kimi")
_LONG_PIECE = Bug(
    "long-piece", Setup("riptoken==0.2.4", "kimi", TIKTOKEN), None, _encode(" " * 500), _reordered
)
_SPLIT_CACHE = Bug(
    "split-cache", Setup("fastokens==0.3.2", "llama3-json"), "fastokens==0.3.3",
    _encode("a" * 4094 + "  x", "a" * 4094 + "  "), _stale,
)  # fmt: skip
_UNKNOWN_ID = Bug(
    "unknown-id", Setup("fastokens==0.1.2", "gpt2-typed", strict=True), "fastokens==0.2.0",
    (Call("decode", [50257]),), _unknown_id, policy=True,
)  # fmt: skip
BUGS = (
    _LONG_PIECE,
    _SPLIT_CACHE,
    Bug("missing-byte", Setup("fastokens==0.3.5", "gpt2-missing-byte"), None,
        _encode("\r"), lambda seen: seen.kind == "error" and "\r" in seen.text),
    Bug("truncation", Setup(TOKENIZERS, "gpt2-truncating", TRANSFORMERS), None,
        _encode(" a" * (MAX_LENGTH + 1)), _cut),
    Bug("skip-special", _SMG, "smg:1.13.0",
        (make_call("decode", [64, 163585, 163587, 65], skip_special_tokens=True),), _kept_marker),
    Bug("no-chunker", _SMG, "smg:1.13.0", _encode(" " * 25001), _long(["ids"], 25001)),
    Bug("contraction-case", Setup("fastokens==0.3.2", "gpt2-typed"), "fastokens==0.3.3",
        _encode("'Sh"), _upper_contraction),
    Bug("mark-order", Setup("fastokens==0.3.3", "qwen-json"), "fastokens==0.3.4",
        _encode("\u0301\u07fd"), _adjacent_marks),
    Bug("chunk-edge", Setup("fastokens==0.3.1", "llama4-json"), "fastokens==0.3.2",
        _encode("a " * 16385 + "a.\n/a" + "a" * 32761),
        lambda seen: seen.kind == "ids" and len(seen.case) == 1 and case_size(seen.case) >= 1 << 14),
    Bug("lstrip", Setup("fastokens==0.3.0", "gpt2-lstrip"), "fastokens==0.3.1",
        _encode(" <|endoftext|>"), _ids_with(r"\s<\|endoftext\|>")),
    _UNKNOWN_ID,
    Bug("regex-stack", Setup(TIKTOKEN, "llama3", TIKTOKEN), None,
        (Call("encode_ordinary", " " * 999_999),), _long(["crash", "error"], 100_000), "survives"),
    Bug("quadratic", Setup("tiktoken==0.12.0", "llama3", TIKTOKEN), "tiktoken==0.13.0",
        _encode("a" * 80_000), _long(["slow", "timeout"], 2000), "growth"),
    Bug("stream-panic", Setup("tokenizers==0.21.0", "gpt2"), "tokenizers==0.21.1",
        (Call("decode_stream", [64] * 10),),
        lambda seen: seen.kind == "crash" and seen.call.op == "decode_stream"),
    Bug("dropped-digits", Setup(TRANSFORMERS, "smollm2"), "transformers==5.0.0",
        _encode("  1"), lambda seen: seen.kind == "ids" and any(map(str.isnumeric, seen.text))),
    Bug("cleanup", Setup("transformers==4.44.2", "gpt2"), "transformers==4.45.2",
        (Call("decode", [764]),), _lost_spaces),
    Bug("wide-space", Setup("tokie==0.0.5", "gpt2"), "tokie==0.0.6",
        _encode("\u3000"), _ids_with(r"[^\S\x00-\x7f]")),
    Bug("abort", Setup("kitoken==0.11.1", "t5"), None,
        _encode("\U0002fa2f"), lambda seen: seen.kind == "crash" and not seen.text.isascii()),
    Bug("added-bytes", Setup(TOKENIZERS, "gpt2-added"), "tokenizers==1.0.0",
        _encode("đa"), _added_as_bytes, "roundtrip"),
    Bug("added-bytes-at-run-time", Setup(TOKENIZERS, "gpt2"), "tokenizers==1.0.0",
        (make_call("decode_added", "đa", added_tokens=[{"content": "đa"}]),), _added_as_bytes, "roundtrip",
        extra=True),
    Bug("split-marks", _LLAMA_CPP, None, _encode("\u0938\u0941"), _mark_in_no_word),
    Bug("regex-crash", _LLAMA_CPP, None, _encode("a" * 30_000),
        lambda seen: len(seen.text) >= 1000 and "SIGSEGV" in str(seen.actual)),
    Bug("stream-prefix", Setup(TOKENIZERS, "mistral-7b-json"), None, (Call("decode_stream", [68, 131, 28708]),),
        lambda seen: seen.call.operation.streams and "Invalid prefix" in str(seen.actual)),
    Bug("overflow-lost", Setup("tokenizers==0.23.1", "bert"), TOKENIZERS,
        (make_call("encode_inputs", [" ".join(["word"] * 10)], max_length=4, stride=1, overflow=True),),
        lambda seen: bool(seen.call.option("overflow")) and len(seen.ids[1]) < len(seen.ids[0])),
    replace(_LONG_PIECE, name="vllm-long-piece", setup=Setup("vllm:0.35.0", "kimi", "kimi"),
            witness=_encode(" " * 1000)),
    replace(_LONG_PIECE, name="long-piece-crate", setup=Setup("crate:riptoken@0.3.0", "kimi", TIKTOKEN),
            extra=True),
    replace(_SPLIT_CACHE, name="split-cache-crate", setup=Setup("crate:fastokens@0.2.1", "llama3-json"),
            fixed="crate:fastokens@0.3.6", extra=True),
)  # fmt: skip


def _typed(document: Document) -> None:
    document["model"]["type"] = "BPE"


def _lstrip(document: Document) -> None:
    _typed(document)
    document["added_tokens"][0]["lstrip"] = True


def _missing_byte(document: Document) -> None:
    carriage_return = chr(0x100 + 0x0D)
    vocab = document["model"]["vocab"]
    document["model"]["vocab"] = {"<renamed>" if t == carriage_return else t: i for t, i in vocab.items()}


def _truncating(document: Document) -> None:
    block = {"direction": "Right", "max_length": MAX_LENGTH, "strategy": "LongestFirst", "stride": 0}
    document["truncation"] = block


def _added(document: Document) -> None:
    document["added_tokens"].append(added_token(Marker("đa", len(document["model"]["vocab"]), False)))


_EDITS = {
    "gpt2-added": _added,
    "gpt2-typed": _typed,
    "gpt2-lstrip": _lstrip,
    "gpt2-missing-byte": _missing_byte,
    "gpt2-truncating": _truncating,
}


def source_of(name: str) -> str:
    """What to give tokfuzz as TOKENIZER."""
    if name not in _EDITS:
        return real_vocabularies.source_of(name)
    gpt2 = load_tokenizer(real_vocabularies.source_of("gpt2"))

    def derive(folder: Path) -> None:
        (folder / name).mkdir()
        for config in gpt2.folder.glob("*config.json"):
            shutil.copyfile(config, folder / name / config.name)
        document = document_of(gpt2)
        _EDITS[name](document)
        write_json(folder / name / "tokenizer.json", document)

    return str(cached("known-bugs", f"{name}-{gpt2.folder.name}", derive) / name)


def select(names: Sequence[str]) -> dict[Setup, list[Bug]]:
    """The named bugs, or all but the extras, by set-up."""
    groups: dict[Setup, list[Bug]] = {}
    for bug in BUGS:
        if bug.name in names or not (names or bug.extra):
            groups.setdefault(bug.setup, []).append(bug)
    return groups


def add_bug_option(parser: argparse.ArgumentParser) -> None:
    names = [bug.name for bug in BUGS]
    parser.add_argument(
        "--bug", nargs="+", action="extend", default=[], choices=names, metavar="NAME", help=", ".join(names)
    )


@dataclass
class Scorer:
    """The bad and the fixed releases of one set-up, running."""

    bugs: Sequence[Bug]
    source: str
    backend: str
    """The spec of the bad release; a server's holds its address."""
    fixed: dict[str, str]
    """The spec of the release without the bug, by the name of the bug."""
    bench: Bench

    def verdict(self, spec: str, case: Case, check: Check) -> Verdict:
        judge = Judge(self.bench, spec, check)
        return judge.verdict(case, cold=judge.host.forks or len(case) > 1)

    def is_bug(self, bug: Bug, seen: Seen) -> bool:
        if not bug.shape(seen):
            return False
        if bug.fixed and self.verdict(self.fixed[bug.name], seen.case, seen.check).result != "agreed":
            return False
        return self.verdict(self.backend, seen.case, seen.check).diverged

    def bug_of(self, seen: Seen) -> str | None:
        return next((bug.name for bug in self.bugs if self.is_bug(bug, seen)), None)


@contextmanager
def scoring(bugs: Sequence[Bug], source_of: Callable[[str], str] = source_of) -> Iterator[Scorer]:
    """Start what the bugs of one set-up need."""
    setup = bugs[0].setup
    source = source_of(setup.tokenizer)
    fixed = {bug.name: bug.fixed for bug in bugs if bug.fixed}
    strict = any(bug.policy for bug in bugs)
    backend = setup.backend
    if backend.startswith(_GGUF):
        backend = backend.replace(_GGUF, str(gguf_files.cached_gguf("o200k", "gpt-4o")))
    lineup = make_lineup(load_tokenizer(source), [backend, *fixed.values()], setup.reference, strict=strict)
    with Bench(lineup) as bench:
        if bench.problems:
            raise TokfuzzError("; ".join(f"{spec}: {why}" for spec, why in bench.problems.items()))
        yield Scorer(bugs, source, backend, fixed, bench)


def problem_with(bug: Bug, scorer: Scorer) -> str | None:
    check = bug.check
    bad = scorer.verdict(scorer.backend, bug.witness, check)
    if check == "growth" and not bad.diverged:
        # On a slower machine the witness cannot be timed, since the call times out.
        check = "reference"
        bad = scorer.verdict(scorer.backend, bug.witness, check)
    if not bad.diverged:
        return f"on {bug.setup.backend}, the witness gives: {bad.result} {bad.kind}"
    seen = Seen(bug.witness, check, bad.kind, bad.expected, bad.actual)
    if not bug.shape(seen):
        return f"the witness ({bad.kind}) lacks the bug's shape"
    return None if scorer.is_bug(bug, seen) else f"the witness does not pass on {bug.fixed}"


def verify(names: Sequence[str]) -> bool:
    sound = True
    for bugs in select(names).values():
        try:
            with scoring(bugs) as scorer:
                problems = [problem_with(bug, scorer) for bug in bugs]
        except TokfuzzError as error:
            problems = [str(error)] * len(bugs)
        for bug, problem in zip(bugs, problems, strict=True):
            print(f"{bug.name:18} {problem or 'ok'}", flush=True)
        sound &= not any(problems)
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verify", action="store_true", help="run the witnesses instead of listing the bugs")
    add_bug_option(parser)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a server is stopped too.
    if arguments.verify:
        sys.exit(0 if verify(arguments.bug) else 1)
    for setup, bugs in select(arguments.bug).items():
        for bug in bugs:
            print(f"{bug.name:18} {setup.backend:22} {setup.tokenizer:18} good: {bug.fixed or 'none'}")


if __name__ == "__main__":
    main()
