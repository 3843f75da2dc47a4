# /// script
# requires-python = ">=3.11"
# dependencies = ["tiktoken==0.14.0"]
# ///

# Bug: tiktoken: raises an error for runs of whitespace (999,999 bytes or more)
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import sys

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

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
pattern = '\\s+(?!\\S)|[\\s\\S]'
specials = {}
ranks = {bytes([b]): b for b in range(256)} | {}

tokenizer = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

text = " " * 999999

actual = attempt(lambda: tokenizer.encode(text, allowed_special="all"))

print(f"actual:   {actual!a:.200}")
bug = isinstance(actual, Failed)
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
