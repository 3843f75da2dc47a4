"""PLANTED bugs on the built-in tokenizer, from which the frozen samples and pins were made.

Frozen findings record what these classes answer, so add classes here and never change one.
A backend file is this source followed by `load = CLASS`.
"""

import base64
import json
import os
import re
from pathlib import Path

import tiktoken

SPLIT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Faithful:
    """No bug. It uses the reference's own library, so that only a planted bug can make the two differ."""

    def __init__(self, path):
        lines = Path(path, "tiktoken.model").read_bytes().splitlines()
        ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
        added = json.loads(Path(path, "tokenizer_config.json").read_bytes())["added_tokens_decoder"]
        self.markers = {entry["content"]: int(number) for number, entry in added.items()}
        self.encoding = tiktoken.Encoding(
            "planted", pat_str=SPLIT_PATTERN, mergeable_ranks=ranks, special_tokens=self.markers
        )

    def encode(self, text):
        return self.encoding.encode(text, allowed_special="all")


# Each pair below is one bug, and then the same backend with a second, independent bug of the same symptom.


class DropsFormFeed(Faithful):
    def encode(self, text):
        return super().encode(text.replace("\f", ""))


class AlsoDropsEscape(DropsFormFeed):
    def encode(self, text):
        return super().encode(text.replace("\x1b", ""))


class ShortensSpaceRuns(Faithful):
    def encode(self, text):
        return super().encode(re.sub(" {201,}", " " * 200, text))


class AlsoShortensNewlineRuns(ShortensSpaceRuns):
    def encode(self, text):
        return super().encode(re.sub("\n{201,}", "\n" * 200, text))


class LosesLastIdOfLongText(Faithful):
    def encode(self, text):
        ids = super().encode(text)
        return ids[:-1] if len(text.encode(errors="replace")) >= 600 else ids


class AlsoLosesLastIdAfterDigits(LosesLastIdOfLongText):
    def encode(self, text):
        ids = super().encode(text)
        return ids[:-1] if re.search("[0-9]{460}", text) else ids


class CachesByStart(Faithful):
    """Repeats its last answer for a text of the same length that starts with the same 64 characters."""

    last_text, last_ids = "", ()

    def looks_like_last(self, text):
        return text[:64] == self.last_text[:64]

    def encode(self, text):
        if len(text) != len(self.last_text) or not self.looks_like_last(text):
            self.last_ids = super().encode(text)
        self.last_text = text
        return list(self.last_ids)


class AlsoCachesByEnd(CachesByStart):
    def looks_like_last(self, text):
        return super().looks_like_last(text) or text[-64:] == self.last_text[-64:]


class DecodeDropsThinkMarker(Faithful):
    def decode(self, ids):
        if any(number >= self.encoding.n_vocab for number in ids):
            raise NotImplementedError("unknown ids")
        return self.encoding.decode([number for number in ids if number != self.markers["<think>"]])


class AlsoDropsToolMarker(DecodeDropsThinkMarker):
    def decode(self, ids):
        return super().decode([number for number in ids if number != self.markers["[TOOL]"]])


class ChatDropsSystemTurns(Faithful):
    dropped_roles = ("system",)

    def chat(self, messages, tools, add_generation_prompt, continue_final_message, chat_template_kwargs):
        if continue_final_message:
            raise NotImplementedError("continue_final_message")
        prompt = "<|bos|>"
        for message in messages:
            content = message.get("content") or ""
            if not isinstance(content, str):
                content = "".join(part["text"] for part in content if part["type"] == "text")
            if message["role"] not in self.dropped_roles:
                prompt += f"<|turn|>{message['role']}\n{content}<|end_turn|>\n"
        return self.encode(prompt + ("<|turn|>assistant\n" if add_generation_prompt else ""))


class AlsoDropsToolTurns(ChatDropsSystemTurns):
    dropped_roles = ("system", "tool")


class BatchEndsFourthRow(Faithful):
    """Appends an end-of-text id to the fourth row of a batch, whatever the texts are."""

    def gets_end_id(self, index, text):
        return index == 3

    def encode_batch(self, texts):
        end = [self.markers["<|eos|>"]]
        return [self.encode(text) + end * self.gets_end_id(index, text) for index, text in enumerate(texts)]


class AlsoEndsRowsWithNewline(BatchEndsFourthRow):
    def gets_end_id(self, index, text):
        return super().gets_end_id(index, text) or "\n" in text


class CutsAt64Ids(Faithful):
    def encode(self, text):
        return super().encode(text)[:64]


class AlsoCutsAtNull(CutsAt64Ids):
    def encode(self, text):
        return super().encode(text.partition("\0")[0])


class RaisesOnNull(Faithful):
    refused = "\0"

    def encode(self, text):
        if any(character in text for character in self.refused):
            raise ValueError("PLANTED: the scanner reached a state that it does not know")
        return super().encode(text)


class AlsoRaisesOnEscape(RaisesOnNull):
    refused = "\0\x1b"


class AbortsOnDelete(Faithful):
    fatal = "\x7f"

    def encode(self, text):
        if any(character in text for character in self.fatal):
            os.abort()
        return super().encode(text)


class AlsoAbortsOnEscape(AbortsOnDelete):
    fatal = "\x7f\x1b"


# The classes below fill the sample folder with findings of several kinds.


class SeveralBugs(AlsoDropsEscape, RaisesOnNull, AbortsOnDelete):
    pass


class TwoDecodeBugs(DecodeDropsThinkMarker):
    """A campaign that stops at its first finding leaves the other bug waiting for triage."""

    def decode(self, ids):
        if self.markers["[TOOL]"] in ids:
            raise ValueError("PLANTED: this marker has no text")
        return super().decode(ids)


class MisreadsPrivatePrompt(Faithful):
    """Wrong on a word that only the sample's private prompt holds."""

    def encode(self, text):
        return super().encode(text.replace("Zq7Vault", "Vault"))


class IgnoresTruncation:
    """Right on the tokenizer as it is, and wrong on a variant with a truncation block."""

    def __init__(self, path):
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(str(min(Path(path).rglob("tokenizer.json"))))
        self.tokenizer.no_truncation()

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids
