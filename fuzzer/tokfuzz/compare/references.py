"""Runs calls on one tokenizer's own references, or on a copy of it with one edit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import NOT_COMPARED, Failure, Outcome
from tokfuzz.model.verdict import DEADLY
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.writing import write_profile
from tokfuzz.tokenizer.files import Tokenizer

_MAX_DEATHS = 2
_PLAIN_LIBRARY = Backend("", "", "")
"""The kind of candidate whose references are wanted: one that is no whole pipeline."""
_NO_ANSWER = Failure("unavailable", "no reference answered")
_ADD_SPECIAL_TOKENS = "add_special_tokens"


class References:
    """Each host starts when it is first needed, and each call is run only once.

    `set_up` turns the library that is the reference into the backend that runs.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        set_up: Callable[[Backend], Backend] = registry.as_reference,
        progress: Progress = silent,
    ) -> None:
        self.tokenizer, self._set_up, self._progress = tokenizer, set_up, progress
        self.problems: dict[str, str] = {}
        """Why a reference could not load the tokenizer, or gave up, by its spec."""
        self._hosts: dict[str, Host] = {}
        self._specs: dict[str, str | None] = {}
        self._answers: dict[str, Outcome] = {}

    def start(self, op: str) -> Host | None:
        """The host for the operation, which may still be loading."""
        if op not in self._specs:
            self._specs[op] = registry.default_reference(self.tokenizer, _PLAIN_LIBRARY, op)
        spec = self._specs[op]
        if spec is None or spec in self.problems:
            return None
        if spec not in self._hosts:
            try:
                backend = registry.resolve_backend(spec, progress=self._progress)
                self._hosts[spec] = Host(self._set_up(backend), self.tokenizer)
            except TokfuzzError as error:
                self.problems[spec] = str(error)
        return self._hosts.get(spec)

    def name(self, op: str) -> str:
        """The library and version that has answered this operation."""
        spec = self._specs[op] or ""
        return f"{spec} {self._hosts[spec].version}".strip()

    def run(self, calls: Sequence[Call]) -> list[Outcome]:
        keys = list(map(repr, calls))
        new = {key: call for key, call in zip(keys, calls, strict=True) if key not in self._answers}
        for op in dict.fromkeys(call.op for call in new.values()):
            batch = {key: call for key, call in new.items() if call.op == op}
            self._answers |= zip(batch, self._run(op, list(batch.values())), strict=False)
        return [self._answers.get(key, _NO_ANSWER) for key in keys]

    def _run(self, op: str, calls: list[Call]) -> list[Outcome]:
        """The list of outcomes ends early if the reference keeps dying."""
        if (host := self.start(op)) is None:
            return []
        try:
            if _ADD_SPECIAL_TOKENS not in host.ready().operations:
                # Such a library's format has no post-processor, so there is nothing to add.
                calls = [
                    call._replace(options={k: v for k, v in call.options.items() if k != _ADD_SPECIAL_TOKENS})
                    for call in calls
                ]
            return host.run(calls, max_deaths=_MAX_DEATHS)
        except TokfuzzError as error:
            self.problems[str(self._specs[op])] = str(error)
            return []

    def close(self) -> None:
        for host in self._hosts.values():
            host.close()


@contextmanager
def running_copy(
    profile: Profile, unedited: Profile, set_up: Callable[[Backend], Backend] = registry.as_reference
) -> Iterator[References]:
    """The references of `profile`, which is an edit of `unedited`, written out as a tokenizer.json."""
    with TemporaryDirectory(prefix="tokfuzz-diff-") as folder:
        tokenizer = write_profile(profile, unedited, Path(folder, "tokenizer"))
        with closing(References(tokenizer, set_up)) as references:
            yield references


def is_answer(outcome: Outcome) -> bool:
    """Whether the outcome says something about the files: a result, or an ordinary error."""
    return not isinstance(outcome, Failure) or outcome.kind not in (*NOT_COMPARED, *DEADLY)


def differ(one: Outcome, other: Outcome) -> bool:
    """Whether both are answers, and different ones. Two errors count as the same."""
    both_fail = isinstance(one, Failure) and isinstance(other, Failure)
    return one != other and is_answer(one) and is_answer(other) and not both_fail
