# /// script
# requires-python = ">=3.11"
# dependencies = ["riptoken==0.2.4", "tiktoken==0.14.0"]
# ///

# Bug: riptoken: ids differ for runs of 500 bytes or more
# Run: uv run repro.py
# Exit status: 1 while the bug is there, 0 once it is fixed, 2 if the script could not run.

import sys

# An exception outside the calls under test means that the script could not run.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))

import riptoken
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
pattern = '\\S+|\\s+'
specials = {}
ranks = {bytes([b]): b for b in range(256)} | {b'aa': 256}

tokenizer = riptoken.CoreBPE(ranks, specials, pattern)

reference = tiktoken.Encoding("repro", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

text = "a" * 501

expected = reference.encode(text, allowed_special="all")

actual = attempt(lambda: tokenizer.encode(text, set(specials)))

print(f"expected: {expected!a:.200}")
print(f"actual:   {actual!a:.200}")
bug = actual != expected
if bug and not isinstance(actual, Failed):
    at = next((i for i, (e, a) in enumerate(zip(expected, actual)) if e != a), min(len(expected), len(actual)))
    print(f"from index {at}: expected {expected[at : at + 8]!a:.200}, actual {actual[at : at + 8]!a:.200}")
print("The bug is there." if bug else "The bug is fixed.")
sys.exit(1 if bug else 0)
