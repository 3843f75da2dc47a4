# /// script
# requires-python = ">=3.11"
# dependencies = ["iree-tokenizer==0.3.0", "tokenizers==0.23.3"]
# ///

# Bug: iree-tokenizer: text differs in decode_stream for the ids of " a" at the start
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
     'added_tokens': [{'id': 3,
                       'special': True,
                       'content': '<unk>',
                       'single_word': False,
                       'lstrip': False,
                       'rstrip': False,
                       'normalized': False}],
     'normalizer': None,
     'pre_tokenizer': {'type': 'Metaspace', 'replacement': '\u2581', 'str_rep': '\u2581', 'add_prefix_space': True},
     'post_processor': None,
     'decoder': {'type': 'Metaspace', 'replacement': '\u2581', 'str_rep': '\u2581', 'add_prefix_space': True},
     'model': {'unk_id': 3,
               'vocab': {'<unk>': [3, 0.0], '\u2581': [6, -3.9299705028533936], '\u2581a': [10, -5.530364990234375]}}}
)
vocab = document["model"]["vocab"]
pieces = {i: [piece, score] for piece, (i, score) in vocab.items()}
document["model"]["vocab"] = [pieces.get(i, ['<|hole_{}|>'.format(i), 0.0]) for i in range(11)]
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
json_file = str(folder / "tokenizer.json")
Path(json_file).write_text(json.dumps(document))

tokenizer = iree.tokenizer.Tokenizer.from_file(json_file)


def decode_stream(ids, skip_special_tokens):
    stream = tokenizer.decode_stream(skip_special_tokens=skip_special_tokens)
    for token in ids:
        yield stream.feed([token])
    yield stream.finalize()


reference = tokenizers.Tokenizer.from_file(json_file)

ids = [6, 10]

expected = reference.decode(ids, skip_special_tokens=False)

actual = attempt(lambda: "".join(decode_stream(ids, skip_special_tokens=False)))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
