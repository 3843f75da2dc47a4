# /// script
# requires-python = ">=3.11"
# dependencies = ["tokie==0.1.4", "tokenizers==0.23.3"]
# ///

# Bug: tokie: ids differ for " " and the like as the whole text
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import tokie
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
     'model': {'unk_id': 0, 'vocab': [['<unk>', 0.0], ['\u2581', -3.9299705028533936]]}}
)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))


def ids_of(encoding):
    """Early releases return a list of ids in place of an encoding."""
    return getattr(encoding, "ids", encoding)


tokenizer = tokie.Tokenizer.from_json(json_file)

reference = tokenizers.Tokenizer.from_file(json_file)

text = " "

expected = reference.encode(text, add_special_tokens=False).ids

actual = attempt(lambda: ids_of(tokenizer.encode(text, False)))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
