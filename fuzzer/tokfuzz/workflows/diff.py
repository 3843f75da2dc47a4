"""Tells what differs between two tokenizers, with a call that shows each difference where there is one."""

from contextlib import closing, suppress

from tokfuzz.cache import Progress, silent
from tokfuzz.compare.references import References
from tokfuzz.errors import TokfuzzError
from tokfuzz.output.diff_view import Diffed, Shown
from tokfuzz.tokenizer.diff.compare import compare
from tokfuzz.tokenizer.diff.difference import Difference
from tokfuzz.tokenizer.diff.other_files import compare_other_files
from tokfuzz.tokenizer.diff.reading import profile_of
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.patterns import pattern_in_modules
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.sources import FORMATS
from tokfuzz.workflows.diff_examples import ExampleSearch, is_runnable

_UNEXPLAINED = Difference("behaviour", "the references disagree, and nothing found in the files explains it")


def load_pair(
    a: str, b: str, pattern: str | None = None, progress: Progress = silent
) -> tuple[Tokenizer, Tokenizer]:
    """`pattern` goes to each side whose files hold none."""

    def load(source: str) -> Tokenizer:
        if pattern is not None:
            with suppress(TokfuzzError):  # Loading with the pattern raises any error that is left.
                if _holds_a_pattern(files := load_tokenizer(source, progress=progress)):
                    return files
        return load_tokenizer(source, pattern=pattern, progress=progress)

    pair = load(a), load(b)
    if pattern is not None and not any(side.ref.pattern for side in pair):
        raise TokfuzzError("--pattern is for rank files; the files of both sides say how text is split")
    return pair


def _holds_a_pattern(files: Tokenizer) -> bool:
    names = files.ref.hashes.keys()
    in_code = pattern_in_modules(files.folder / name for name in names if name.endswith(".py"))
    return bool(in_code) or not next(form for form in FORMATS if names & form.names).takes_pattern


def diff_tokenizers(files_a: Tokenizer, files_b: Tokenizer, progress: Progress = silent) -> Diffed:
    """Raises TokfuzzError if the files show no difference and a reference cannot confirm that."""
    with (
        closing(References(files_a, progress=progress)) as side_a,
        closing(References(files_b, progress=progress)) as side_b,
    ):
        for side in (side_a, side_b):
            side.start("encode")  # They load while the files are being compared.
        a, b = profile_of(files_a), profile_of(files_b)
        found = compare(a, b)
        compare_other_files(files_a, files_b, found)
        search, agreed = ExampleSearch(a, b, (side_a, side_b)), 0
        shown = search.show_all(found.differences)
        is_random = bool(a.model.get("dropout"))
        if is_random:
            found.not_compared.append("How the two behave, since dropout makes the ids of a text random")
        elif not any(map(is_runnable, found.differences)):
            example, agreed = search.cross_check()
            shown += [Shown(_UNEXPLAINED, example)] if example else []
        problems = [
            f"{spec} cannot run {name}: {problem}"
            for name, side in (("A", side_a), ("B", side_b))
            for spec, problem in side.problems.items()
        ]
        can_encode = side_a.start("encode") and side_b.start("encode")
    if not can_encode and not shown:
        raise TokfuzzError(f"the files show no difference, but {'; '.join(problems)}")
    if not (shown or agreed or is_random):
        raise TokfuzzError("the files show no difference, but their references answered no call alike")
    notes = (*found.not_compared, *(f"How the two behave, since {problem}" for problem in problems))
    return Diffed(files_a, files_b, tuple(shown), notes, tuple(found.ignored), 0 if shown else agreed)
