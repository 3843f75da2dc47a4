# /// script
# requires-python = ">=3.11"
# dependencies = ["onnxruntime-extensions==0.15.2", "onnx", "onnxruntime", "transformers<5", "sentencepiece", "protobuf", "tokenizers==0.23.3", "huggingface-hub"]
# ///

# Bug: onnxruntime-extensions: ids differ for text that stripping accents changes, such as "\xe9"
# Run: uv run repro.py [TOKENIZER]
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import argparse
import sys
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import numpy
import onnxruntime
import onnxruntime_extensions
from transformers import AutoTokenizer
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


parser = argparse.ArgumentParser()
parser.add_argument("tokenizer", nargs="?", default="google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594")
arguments = parser.parse_args()

source = Path(arguments.tokenizer)
if not source.exists():
    from huggingface_hub import snapshot_download

    name, _, revision = arguments.tokenizer.partition("@")
    files = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'vocab.txt']
    source = Path(snapshot_download(name, revision=revision or None, allow_patterns=files))
folder = source if source.is_dir() else source.parent
json_file = str(source if source.suffix == ".json" else folder / "tokenizer.json")


def open_session(graph):
    onnxruntime.disable_telemetry_events()
    graph.ir_version = min(graph.ir_version, 9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def count_added(original):
    """How many special tokens go before and after a text. The graph always adds them."""
    ids = original.build_inputs_with_special_tokens([-1])
    return (ids.index(-1), ids[::-1].index(-1))


original = AutoTokenizer.from_pretrained(folder, use_fast=False, trust_remote_code=False)
tokenizer = open_session(onnxruntime_extensions.gen_processing_models(original, pre_kwargs={})[0])
before, after = count_added(original)


def run(text):
    inputs = {tokenizer.get_inputs()[0].name: numpy.array([text], dtype=object)}
    return tokenizer.run(None, inputs)[0].ravel().tolist()


reference = tokenizers.Tokenizer.from_file(json_file)

text = "\xe9"

expected = reference.encode(text, add_special_tokens=False).ids

actual = attempt(lambda: run(text)[before:-after or None])

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
