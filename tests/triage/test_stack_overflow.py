from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.confirm import past_the_stack_limit


def reported(text, message):
    crash = Verdict("diverged", "crash", b"", Failure("crash", message))
    return past_the_stack_limit((Call("encode", text),), crash)[0].text


def test_only_a_long_run_that_overflows_the_stack_gets_a_margin():
    assert reported("a" * 32_000 + "!", "SIGSEGV") == "a" * 33_000 + "!"
    assert reported("a" * 32_000, "SIGABRT") == "a" * 32_000
    assert reported("a" * 256, "SIGSEGV") == "a" * 256
