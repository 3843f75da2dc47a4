# /// script
# requires-python = ">=3.11"
# dependencies = ["tokenizers==1.0.0"]
# ///

# Bug: tokenizers: ids differ for "a\u061d" and the like (Unicode-table drift)
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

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
                       'content': '[UNK]',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False}],
     'normalizer': None,
     'pre_tokenizer': {'type': 'BertPreTokenizer'},
     'post_processor': None,
     'decoder': {'type': 'WordPiece', 'prefix': '##', 'cleanup': True},
     'model': {'unk_token': '[UNK]',
               'continuing_subword_prefix': '##',
               'max_input_chars_per_word': 100,
               'vocab': {'[UNK]': 0, 'a': 1, '##a': 2}}}
)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))

tokenizer = tokenizers.Tokenizer.from_file(json_file)
tokenizer = tokenizer.compile()

text = "a\u061d"

# Recorded from tokenizers 0.23.3, which this script does not run.
expected = [0]

actual = attempt(lambda: tokenizer.encode(text, add_special_tokens=False).ids)

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
