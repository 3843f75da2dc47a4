"""The built-in tokenizer: a small rank file that this code generates, the same on every machine."""

from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

from tokfuzz.cache import cached
from tokfuzz.tokenizer.formats.document import write_json
from tokfuzz.tokenizer.formats.families import LLAMA3_PATTERN
from tokfuzz.tokenizer.formats.ranks import write_ranks

# Raise this whenever the generated files change. Findings stored for the old files then lose their tokenizer.
_EDITION = 1

_ENGLISH = """the of and to in is that it for on with as was be by at this not are from or have an they which
you one all we can her has there been if more when will would who so no out up said what about than into them
only other new some could time these two may then do first any my now such like our over even most made after
also many before must through back years where much your way well down should because each just those people
how too little good very make world still own see work long here get both between life never day same another
know while last might great old year come since against right hello token text model user system assistant
error warning info debug value name type string number list return import class def self print function const
let true false null none else try except file line data test http com json message content tool call think"""
_OTHER_SCRIPTS = """café naïve über größe año garçon être déjà São İstanbul привет мир что это не на και το
είναι שלום עולם مرحبا في من नमस्ते है में สวัสดี 你好 世界 中国 我们 的 是 了 在 人 大 一个 日本語
こんにちは です ます トークン 안녕 하세요 한국어 Việt không"""
_SYMBOLS = """() (); [] {} == != <= >= -> => :: := += // /* */ ** ... ." ," ": ", "} {" =" ", </ /> <| |> ://
``` #! $( ), ). — – … “ ” ‘ ’ « » € £ © ° ± × → ， 。 、 ！ ？
😀 😂 👍 🙂 🎉 ❤️ 🇺🇸 \u200d \u0301 \ufeff \ufffd"""
_CONTRACTIONS = "'s 't 're 've 'm 'll 'd 'S 'T"
_LONGEST_RUNS = {" ": 128, "\n": 32, "\t": 16, "\r\n": 8, "\xa0": 8, "\u3000": 4, "a": 8, "x": 4, "哈": 4}
_RULE_CHARACTERS = "-=*#_./~!"

_SPECIAL = ("<|bos|>", "<|eos|>", "<|pad|>", "<|turn|>", "<|end_turn|>")
_NOT_SPECIAL = ("<think>", "</think>", "[TOOL]")
_RESERVED_SLOTS = 8
_CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|turn|>{{ message['role'] }}\n"
    "{% if message['content'] is string %}{{ message['content'] }}"
    "{% elif message['content'] %}{% for part in message['content'] %}"
    "{% if part['type'] == 'text' %}{{ part['text'] }}{% endif %}{% endfor %}{% endif %}"
    "<|end_turn|>\n{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


def _words() -> Iterator[str]:
    for unit, longest in (_LONGEST_RUNS | dict.fromkeys(_RULE_CHARACTERS, 32)).items():
        yield from (unit * 2**power for power in range(longest.bit_length()))
    yield from (" " * count for count in range(3, 25))
    yield from (" \n", "  \n", "\n\n\n", "\t\n", " \r\n", ".\n", ".\n\n", ":\n", ";\n", ",\n", "}\n")
    yield from _CONTRACTIONS.split()
    for word in _ENGLISH.split():
        yield from (word, f" {word}", word.title(), f" {word.title()}")
    for word in (*_OTHER_SCRIPTS.split(), *_SYMBOLS.split()):
        yield from (word, f" {word}")
    for letters in product("bcdfghklmnprstvw", "aeiou", ("", "n", "r", "s", "t", "l")):
        yield from ("".join(letters), " " + "".join(letters))
    yield from (f"{number:02}" for number in range(100))
    yield from (str(number) for number in range(100, 1000, 5))


def _split(word: bytes, ranks: dict[bytes, int]) -> list[bytes]:
    parts = [bytes([byte]) for byte in word]
    while known := [(ranks[a + b], i) for i, (a, b) in enumerate(pairwise(parts)) if a + b in ranks]:
        _, index = min(known)
        parts[index : index + 2] = [parts[index] + parts[index + 1]]
    return parts


def builtin_ranks() -> dict[bytes, int]:
    """Each new token merges two tokens that BPE would leave side by side, as in a trained vocabulary."""
    ranks = {bytes([byte]): byte for byte in range(256)}
    for word in _words():
        while len(parts := _split(word.encode(), ranks)) > 1:
            ranks[parts[0] + parts[1]] = len(ranks)
    return ranks


def _write(folder: Path) -> None:
    ranks = builtin_ranks()
    write_ranks(folder / "tiktoken.model", ranks)
    names = (*_SPECIAL, *_NOT_SPECIAL, *(f"<|reserved_{i}|>" for i in range(_RESERVED_SLOTS)))
    config = {
        "added_tokens_decoder": {
            str(number): {"content": name, "special": name not in _NOT_SPECIAL, "normalized": False}
            for number, name in enumerate(names, len(ranks))
        },
        **{f"{role}_token": f"<|{role}|>" for role in ("bos", "eos", "pad")},
        "chat_template": _CHAT_TEMPLATE,
        "clean_up_tokenization_spaces": False,
    }
    write_json(folder / "tokenizer_config.json", config, indent=2)
    (folder / "tokenizer.py").write_bytes(f"pat_str = {LLAMA3_PATTERN!r}\n".encode())


def builtin_folder() -> Path:
    return cached("builtin", f"edition-{_EDITION}", _write)
