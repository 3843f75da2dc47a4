# /// script
# requires-python = ">=3.11"
# dependencies = ["iree-tokenizer==0.3.0", "tokenizers==0.23.3"]
# ///

# Bug: iree-tokenizer: text differs in decode for ids that hold part of a character
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import iree.tokenizer
import tokenizers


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
document = (
    {'version': '1.0',
     'truncation': None,
     'padding': None,
     'added_tokens': [],
     'normalizer': None,
     'pre_tokenizer': {'type': 'ByteLevel',
                       'add_prefix_space': False,
                       'trim_offsets': True,
                       'use_regex': True},
     'post_processor': None,
     'decoder': {'type': 'ByteLevel', 'add_prefix_space': True, 'trim_offsets': True, 'use_regex': True},
     'model': {'type': 'BPE',
               'fuse_unk': False,
               'byte_fallback': False,
               'vocab': {'\xd7': 162, '\u013c': 244},
               'merges': []}}
)
vocab = document["model"]["vocab"]
hidden = [*range(33), *range(127, 161), 173]
alphabet = [chr(256 + hidden.index(b) if b in hidden else b) for b in range(256)]
singles = [c for b, c in enumerate(alphabet) if c not in vocab and b not in [4, 6, 19, 20, 22, 29, 192, 193, 241, 242, 245, 246, 247, 248, 249, 250, 251, 252, 253, 254, 255]]
taken = set(vocab.values())
vocab |= zip(singles, (i for i in range(2**22) if i not in taken))
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))

tokenizer = iree.tokenizer.Tokenizer.from_file(json_file)

reference = tokenizers.Tokenizer.from_file(json_file)

ids = [162, 244]

expected = reference.decode(ids, skip_special_tokens=False)

actual = attempt(lambda: tokenizer.decode(ids, skip_special_tokens=False))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
