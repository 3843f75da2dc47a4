# /// script
# requires-python = ">=3.11"
# dependencies = ["onnxruntime-extensions==0.15.2", "numpy", "tokenizers==0.23.3"]
# ///

# Bug: onnxruntime-extensions: text differs in decode for the ids of "\ufffe" and the like
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import json
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

from onnxruntime_extensions import pp_api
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
                       'trim_offsets': False,
                       'use_regex': False},
     'post_processor': None,
     'decoder': {'type': 'ByteLevel', 'add_prefix_space': False, 'trim_offsets': False, 'use_regex': False},
     'model': {'type': 'BPE',
               'fuse_unk': False,
               'byte_fallback': False,
               'vocab': {'\xbe': 122, '\xef\xbf': 5564},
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
config = (
    {'tokenizer_class': 'PreTrainedTokenizerFast',
     'clean_up_tokenization_spaces': False,
     'added_tokens_decoder': {}}
)
(folder / "tokenizer_config.json").write_text(json.dumps(config))

tokenizer = pp_api.Tokenizer(str(folder))


def decode(ids, skip_special_tokens):
    tokenizer.update_options({"skip_special_tokens": skip_special_tokens})
    return tokenizer.detokenize(ids)[0]


reference = tokenizers.Tokenizer.from_file(json_file)

ids = [5564, 122]

expected = reference.decode(ids, skip_special_tokens=False)

actual = attempt(lambda: decode(ids, skip_special_tokens=False))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
