# /// script
# requires-python = ">=3.11"
# dependencies = ["tokie==0.1.4", "tokenizers==0.23.3"]
# ///

# Bug: tokie: text differs in decode for the ids of "[CLS]" and the like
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
     'added_tokens': [{'id': 100,
                       'special': True,
                       'content': '[UNK]',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False},
                      {'id': 101,
                       'special': True,
                       'content': '[CLS]',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False},
                      {'id': 102,
                       'special': True,
                       'content': '[SEP]',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False}],
     'normalizer': None,
     'pre_tokenizer': None,
     'post_processor': {'type': 'TemplateProcessing',
                        'single': [{'SpecialToken': {'id': '[CLS]', 'type_id': 0}},
                                   {'Sequence': {'id': 'A', 'type_id': 0}},
                                   {'SpecialToken': {'id': '[SEP]', 'type_id': 0}}],
                        'pair': [{'SpecialToken': {'id': '[CLS]', 'type_id': 0}},
                                 {'Sequence': {'id': 'A', 'type_id': 0}},
                                 {'SpecialToken': {'id': '[SEP]', 'type_id': 0}},
                                 {'Sequence': {'id': 'B', 'type_id': 1}},
                                 {'SpecialToken': {'id': '[SEP]', 'type_id': 1}}],
                        'special_tokens': {'[CLS]': {'id': '[CLS]', 'ids': [101], 'tokens': ['[CLS]']},
                                           '[SEP]': {'id': '[SEP]', 'ids': [102], 'tokens': ['[SEP]']}}},
     'decoder': {'type': 'WordPiece', 'prefix': '##', 'cleanup': True},
     'model': {'unk_token': '[UNK]',
               'continuing_subword_prefix': '##',
               'max_input_chars_per_word': 100,
               'vocab': {'[UNK]': 100, '[CLS]': 101, '[SEP]': 102}}}
)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))


def text_of(decoded):
    if decoded is None:
        raise ValueError("the ids are not valid UTF-8")
    return decoded


tokenizer = tokie.Tokenizer.from_json(json_file)

reference = tokenizers.Tokenizer.from_file(json_file)

ids = [101]

expected = reference.decode(ids, skip_special_tokens=False)

actual = attempt(lambda: text_of(tokenizer.decode(ids)))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
