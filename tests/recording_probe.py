"""A probe that only records what an engine hands it."""


class RecordingProbe:
    def __init__(self, encode=lambda text: list(text.encode())):
        self.batches = []
        self.sizes = []
        self.is_retired = False
        self._encode = encode

    @property
    def cases(self):
        return [case for batch in self.batches for case in batch]

    def compare(self, cases, *, private=False):
        self.batches.append(list(cases))

    def observe(self, case):
        """As behaviours, it gives the different characters of the case."""
        self.compare([case])
        return list(set(ascii(case)))

    def encode(self, texts):
        return [self._encode(text) for text in texts]

    def irregular(self, op, texts):
        return range(len(texts))

    def thresholds(self):
        return self.sizes

    def retire_family(self):
        self.is_retired = True

    def expired(self):
        return False


def recorded(engine, family, index=0, **options):
    probe = RecordingProbe(**options)
    engine.run(family, index, probe)
    return probe.cases
