# /// script
# requires-python = ">=3.11"
# dependencies = ["iree-tokenizer==0.3.0", "tiktoken==0.14.0"]
# ///

# Bug: iree-tokenizer: hangs for " " * 13 + "\n\n\n\n\n\n\n\n\n"
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import multiprocessing
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import iree.tokenizer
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


def in_child(call, seconds):
    """Makes the call in another process, which may hang or die."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: theirs.send(attempt(call)))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else Failed(f"gave no answer in {seconds} s")
    except EOFError:
        child.join()
        return Failed(f"crashed the process, with exit code {child.exitcode}")
    finally:
        child.kill()


# The tokenizer, cut down to what the bug needs.
pattern = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
specials = {}
ranks = {bytes([b]): b for b in range(256)} | {b'  ': 256, b'    ': 257, b'   ': 258, b'\n\n': 259, b'\n\n\n\n': 260, b'    \n': 261, b'\n\n\n': 262, b'        \n': 263, b'  \n': 264, b'            \n': 265, b'\n\n\n\n\n\n': 266, b'   \n': 267, b'\n\n\n\n\n\n\n\n': 268, b'      \n': 269, b'     \n': 270, b'       \n': 271, b'\n\n\n\n\n': 272, b'         \n': 273, b'          \n': 274, b'           \n': 275, b'             \n': 276}
document = (
    {'version': '1.0',
     'truncation': None,
     'padding': None,
     'added_tokens': [],
     'normalizer': None,
     'pre_tokenizer': {'type': 'Sequence',
                       'pretokenizers': [{'type': 'Split',
                                          'pattern': {'Regex': "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}| "
                                                               '?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+'},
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
               'vocab': {'\u0120\u0120': 256,
                         '\u0120\u0120\u0120\u0120': 257,
                         '\u0120\u0120\u0120': 258,
                         '\u010a\u010a': 259,
                         '\u010a\u010a\u010a\u010a': 260,
                         '\u0120\u0120\u0120\u0120\u010a': 261,
                         '\u010a\u010a\u010a': 262,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 263,
                         '\u0120\u0120\u010a': 264,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 265,
                         '\u010a\u010a\u010a\u010a\u010a\u010a': 266,
                         '\u0120\u0120\u0120\u010a': 267,
                         '\u010a\u010a\u010a\u010a\u010a\u010a\u010a\u010a': 268,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 269,
                         '\u0120\u0120\u0120\u0120\u0120\u010a': 270,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 271,
                         '\u010a\u010a\u010a\u010a\u010a': 272,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 273,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 274,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 275,
                         '\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a': 276},
               'merges': ['\u0120 \u0120', '\u0120 \u0120\u0120\u0120', '\u0120\u0120 \u0120\u0120', '\u0120\u0120\u0120 \u0120', '\u0120 \u0120\u0120', '\u0120\u0120 \u0120', '\u010a \u010a', '\u010a \u010a\u010a\u010a', '\u010a\u010a \u010a\u010a', '\u010a\u010a\u010a \u010a',
                          '\u0120 \u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u010a', '\u010a \u010a\u010a', '\u010a\u010a \u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u010a',
                          '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a',
                          '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u010a \u010a\u010a\u010a\u010a\u010a', '\u010a\u010a \u010a\u010a\u010a\u010a', '\u010a\u010a\u010a \u010a\u010a\u010a', '\u010a\u010a\u010a\u010a \u010a\u010a',
                          '\u010a\u010a\u010a\u010a\u010a \u010a', '\u0120 \u0120\u0120\u010a', '\u0120\u0120\u0120 \u010a', '\u010a\u010a \u010a\u010a\u010a\u010a\u010a\u010a', '\u010a\u010a\u010a \u010a\u010a\u010a\u010a\u010a', '\u010a\u010a\u010a\u010a \u010a\u010a\u010a\u010a', '\u010a\u010a\u010a\u010a\u010a \u010a\u010a\u010a',
                          '\u010a\u010a\u010a\u010a\u010a\u010a \u010a\u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120 \u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u010a', '\u0120 \u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u010a',
                          '\u0120\u0120\u0120 \u0120\u0120\u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u010a', '\u010a \u010a\u010a\u010a\u010a', '\u010a\u010a \u010a\u010a\u010a',
                          '\u010a\u010a\u010a \u010a\u010a', '\u010a\u010a\u010a\u010a \u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u010a',
                          '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a',
                          '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a',
                          '\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a', '\u0120\u0120\u0120\u0120 \u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u0120\u010a']}}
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

tokenizer = iree.tokenizer.Tokenizer.from_file(json_file)

reference = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

text = " " * 13 + "\n\n\n\n\n\n\n\n\n"

expected = reference.encode(text, allowed_special="all")

actual = in_child(lambda: tokenizer.encode(text, add_special_tokens=False), 3)

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = isinstance(actual, Failed) and not actual.startswith("raised")
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
