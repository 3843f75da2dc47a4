# /// script
# requires-python = ">=3.11"
# dependencies = ["onnxruntime-extensions==0.15.2", "numpy", "tokenizers==0.23.3"]
# ///

# Bug: onnxruntime-extensions: ids differ for "\x85's" and the like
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
     'pre_tokenizer': {'type': 'Sequence',
                       'pretokenizers': [{'type': 'Digits', 'individual_digits': True},
                                         {'type': 'ByteLevel',
                                          'add_prefix_space': False,
                                          'trim_offsets': True,
                                          'use_regex': True}]},
     'post_processor': None,
     'decoder': {'type': 'ByteLevel', 'add_prefix_space': True, 'trim_offsets': True, 'use_regex': True},
     'model': {'type': 'BPE',
               'fuse_unk': False,
               'byte_fallback': False,
               'vocab': {"'s": 235},
               'merges': ["' s"]}}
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
config = (
    {'tokenizer_class': 'PreTrainedTokenizerFast',
     'clean_up_tokenization_spaces': False,
     'added_tokens_decoder': {}}
)
(folder / "tokenizer_config.json").write_text(json.dumps(config))

tokenizer = pp_api.Tokenizer(str(folder))


def tokenize(texts, add_special_tokens):
    tokenizer.update_options({"add_special_tokens": add_special_tokens})
    return tokenizer.tokenize(texts)


reference = tokenizers.Tokenizer.from_file(json_file)

text = "\x85's"

expected = reference.encode(text, add_special_tokens=False).ids

actual = attempt(lambda: tokenize([text], False)[0])

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
