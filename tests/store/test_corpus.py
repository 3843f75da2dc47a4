"""What the corpus keeps."""

from tokfuzz.model.case import Call
from tokfuzz.store.corpus import Corpus, Entry


def test_a_case_that_is_kept_twice_is_one_entry_with_all_its_behaviours(tmp_path):
    first, second, third = (Entry((Call("encode", "a"),), frozenset({number})) for number in (1, 2, 3))
    with Corpus(tmp_path, write=True) as corpus:
        assert (corpus.add("digest", [first, second]), corpus.add("digest", [third])) == (1, 0)
        assert [entry.behaviours for entry in corpus.entries("digest")] == [{1, 2, 3}]
