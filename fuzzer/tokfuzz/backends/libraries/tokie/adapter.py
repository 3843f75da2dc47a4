"""tokie, on `tokenizer.json`. Its offsets count bytes of the normalized text, so they are left out."""

from typing import Any

import tokie

from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import refuse_padded_batch


def _ids_of(encoding: Any) -> Any:
    """Early releases return a list of ids in place of an encoding."""
    return getattr(encoding, "ids", encoding)


def _text_of(decoded: str | None) -> str:
    if decoded is None:
        raise ValueError("the ids are not valid UTF-8")
    return decoded


@adapter("tokie")
def load(files: Files) -> Operations:
    tokenizer = tokie.Tokenizer.from_json(files.json_file)

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return _ids_of(tokenizer.encode(text, add_special_tokens))

    def encode_batch(texts: list[str]) -> list[Any]:
        refuse_padded_batch(tokenizer)
        return [_ids_of(one) for one in tokenizer.encode_batch(texts, False)]

    def decode(ids: list[int], skip_special_tokens: bool) -> str:
        return _text_of(tokenizer.decode(files.without_special(ids) if skip_special_tokens else ids))

    return locals()
