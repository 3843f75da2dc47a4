# /// script
# requires-python = ">=3.11"
# dependencies = ["iree-tokenizer==0.3.0", "tokenizers==0.23.3"]
# ///

# Bug: iree-tokenizer: raises an error for runs of ASCII punctuation (37 bytes or more)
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
     'added_tokens': [{'id': 0,
                       'special': True,
                       'content': '[PAD]',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False},
                      {'id': 1,
                       'special': True,
                       'content': '[UNK]',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False}],
     'normalizer': None,
     'pre_tokenizer': None,
     'post_processor': None,
     'decoder': {'type': 'WordPiece', 'prefix': '##', 'cleanup': True},
     'model': {'unk_token': '[UNK]',
               'continuing_subword_prefix': '##',
               'max_input_chars_per_word': 100,
               'vocab': {'[PAD]': 0,
                         '[UNK]': 1,
                         '.': 2,
                         '[': 3,
                         ']': 4,
                         'a': 5,
                         'd': 6,
                         'p': 7,
                         '##a': 8,
                         '##d': 9,
                         '##p': 10,
                         '##.': 11,
                         '##[': 12,
                         '##]': 13}}}
)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))

tokenizer = iree.tokenizer.Tokenizer.from_file(json_file)

reference = tokenizers.Tokenizer.from_file(json_file)

text = "." * 37 + "[PAD]a"

expected = reference.encode(text, add_special_tokens=False).ids

actual = attempt(lambda: tokenizer.encode(text, add_special_tokens=False))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
