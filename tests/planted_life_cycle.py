"""PLANTED bugs in copying a tokenizer and in adding tokens. Each class is a faithful wrapper with one fault put in."""

from pathlib import Path

from tokenizers import AddedToken, Tokenizer


class Faithful:
    """No bug."""

    def __init__(self, path=None, text=None):
        text = text or min(Path(path).rglob("tokenizer.json")).read_text("utf-8")
        self.tokenizer = Tokenizer.from_str(text)

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids, skip_special_tokens):
        return self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    def saved(self, way):
        return self.tokenizer.to_str()

    def copy_by(self, way):
        return type(self)(text=self.saved(way))

    def with_tokens(self, tokens):
        extended = Faithful.copy_by(self, "")
        extended.tokenizer.add_tokens([AddedToken(**token) for token in tokens])
        return extended


class PickleForgetsSpecial(Faithful):
    def saved(self, way):
        text = super().saved(way)
        return text.replace('"special":true', '"special":false') if way == "pickle" else text


class CopyForgetsRstrip(Faithful):
    def saved(self, way):
        text = super().saved(way)
        return text.replace('"rstrip":true', '"rstrip":false') if way else text


class IgnoresLstrip(Faithful):
    def with_tokens(self, tokens):
        return super().with_tokens([token | {"lstrip": False} for token in tokens])
