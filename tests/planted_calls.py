"""Planted bugs in pairs, truncation, positions, counts, batch decoding and lookups.

A test appends this file to `benchmarks/faithful_wrapper.py`, whose classes it builds on.
"""

from faithful_wrapper import OnTokenizers, load_tokenizer


class Faithful(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))


class OnlyTruncates(Faithful):
    """It has no bug, and offers a small part of `encode_inputs`."""

    def encode_inputs(self, text, max_length):
        return [self.encode(text)[: max_length or None]]


class SecondTextHasTypeZero(Faithful):
    def encode_inputs(self, text, pair=None, add_special_tokens=False, max_length=0, output="ids"):
        (row,) = super().encode_inputs(text, pair, add_special_tokens, max_length, output=output)
        return [[0] * len(row) if output == "type_ids" else row]


class IgnoresTheSide(Faithful):
    def encode_inputs(self, text, pair=None, max_length=0, truncation_side="right", output="ids"):
        return super().encode_inputs(text, pair, max_length=max_length, output=output)


class AttendsToPadding(Faithful):
    def encode_inputs(self, text, max_length=0, pad_to=0, output="ids"):
        (row,) = super().encode_inputs(text, max_length=max_length, pad_to=pad_to, output=output)
        return [[1] * len(row) if output == "attention_mask" else row]


class DropsAnEmptyPair(Faithful):
    def encode_inputs(self, text, pair=None, add_special_tokens=False):
        return super().encode_inputs(text, pair or None, add_special_tokens)


class CountsLineBreaks(Faithful):
    def count_tokens(self, text):
        return len(self.encode(text.replace("\n", " x ")))


class LineBreaksAreWords(Faithful):
    def encode_word_ids(self, text):
        return super().encode_word_ids(text.replace("\n", " x "))


class BatchDropsEmptyLists(Faithful):
    def decode_batch(self, batch, skip_special_tokens):
        return super().decode_batch([ids for ids in batch if ids], skip_special_tokens)


class BatchAlwaysSkips(Faithful):
    def decode_batch(self, batch, skip_special_tokens):
        return super().decode_batch(batch, True)


class LookupMissesMarkers(Faithful):
    def token_to_id(self, token):
        return None if token in ("[CLS]", "[SEP]", "[PAD]", "[UNK]", "[MASK]") else super().token_to_id(token)


class UnknownIdsWrap(Faithful):
    def id_to_token(self, number):
        return super().id_to_token(number % self.vocab_size())


class SizeIsLastId(Faithful):
    def vocab_size(self):
        return super().vocab_size() - 1


class StreamForgetsThePrompt(Faithful):
    def decode_stream(self, ids, skip_special_tokens, prompt_ids=()):
        yield self.decode(ids, skip_special_tokens)


class OffsetsInBytes(Faithful):
    def encode_offsets(self, text):
        return [[len(text[:edge].encode()) for edge in span] for span in super().encode_offsets(text)]
