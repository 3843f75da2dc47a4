# /// script
# requires-python = ">=3.11"
# dependencies = ["tokie==0.1.4"]
# ///

# Bug: tokie: time grows faster than the text for long runs, such as "a" * 8192
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
import time
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import tokie


def cpu_seconds(call, text):
    """The shortest of three timings. Each uses a slightly shorter text, so that no cache can help."""
    times = []
    for cut in (1, 2, 3):
        start = time.process_time()
        call(text[:-cut])
        times.append(time.process_time() - start)
    return min(times)


# The tokenizer, cut down to what the bug needs.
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
               'vocab': {'aa': 256, 'aaaa': 257, 'aaa': 258},
               'merges': ['a a', 'a aaa', 'aa aa', 'aaa a', 'a aa', 'aa a']}}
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

text = "a" * 8192

short, long = text[: len(text) // 16], text
actual = [cpu_seconds(lambda text: ids_of(tokenizer.encode(text, False)), part) for part in (short, long)]

print(f"actual: {actual[0]:.4f} s for a sixteenth of the text, {actual[1]:.4f} s for all of it")
bug = actual[1] > 40 * actual[0] and actual[1] > 0.02  # linear work takes 16 times
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
