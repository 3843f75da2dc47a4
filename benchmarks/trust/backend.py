"""A faithful backend into which planted bugs are composed, and the ./file.py that loads it."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from .catalogue import BUGS
from .hits import HitCounter
from .planting import Bug, Step
from .prompts import Conversation, is_supported, render
from .vocabularies import Vocabulary, read_vocabulary

SURROGATE = re.compile("[\ud800-\udfff]")

BACKEND_FILE = '''\
"""A backend with planted bugs, written by the benchmark of trust."""

import sys

sys.path.append({package_parent!r})
from trust.backend import load_planted


def load(path):
    return load_planted(path, {bugs!r}, {operations!r}, {hits_file!r})
'''


def refuse_surrogates(*texts: str) -> None:
    if any(SURROGATE.search(text) for text in texts):
        raise NotImplementedError("libraries differ on lone surrogates by policy")


class Backend:
    """With no bug it gives the reference's outcomes. Of two bugs in one step, the later wraps the earlier."""

    def __init__(self, vocabulary: Vocabulary, bugs: Iterable[Bug] = ()) -> None:
        self._vocabulary = vocabulary
        steps = self._steps = {
            "pattern": lambda pattern: pattern,
            "markers": vocabulary.split_at_markers,
            "plain": lambda text: self._encoder(text),
            "encode": self._encode,
            "encode_ordinary": lambda text: steps["plain"](text),
            "either_encode": lambda text, allow: steps["encode" if allow else "encode_ordinary"](text),
            "encode_segments": self._encode_segments,
            "decode": self._decode,
            "chat": lambda chat: steps["prompt"](render(vocabulary.config["chat_template"], chat)),
            "prompt": self._encode,
        }
        for bug in bugs:
            steps[bug.step] = partial(bug.mistake, Step(steps[bug.step], vocabulary))
        self._encoder = vocabulary.encoder(steps["pattern"](vocabulary.pattern))

    def encode(self, text):
        refuse_surrogates(text)
        return self._steps["either_encode"](text, True)

    def encode_ordinary(self, text):
        refuse_surrogates(text)
        return self._steps["either_encode"](text, False)

    def encode_segments(self, segments):
        refuse_surrogates(*(segment["text"] for segment in segments))
        return self._steps["encode_segments"]([(each["text"], each["allow_special"]) for each in segments])

    def decode(self, ids, skip_special_tokens=False):
        if not all(0 <= token < self._vocabulary.size for token in ids):
            raise NotImplementedError("libraries differ on unknown ids by policy")
        return self._steps["decode"](list(ids), skip_special_tokens)

    def chat(
        self,
        messages,
        tools=None,
        add_generation_prompt=True,
        continue_final_message=False,
        chat_template_kwargs=None,
    ):
        conversation = Conversation(
            messages, tools, add_generation_prompt, continue_final_message, chat_template_kwargs or {}
        )
        if not is_supported(conversation):
            raise NotImplementedError("the template refuses this conversation")
        refuse_surrogates(*(message["role"] + message["content"] for message in messages))
        return self._steps["chat"](conversation)

    def _encode(self, text: str) -> list[int]:
        ids = []
        for part in self._steps["markers"](text):
            if isinstance(part, int):
                ids.append(part)
            elif part:
                ids += self._steps["plain"](part)
        return ids

    def _encode_segments(self, segments: list[tuple[str, bool]]) -> list[int]:
        ids = []
        for text, allow_special in segments:
            if text:
                ids += self._encode(text) if allow_special else self._steps["plain"](text)
        return ids

    def _decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        if skip_special_tokens:
            ids = [token for token in ids if token not in self._vocabulary.special_ids]
        return self._vocabulary.decode(ids)


def load_planted(
    folder: str, bug_names: Sequence[str], operations: Sequence[str], hits_file: str | None = None
) -> SimpleNamespace:
    """With `hits_file`, the calls whose outcome the last bug changes are counted there."""
    vocabulary, bugs = read_vocabulary(Path(folder)), [BUGS[name] for name in bug_names]
    backend = Backend(vocabulary, bugs)
    methods = {operation: getattr(backend, operation) for operation in operations}
    if hits_file:
        counter, twin = HitCounter(Path(hits_file)), Backend(vocabulary, bugs[:-1])
        methods = {name: counter.watch(method, getattr(twin, name)) for name, method in methods.items()}
    return SimpleNamespace(**methods)


def write_backend_file(
    path: Path, bugs: Sequence[Bug], operations: Sequence[str], hits_file: Path | None = None
) -> None:
    source = BACKEND_FILE.format(
        package_parent=str(Path(__file__).resolve().parents[1]),
        bugs=[bug.name for bug in bugs],
        operations=list(operations),
        hits_file=str(hits_file) if hits_file else None,
    )
    path.write_text(source, encoding="utf-8")
