# /// script
# requires-python = ">=3.11"
# dependencies = ["tokie==0.1.4", "tokenizers==0.23.3"]
# ///

# Bug: tokie: ids differ in encode_inputs with pad_to for a pair of texts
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
     'model': {'type': 'BPE', 'fuse_unk': False, 'byte_fallback': False, 'vocab': {}, 'merges': []}}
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


def set_blocks(library_tokenizer, truncation, padding):
    library_tokenizer.no_truncation()
    library_tokenizer.no_padding()
    if truncation:
        library_tokenizer.enable_truncation(**truncation)
    if padding:
        library_tokenizer.enable_padding(**padding)


def with_blocks(library_tokenizer, truncation, padding, call):
    before = (library_tokenizer.truncation, library_tokenizer.padding)
    set_blocks(library_tokenizer, truncation, padding)
    result = call()
    set_blocks(library_tokenizer, *before)
    return result


tokenizer = tokie.Tokenizer.from_json(json_file)


def encode_inputs(text, pair, add_special_tokens, max_length, truncation_side, truncation_strategy, pad_to, pad_multiple, padding_side, pad_id, output):
    truncation = {"max_length": max_length, "stride": 0, "strategy": truncation_strategy, "direction": truncation_side} if max_length else None
    padding = {"length": pad_to or None, "pad_to_multiple_of": pad_multiple or None, "direction": padding_side, "pad_id": pad_id} if pad_to or pad_multiple else None
    encoding = with_blocks(tokenizer, truncation, padding, lambda: tokenizer(text, pair, add_special_tokens=add_special_tokens))
    return [getattr(encoding, output)]


def reference_set_blocks(library_tokenizer, truncation, padding):
    library_tokenizer.no_truncation()
    library_tokenizer.no_padding()
    if truncation:
        library_tokenizer.enable_truncation(**truncation)
    if padding:
        library_tokenizer.enable_padding(**padding)


def reference_with_blocks(library_tokenizer, truncation, padding, call):
    before = (library_tokenizer.truncation, library_tokenizer.padding)
    reference_set_blocks(library_tokenizer, truncation, padding)
    result = call()
    reference_set_blocks(library_tokenizer, *before)
    return result


def reference_rows_of(encoding, output, overflow):
    rows = [getattr(one, output) for one in [encoding, *(encoding.overflowing if overflow else [])]]
    return [[edge for span in row for edge in span] for row in rows] if output == "offsets" else rows


reference = tokenizers.Tokenizer.from_file(json_file)


def reference_encode_inputs(text, pair, add_special_tokens, max_length, truncation_side, truncation_strategy, stride, overflow, pad_to, pad_multiple, padding_side, pad_id, output):
    truncation = {"max_length": max_length, "stride": stride, "strategy": truncation_strategy, "direction": truncation_side} if max_length else None
    padding = {"length": pad_to or None, "pad_to_multiple_of": pad_multiple or None, "direction": padding_side, "pad_id": pad_id} if pad_to or pad_multiple else None
    encoding = reference_with_blocks(reference, truncation, padding, lambda: reference.encode(text, pair, add_special_tokens=add_special_tokens))
    return reference_rows_of(encoding, output, overflow)


texts = ["", ""]

expected = reference_encode_inputs(texts[0], pair=texts[1], add_special_tokens=False, overflow=False, max_length=0, stride=0, pad_to=1, pad_multiple=0, pad_id=0, truncation_side="right", truncation_strategy="longest_first", padding_side="right", output="ids")

actual = attempt(lambda: encode_inputs(texts[0], pair=texts[1], add_special_tokens=False, max_length=0, pad_to=1, pad_multiple=0, pad_id=0, truncation_side="right", truncation_strategy="longest_first", padding_side="right", output="ids"))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
