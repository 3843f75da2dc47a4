# /// script
# requires-python = ">=3.11"
# dependencies = ["transformers==5.27.1", "jinja2", "tiktoken", "sentencepiece", "protobuf", "tokenizers==0.23.3", "huggingface-hub"]
# ///

# Bug: transformers: ids differ for "  1" and the like
# Run: uv run repro.py [TOKENIZER]
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import argparse
import sys
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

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
parser.add_argument("tokenizer", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac")
arguments = parser.parse_args()

source = Path(arguments.tokenizer)
if not source.exists():
    from huggingface_hub import snapshot_download

    name, _, revision = arguments.tokenizer.partition("@")
    files = ['config.json', 'merges.txt', 'special_tokens_map.json', 'tokenizer.json', 'tokenizer_config.json', 'vocab.json']
    source = Path(snapshot_download(name, revision=revision or None, allow_patterns=files))
folder = source if source.is_dir() else source.parent
json_file = str(source if source.suffix == ".json" else folder / "tokenizer.json")

tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)

reference = tokenizers.Tokenizer.from_file(json_file)

text = "  1"

expected = reference.encode(text, add_special_tokens=False).ids

actual = attempt(lambda: tokenizer.encode(text, add_special_tokens=False))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
