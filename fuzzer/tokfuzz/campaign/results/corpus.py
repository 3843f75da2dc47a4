"""A campaign's corpus in memory. It takes in the cases that show something new, and saves them in batches."""

from tokfuzz.store.corpus import MAX_COVERAGE_ENTRIES, Corpus, Entry


class CampaignCorpus:
    def __init__(self, store: Corpus, digest: str) -> None:
        self._store, self._digest = store, digest
        self.entries = store.prune(digest)
        self.behaviours = set[int]().union(*(entry.behaviours for entry in self.entries))
        self.stored_size = self._saved_entries = len(self.entries)
        self._coverage_entries = sum(entry.origin == "coverage" for entry in self.entries)

    def add_if_new(self, entry: Entry) -> bool:
        if entry.origin == "coverage":
            self._coverage_entries += 1
            if self._coverage_entries > 2 * MAX_COVERAGE_ENTRIES:
                return False
        elif entry.behaviours <= self.behaviours:
            return False
        self.behaviours |= entry.behaviours
        self.entries.append(entry)
        return True

    def save(self) -> None:
        if unsaved := self.entries[self._saved_entries :]:
            self.stored_size += self._store.add(self._digest, unsaved)
            self._saved_entries = len(self.entries)
