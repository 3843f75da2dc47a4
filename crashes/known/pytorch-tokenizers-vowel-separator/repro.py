# /// script
# requires-python = ">=3.11"
# dependencies = ["pytorch-tokenizers==1.5.0", "tiktoken==0.14.0"]
# ///

# Bug: pytorch-tokenizers: ids differ for "  \u180e" and the like
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import base64
import sys
import tempfile
from pathlib import Path

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

from pytorch_tokenizers import pytorch_tokenizers_cpp
import tiktoken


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
pattern = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
specials = {}
ranks = {bytes([b]): b for b in range(256)} | {b'  ': 256}
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
rank_file = str(folder / "tiktoken.model")
lines = (f"{base64.b64encode(t).decode()} {ranks[t]}\n" for t in sorted(ranks, key=ranks.get))
Path(rank_file).write_text("".join(lines))


def in_order_of_ids(specials, first):
    """The class numbers its markers from the end of the ranks, so unused ids need a name too."""
    names = {token: text for text, token in specials.items()}
    return [names.get(token, f'<|no marker {token}|>') for token in range(first, max([first, *names]) + 1)]


tokenizer = pytorch_tokenizers_cpp.Tiktoken(pattern, in_order_of_ids(specials, len(ranks)), 0, 0)
tokenizer.load(rank_file)

reference = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

text = "  \u180e"

expected = reference.encode(text, allowed_special="all")

actual = attempt(lambda: tokenizer.encode(text))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
