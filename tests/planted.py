"""PLANTED bugs, for testing the fuzzer. Each class is a faithful wrapper of tokenizers with one fault put in."""

import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tokenizers import Tokenizer


class Faithful:
    """No bug."""

    def __init__(self, path):
        self.tokenizer = Tokenizer.from_file(str(min(Path(path).rglob("tokenizer.json"))))

    def ids(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def encode(self, text):
        return self.ids(text)

    def decode(self, ids, skip_special_tokens):
        return self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)


class DropsCarriageReturn(Faithful):
    def encode(self, text):
        return self.ids(text.replace("\r\n", "\n"))


class StaleCache(Faithful):
    """Remembers the last call by its first 200 characters and its length."""

    last = (None, None)

    def encode(self, text):
        key = (text[:200], len(text))
        if self.last[0] != key:
            self.last = (key, self.ids(text))
        return self.last[1]


class Raises(Faithful):
    def encode(self, text):
        if "\x00" in text:
            raise ValueError("embedded null")
        return self.ids(text)


class Aborts(Faithful):
    def encode(self, text):
        if "\t" * 20 in text:
            os.abort()
        return self.ids(text)


class Hangs(Faithful):
    def encode(self, text):
        while "\u2028" in text:
            time.sleep(1)
        return self.ids(text)


class Hoards(Faithful):
    def encode(self, text):
        hoard = []
        while "\x0b" in text:
            hoard.append(b"x" * (32 << 20))
        return self.ids(text)


class AbortsWhenFull(Faithful):
    calls = 0

    def encode(self, text):
        self.calls += 1
        if self.calls == 700:
            os.abort()
        return self.ids(text)


class WrongNowAndThen(Faithful):
    def encode(self, text):
        return self.ids(text) + [0] * (len(text) > 1 and int.from_bytes(os.urandom(2)) < 40)


class Backtracks(Faithful):
    def encode(self, text):
        if run := re.search("\t{16,}", text):
            time.sleep(1e-6 * 2 ** min(len(run[0]), 30))
        return self.ids(text)


class TwoBugs(Faithful):
    """Cuts runs of more than 300 spaces, and reads a no-break space as a space."""

    def encode(self, text):
        return self.ids(re.sub(" {301,}", " " * 300, text).replace("\xa0", " "))


class Quadratic(Faithful):
    def encode(self, text):
        for run in re.findall("[a-z]{1000,}", text):
            sum(run.count("\n", i) for i in range(0, len(run), 2))
            sum(len(run[i:].upper()) for i in range(len(run)))
        return self.ids(text)


class IgnoresSkip(Faithful):
    def decode(self, ids, skip_special_tokens):
        return super().decode(ids, False)


class BatchPads(Faithful):
    def encode_batch(self, texts):
        rows = [self.ids(text) for text in texts]
        return [row + [0] * (max(map(len, rows)) - len(row)) for row in rows]


class SharedBuffer(Faithful):
    """Claims to be thread-safe, and is not."""

    thread_safe = True

    def encode(self, text):
        self.buffer = self.ids(text)
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.001)
        return self.buffer


class AlwaysBos(Faithful):
    """Puts an extra id before every text, as a wrongly configured backend would."""

    def encode(self, text):
        return [1, *self.ids(text)]


class NearlyAlwaysWrong(Faithful):
    def encode(self, text):
        return self.ids(text) if text in ("a", "Hello world") else [*self.ids(text), 1]


class AbortsNowAndThen(Faithful):
    def encode(self, text):
        if int.from_bytes(os.urandom(2)) < 13:
            os.abort()
        return self.ids(text)


class RaisesOnce(Faithful):
    """Fails one call in all, in whichever process makes it. No replay can show it again."""

    calls = 0

    def encode(self, text):
        self.calls += 1
        flag = Path(__file__).with_suffix(".raised")
        if self.calls > 500 and not flag.exists():
            flag.touch()
            raise RuntimeError("already borrowed")
        return self.ids(text)


class DeclinesNearlyAll(Faithful):
    def encode(self, text):
        if len(text) > 1 and text not in ("Hello world", "The answer is 42.", "one two three"):
            raise NotImplementedError("longer text")
        return self.ids(text)


class Sluggish(Faithful):
    def encode(self, text):
        time.sleep(0.05)
        return self.ids(text)


class DropsSpacesAndBell(Faithful):
    """One bug that hits most texts, and a rare one with the same symptom."""

    def encode(self, text):
        keeps_spaces = text in ("Hello world", "The answer is 42.", "one two three")
        return self.ids((text if keeps_spaces else text.replace(" ", "")).replace("\a", ""))


class DropsCarriageReturnAndHangs(DropsCarriageReturn):
    def encode(self, text):
        if "\x1b" in text:
            Path(__file__).with_suffix(".hung").touch()
            time.sleep(1000)
        return super().encode(text)


class RaisesOnCarriageReturn(Faithful):
    def encode(self, text):
        if "\r\n" in text:
            raise ValueError("a line end of another system")
        return self.ids(text)


class QuadraticTwice(Quadratic):
    def encode(self, text):
        for run in re.findall(" {1000,}", text):
            sum(len(run[i:].upper()) for i in range(len(run)))
        return super().encode(text)


class CutsALineEnd(Faithful):
    """Chunks of 2,741 characters are joined rightly, unless their edge is between two line ends."""

    def encode(self, text):
        edges = [at for at in range(2741, len(text), 2741) if text[at - 1 : at + 1] == "\n\n"]
        return [id_ for a, b in zip([0, *edges], [*edges, None], strict=True) for id_ in self.ids(text[a:b])]


class UsesAThread(Faithful):
    """No bug. Text of 1,234 characters or more is encoded on another thread."""

    def encode(self, text):
        if len(text) < 1234:
            return self.ids(text)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(self.ids, text).result()
