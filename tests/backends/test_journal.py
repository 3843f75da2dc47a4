from tokfuzz.backends import journal
from tokfuzz.model.case import Call


def test_only_calls_that_a_case_can_hold_are_remembered():
    served = journal.Journal()
    served.note([Call("encode", "a"), Call("encode_each", ["a"]), Call("cpu_time", "a")])
    assert served.batches() == ([Call("encode", "a")],)


def test_the_oldest_calls_are_forgotten_first():
    served, batches = journal.Journal(), [[Call("encode", text)] * (journal.MAX_CALLS // 2) for text in "abc"]
    for batch in batches:
        served.note(batch)
    assert (served.batches(), served.is_complete) == (tuple(batches[1:]), False)


def test_a_conversation_weighs_as_much_as_its_text():
    served, chat = journal.Journal(), Call("chat", [{"role": "user", "content": "a" * 1_000_000}])
    for _ in range(100):
        served.note([chat])
    assert len(served.batches()) < 20
