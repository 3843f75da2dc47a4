"""Runs calls on one tokenizer library for test_parity.py. Written by `tokfuzz export`.

A request is a line of JSON. The reply is a line for each outcome, then an empty line.
"""

import base64
import hashlib
import importlib.util
import inspect
import json
import os
import resource
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MEMORY_LIMIT = 4 << 30
CHAT_DEFAULTS: Json = {
    "tools": None,
    "add_generation_prompt": True,
    "continue_final_message": False,
    "chat_template_kwargs": {},
}


class Files:
    def __init__(self, folder: Path, tokenizer: Json) -> None:
        self.folder, self.tokenizer = folder, tokenizer
        if not folder.is_dir():
            raise FileNotFoundError(f"there is no folder {folder}; set PARITY_TOKENIZER")
        present = [name for name in tokenizer["files"] if (folder / name).is_file()]
        for name in present:
            if hashlib.sha256((folder / name).read_bytes()).hexdigest() != tokenizer["files"][name]:
                # A folder that the user names holds one of the suite's tokenizers at most.
                error = NotImplementedError if os.environ.get("PARITY_TOKENIZER") else ValueError
                raise error(f"{folder / name} is not the file that these cases were exported from")
        if not present or (tokenizer["variant"] and len(present) < len(tokenizer["files"])):
            raise NotImplementedError(f"{folder} does not hold this tokenizer")

    def path(self, field: str) -> Path:
        if not self.tokenizer[field]:
            raise NotImplementedError(f"{self.tokenizer['name']} has no {field.replace('_', ' ')}")
        return self.folder / str(self.tokenizer[field])


class RankLibrary:
    """tiktoken or riptoken."""

    thread_safe = True

    def __init__(self, name: str, files: Files) -> None:
        lines = map(bytes.split, files.path("rank_file").read_bytes().splitlines())
        ranks = {base64.b64decode(line[0]): int(line[1]) for line in lines if line}
        markers = {text: token for text, token, _ in files.tokenizer["markers"]}
        library, pattern = importlib.import_module(name), files.tokenizer["pattern"]
        if name == "tiktoken":
            self.core = library.Encoding(
                "parity", pat_str=pattern, mergeable_ranks=ranks, special_tokens=markers
            )
        else:
            self.core = library.CoreBPE(ranks, markers, pattern)
        self.allowed = set(markers)
        self.special = {token for _, token, special in files.tokenizer["markers"] if special}
        self.encode_ordinary = self.core.encode_ordinary

    def encode(self, text: str) -> Any:
        return self.core.encode(text, allowed_special=self.allowed)

    def encode_batch(self, texts: list[str]) -> Any:
        return self.core.encode_batch(texts, allowed_special=self.allowed)

    def encode_segments(self, segments: list[Json]) -> Any:
        return each_segment(self, segments)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self.core.decode([i for i in ids if not (skip_special_tokens and i in self.special)])


def each_segment(backend: Any, segments: list[Json]) -> list[int]:
    encoders = {True: backend.encode, False: backend.encode_ordinary}
    return [token for part in segments for token in encoders[part["allow_special"]](part["text"])]


class JsonLibrary:
    """What tokenizers and fastokens have in common."""

    core: Any
    padding: Any
    thread_safe = True

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self.core.encode(text, add_special_tokens=add_special_tokens).ids

    def encode_batch(self, texts: list[str]) -> Any:
        if self.padding and self.padding["strategy"] == "BatchLongest":
            raise NotImplementedError("a batch that is padded to its longest text")
        return [encoding.ids for encoding in self.core.encode_batch(texts, add_special_tokens=False)]

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self.core.decode(ids, skip_special_tokens=skip_special_tokens)


class Tokenizers(JsonLibrary):
    def __init__(self, files: Files) -> None:
        self.library = importlib.import_module("tokenizers")
        document = json.loads(files.path("json_file").read_bytes())
        if files.tokenizer.get("ignore_blocks"):
            document |= {"truncation": None, "padding": None}
        self.padding = document.get("padding")
        self.compiles = hasattr(self.library.Tokenizer, "compile")
        self.core = self.load(document)
        self.plain = self.load(document | {"added_tokens": []})

    def load(self, document: Json) -> Any:
        source = self.library.Tokenizer.from_str(json.dumps(document))
        return source.compile() if self.compiles else source

    def encode_ordinary(self, text: str) -> Any:
        return self.plain.encode(text, add_special_tokens=False).ids

    def encode_offsets(self, text: str) -> Any:
        if not hasattr(self.library.Encoding, "offsets"):
            raise NotImplementedError
        return self.core.encode(text, add_special_tokens=False).offsets

    def encode_segments(self, segments: list[Json]) -> Any:
        return each_segment(self, segments)

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Any:
        if self.compiles:
            return map(self.core.decode_stream(skip_special_tokens=skip_special_tokens).step, ids)
        stream = method(self.library.decoders, "DecodeStream")(skip_special_tokens=skip_special_tokens)
        return (stream.step(self.core, token) for token in ids)


class Fastokens(JsonLibrary):
    def __init__(self, files: Files) -> None:
        self.library = importlib.import_module("fastokens._native")
        self.core = self.library.Tokenizer.from_file(str(files.path("json_file")))
        self.padding = json.loads(files.path("json_file").read_bytes()).get("padding")

    def encode_ordinary(self, text: str) -> Any:
        return method(self.core, "encode_ordinary")(text).ids

    def encode_segments(self, segments: list[Json]) -> Any:
        return method(self.core, "encode_segments")([(s["text"], s["allow_special"]) for s in segments]).ids

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Any:
        stream = self.library.DecodeStream(skip_special_tokens=skip_special_tokens)
        return (stream.step(self.core, token) for token in ids)


def load(name: str, files: Files) -> Any:
    if name in ("tiktoken", "riptoken"):
        return RankLibrary(name, files)
    if name in ("tokenizers", "fastokens"):
        return Tokenizers(files) if name == "tokenizers" else Fastokens(files)
    spec = importlib.util.spec_from_file_location("parity_user_backend", name)
    if spec is None or spec.loader is None:
        raise ValueError("PARITY_BACKEND must be tiktoken, tokenizers, riptoken, fastokens or a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(name).absolute().parent))
    spec.loader.exec_module(module)
    return module.load(str(files.folder))


def method(owner: Any, name: str) -> Any:
    if not getattr(owner, name, None):
        raise NotImplementedError(name)
    return getattr(owner, name)


def parameters(function: Any) -> list[str]:
    with suppress(TypeError, ValueError):
        return list(inspect.signature(function).parameters)
    return []


def takes_any_keyword(function: Any) -> bool:
    with suppress(TypeError, ValueError):
        kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
        return kinds[1:] == [inspect.Parameter.VAR_KEYWORD]
    return False


def expand(text: Any) -> str:
    return text if isinstance(text, str) else "".join(unit * count for unit, count in text)


def ids_of(values: Any) -> list[int]:
    return [value.__index__() for value in values]


def decode(function: Any, ids: list[int], skip: bool) -> Any:
    names = parameters(function)
    if "skip_special_tokens" in names or takes_any_keyword(function):
        return function(ids, skip_special_tokens=skip)
    if len(names) == 1 and skip:
        raise NotImplementedError("skip_special_tokens")
    return function(ids) if len(names) == 1 else function(ids, skip)


def perform(backend: Any, call: Json) -> Json:
    op = call["op"]
    if op == "encode_threads" and not getattr(backend, "thread_safe", False):
        raise NotImplementedError(op)
    function = method(backend, "encode" if op == "encode_threads" else op)
    if op == "chat":
        options = {name: call.get(name, default) for name, default in CHAT_DEFAULTS.items()}
        return {"ids": ids_of(function(call["messages"], **options))}
    if "ids" in call:
        result = decode(function, call["ids"], call.get("skip_special_tokens", False))
        return {"text": result if op == "decode" else "".join(filter(None, result))}
    if op == "encode_threads":
        with ThreadPoolExecutor(4) as pool:
            return {"batch": [*map(ids_of, pool.map(function, map(expand, call["texts"])))]}
    if op == "encode_batch":
        return {"batch": [*map(ids_of, function([*map(expand, call["texts"])]))]}
    if op == "encode_segments":
        return {"ids": ids_of(function([s | {"text": expand(s["text"])} for s in call["segments"]]))}
    if op == "encode_offsets":
        return {"offsets": [*map(ids_of, function(expand(call["text"])))]}
    if not call.get("add_special_tokens"):
        return {"ids": ids_of(function(expand(call["text"])))}
    if "add_special_tokens" not in parameters(function):
        raise NotImplementedError("add_special_tokens")
    return {"ids": ids_of(function(expand(call["text"]), add_special_tokens=True))}


def failure(error: BaseException) -> Json:
    if isinstance(error, NotImplementedError):
        return {"unsupported": str(error)}
    # A Rust panic is not an Exception.
    ordinary = isinstance(error, Exception) and not (isinstance(error, MemoryError) and not str(error))
    return {"error" if ordinary else "crash": f"{type(error).__name__}: {error}"}


def run_case(backend: Any, calls: list[Json], replies: Any) -> None:
    for call in calls:
        # A pinned hang gets the time that tokfuzz gave it; any other call, enough for a slow machine.
        size = len(expand(call.get("text", "")).encode(errors="replace"))
        signal.setitimer(signal.ITIMER_REAL, (2 + size * 4e-6) * (1 if call["hangs"] else 15))
        try:
            line = json.dumps(perform(backend, call))
        except BaseException as error:
            line = json.dumps(failure(error))
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(line, file=replies, flush=True)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        backend = load(sys.argv[1], Files(Path(sys.argv[2]), json.loads(sys.stdin.readline())))
    except Exception as error:
        print(json.dumps(failure(error)), end="\n\n", file=replies, flush=True)
        return
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    # A fork gives each case an instance that has never been called, but leaves a library's threads behind.
    forks = len(list(Path("/proc/self/task").glob("*"))) == 1
    print(json.dumps({"forks": forks}), end="\n\n", file=replies, flush=True)
    for line in sys.stdin:
        if not forks:
            run_case(backend, json.loads(line), replies)
        elif (child := os.fork()) == 0:
            run_case(backend, json.loads(line), replies)
            os._exit(0)
        elif status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            kind = "timeout" if status == -signal.SIGALRM else "crash"
            print(json.dumps({kind: f"exit status {status}"}), file=replies)
        print(file=replies, flush=True)


if __name__ == "__main__":
    main()
