# /// script
# requires-python = ">=3.11"
# dependencies = ["kitoken==0.11.1", "tokenizers==0.23.3"]
# ///

# Bug: kitoken: ids differ for " <pad>" and the like at the start
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import kitoken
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
                       'content': '<pad>',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False},
                      {'id': 1,
                       'special': True,
                       'content': '<unk>',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False}],
     'normalizer': None,
     'pre_tokenizer': {'type': 'Sequence',
                       'pretokenizers': [{'type': 'WhitespaceSplit'},
                                         {'type': 'Metaspace',
                                          'replacement': '\u2581',
                                          'str_rep': '\u2581',
                                          'add_prefix_space': True}]},
     'post_processor': None,
     'decoder': {'type': 'Metaspace', 'replacement': '\u2581', 'str_rep': '\u2581', 'add_prefix_space': True},
     'model': {'unk_id': 1,
               'vocab': [['<pad>', 0.0], ['<unk>', 0.0], ['\u2581', -2.0122928619384766],
                         ['a', -4.097104549407959], ['d', -5.6047282218933105], ['p', -7.224130153656006],
                         ['>', -10.558155059814453]]}}
)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))

tokenizer = kitoken.Kitoken.from_tokenizers_file(json_file)

reference = tokenizers.Tokenizer.from_file(json_file)

text = " <pad>"

expected = reference.encode(text, add_special_tokens=False).ids

actual = attempt(lambda: tokenizer.encode(text, True))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
