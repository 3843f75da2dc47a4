"""kitoken, on the model's own file. It guesses a rank file's pattern and markers, so that takes `convert=own`."""

import tempfile
from typing import Any

import kitoken

from tokfuzz.backends.libraries.copies import refuse_skipping
from tokfuzz.backends.libraries.loader import Files, Operations, adapter


@adapter("kitoken")
def load(files: Files) -> Operations:
    if files.options.get("convert") == "own":
        tokenizer = kitoken.Kitoken.from_tiktoken_file(files.rank_file)
    elif files.format == "sentencepiece":
        tokenizer = kitoken.Kitoken.from_sentencepiece_file(files.model_file)
    elif files.format == "tekken":
        tokenizer = kitoken.Kitoken.from_tekken_file(files.model_file)
    else:
        tokenizer = kitoken.Kitoken.from_tokenizers_file(files.json_file)

    def encode(text: str) -> Any:
        return tokenizer.encode(text, True)

    def encode_batch(texts: list[str]) -> Any:
        return tokenizer.encode_all(texts, True)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        # kitoken's option to skip markers ignores the file's `special` flags, so the adapter drops the ids.
        return tokenizer.decode(files.without_special(ids) if skip_special_tokens else ids, True).decode(
            errors="replace"
        )

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        return [data.decode(errors="replace") for data in tokenizer.decode_all(batch, True)]

    def copy_by(source: Any, way: str) -> Any:
        if way != "save":
            raise NotImplementedError(f"copying by {way}")
        with tempfile.TemporaryDirectory() as place:
            source.to_file(f"{place}/saved")
            return kitoken.Kitoken.from_file(f"{place}/saved")

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        return source.encode(text, True)

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        refuse_skipping(skip_special_tokens)
        return source.decode(ids, True).decode(errors="replace")

    return locals()
