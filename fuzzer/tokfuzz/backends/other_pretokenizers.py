"""Finds out whether a GGUF names the wrong pre-tokenizer, by running llama.cpp with each other one.

`tokenizer.ggml.pre` holds no pattern. It names one of llama.cpp's own, and a wrong name loads without a warning.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.client import Host
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Outcome
from tokfuzz.model.results import pack, unpack
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import gguf
from tokfuzz.tokenizer.formats.gguf_metadata import STRING, Field, header_bytes, read_fields
from tokfuzz.tokenizer.shrink.gguf_subset import subset_for

_NAMES = (
    "llama-bpe qwen2 gpt-2 gpt-4o tekken deepseek-v3 kimi-k2 qwen35 smollm glm4 deepseek-llm deepseek-coder "
    "starcoder command-r falcon mpt olmo dbrx stablelm2 smaug-bpe chatglm-bpe refact jais jais-2 bloom poro-chat "
    "viking codeshell gpt3-finnish exaone exaone-moe chameleon minerva-7b superbpe trillion granite-docling "
    "bailingmoe seed-coder hunyuan hunyuan-dense joyai-llm grok-2 afmoe minimax-m2 solar-open youtu tiny_aya default"
)
PRES = tuple(_NAMES.split())
"""One name for each of llama.cpp's ways to split byte-level BPE, the commonest first. A release that lacks one
refuses it."""

_SAMPLES = (
    "In 2019, 1234567 people paid $45.99 each: 7, 42, 365 and 10000.",
    "I'm sure they'll say it's fine, but WE'VE seen that SHE'S not. 'Twas DON'T.",
    "def getUserName(self):\n\treturn self._names[0].toUpperCase()  # HTTPServer\n",
    "One.\n\nTwo!\r\n\r\n    three;\n/* four */\n//five\n \n  six   \n\n\nseven  ",
    "   1. first\n  22. second\n333 third 4 fourth  5",
    "https://example.org/a-b_c?x=1&y=2 (see [3], {4}) -- e.g. foo.bar's ...",
    "Voilà l'été: Größe, niño, Ελλάδα, Москва 1980.",
    "今天是2024年5月1日，天气很好。Hello世界、こんにちは。カタカナ 한국어입니다.",
    "हिन्दी भाषा, தமிழ், ภาษาไทย, العَرَبِيَّة ١٢٣٤",
    "Great 👍🏽!! 😀😀 ½ × 3² → ∞ “quoted” — done…",
)
"""Ordinary text of the kinds on which split patterns differ. It ranks the names that suit a case; no search uses it."""
_MAX_TEXT = 4096
_ADAPTER = "libraries.libllama"


@dataclass(frozen=True)
class PreTrial:
    own: str | None
    """The file's `pre`, if it has one."""
    agreeing: tuple[str, ...] = ()
    """The names under which the case agrees and no sample stops agreeing. Only the best are kept."""
    own_samples: int = 0
    best_samples: int = 0
    """On how many samples llama.cpp agrees with the file's name, and with those in `agreeing`."""
    samples: int = 0
    was_run: bool = False


def try_other_pres(
    backend: Backend,
    tokenizer: Tokenizer,
    call: Call,
    ids: Outcome,
    wanted: Outcome,
    ask: Callable[[Sequence[Call]], list[Outcome]],
) -> PreTrial | None:
    """`backend` gives `ids` for the call, and the other side gives `wanted`. `ask` runs calls on that other side.

    None if the backend is not llama.cpp on a vocabulary that has a pre-tokenizer.
    """
    if not backend.adapter.startswith(_ADAPTER):
        return None
    fields = read_fields(tokenizer.folder / gguf.GGUF_FILE)
    if not gguf.is_byte_level({key: field.value for key, field in fields.items()}):
        return None
    own = fields[gguf.PRE].value if gguf.PRE in fields else None
    if len(call.text) > _MAX_TEXT:
        return PreTrial(own)
    samples = [Call("encode", text) for text in _SAMPLES]
    right = ask(samples)
    subset = subset_for(fields, [call.text, *_SAMPLES])
    with (
        tempfile.TemporaryDirectory(prefix="tokfuzz-pre-") as folder,
        Host(replace(backend, adapter=f"{_ADAPTER}.any_file"), tokenizer) as host,
    ):

        def run(pre: str | None, calls: Sequence[Call]) -> list[Outcome]:
            path = Path(folder, f"{PRES.index(pre) if pre else 'own'}.gguf")
            path.write_bytes(header_bytes(subset.fields | ({gguf.PRE: Field(STRING, pre)} if pre else {})))
            options = ({"file": str(path), "parse_special": not c.operation.markers_as_text} for c in calls)
            outcomes = host.run(
                [Call("encode", c.text, {**c.options, **o}) for c, o in zip(calls, options, strict=True)]
            )
            return [
                pack(subset.original_ids[i] for i in unpack(o)) if isinstance(o, bytes) else o
                for o in outcomes
            ]

        def agreed_samples(pre: str | None) -> set[int]:
            return {
                i for i, pair in enumerate(zip(run(pre, samples), right, strict=True)) if pair[0] == pair[1]
            }

        if run(None, [call]) != [ids]:  # The subset must show the divergence, or it can prove nothing.
            return PreTrial(own)
        before = agreed_samples(None)
        after = {pre: agreed_samples(pre) for pre in PRES if run(pre, [call]) == [wanted]}
    scores = {pre: len(agreed) for pre, agreed in after.items() if agreed >= before}
    best = max(scores.values(), default=0)
    return PreTrial(own, tuple(p for p in scores if scores[p] == best), len(before), best, len(samples), True)
