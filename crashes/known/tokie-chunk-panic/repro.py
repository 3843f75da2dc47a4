# /// script
# requires-python = ">=3.11"
# dependencies = ["tokie==0.1.4", "tiktoken==0.14.0"]
# ///

# Bug: tokie: crashes for runs of "\u3002" (65,541 bytes or more)
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import tokie
import tiktoken


class Failed(str):
    """Stands in for the result of a call that gave none."""


def attempt(call):
    try:
        return call()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic is not an Exception
        ordinary = isinstance(error, Exception) and repr(error) != "MemoryError()"
        return Failed(f"{'raised' if ordinary else 'crashed with'} {type(error).__name__}: {error}")


# The tokenizer, cut down to what the bug needs.
pattern = '\\S+|\\s+'
specials = {}
ranks = {bytes([b]): b for b in range(256)} | {}
document = (
    {'version': '1.0',
     'truncation': None,
     'padding': None,
     'added_tokens': [],
     'normalizer': None,
     'pre_tokenizer': {'type': 'Sequence',
                       'pretokenizers': [{'type': 'Split',
                                          'pattern': {'Regex': '\\S+|\\s+'},
                                          'behavior': 'Isolated',
                                          'invert': False},
                                         {'type': 'ByteLevel',
                                          'add_prefix_space': False,
                                          'trim_offsets': False,
                                          'use_regex': False}]},
     'post_processor': {'type': 'ByteLevel',
                        'add_prefix_space': False,
                        'trim_offsets': False,
                        'use_regex': False},
     'decoder': {'type': 'ByteLevel', 'add_prefix_space': False, 'trim_offsets': False, 'use_regex': False},
     'model': {'type': 'BPE',
               'fuse_unk': False,
               'byte_fallback': False,
               'ignore_merges': True,
               'vocab': {},
               'merges': []}}
)
vocab = document["model"]["vocab"]
hidden = [*range(33), *range(127, 161), 173]
alphabet = [chr(256 + hidden.index(b) if b in hidden else b) for b in range(256)]
singles = [c for b, c in enumerate(alphabet) if c not in vocab]
taken = set(vocab.values())
vocab |= zip(singles, (i for i in range(2**22) if i not in taken))
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))


def ids_of(encoding):
    """Early releases return a list of ids in place of an encoding."""
    return getattr(encoding, "ids", encoding)


tokenizer = tokie.Tokenizer.from_json(json_file)

reference = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

text = "\u3002" * 21847

expected = reference.encode(text, allowed_special="all")

actual = attempt(lambda: ids_of(tokenizer.encode(text, False)))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = isinstance(actual, Failed) and not actual.startswith("raised")
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
