"""PLANTED bugs that show without a second implementation. Each class is a wrapper of tokenizers with one fault."""

import os
from pathlib import Path

from tokenizers import Tokenizer


class Faithful:
    """No bug."""

    def __init__(self, path):
        file = str(min(Path(path).rglob("tokenizer.json")))
        self.tokenizer, self.plain = Tokenizer.from_file(file), Tokenizer.from_file(file)
        self.plain.encode_special_tokens = True

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids, skip_special_tokens):
        return self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)


class Raises(Faithful):
    def encode(self, text):
        if "\x00" in text:
            raise ValueError("embedded null")
        return super().encode(text)


class DropsBell(Faithful):
    def encode(self, text):
        return super().encode(text.replace("\a", ""))


class OffsetsAbort(Faithful):
    def encode_offsets(self, text):
        os.abort()


class OrdinaryCutsAtTabs(Faithful):
    """Its ids still decode to the text."""

    def encode_ordinary(self, text):
        lines = text.replace("\t", "\t\0").split("\0") if "\0" not in text else [text]
        return [i for line in lines for i in self.plain.encode(line, add_special_tokens=False).ids]


class JoinsSegments(Faithful):
    def encode_ordinary(self, text):
        return self.plain.encode(text, add_special_tokens=False).ids

    def encode_segments(self, segments):
        return self.encode("".join(segment["text"] for segment in segments))


class StreamDropsTabs(Faithful):
    def decode_stream(self, ids, skip_special_tokens):
        yield self.decode(ids, skip_special_tokens).replace("\t", "")


class AbortsPastTheTable(Faithful):
    def decode(self, ids, skip_special_tokens):
        if self.tokenizer.get_vocab_size() + 700 in ids:
            os.abort()
        return super().decode(ids, skip_special_tokens)


class RemembersAnEscape(Faithful):
    """After one escape character it never merges again. Its ids still decode to the text."""

    broken = False

    def encode(self, text):
        pieces = text if self.broken and text.isascii() and "<" not in text else [text]
        self.broken |= "\x1b" in text
        return [i for piece in pieces for i in Faithful.encode(self, piece)]
