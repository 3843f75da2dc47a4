"""The C++ classes of pytorch-tokenizers, from 1.0. Its Python classes only wrap other libraries."""

from typing import Any

from pytorch_tokenizers import pytorch_tokenizers_cpp

from tokfuzz.backends.libraries.loader import Files, Operations, adapter


def bytes_of(tokenizer: Any, token: int) -> bytes:
    """C++ gives a token's bytes. If they are only part of a character, Python has them in the error."""
    try:
        return bytes(tokenizer.decode(token).encode())
    except UnicodeDecodeError as error:
        return error.object


def text_of(tokenizer: Any, ids: list[int]) -> str:
    return b"".join(bytes_of(tokenizer, token) for token in ids).decode(errors="replace")


def in_order_of_ids(specials: dict[str, int], first: int) -> list[str]:
    """The class numbers its markers from the end of the ranks, so unused ids need a name too."""
    names = {token: text for text, token in specials.items()}
    return [names.get(token, f"<|no marker {token}|>") for token in range(first, max([first, *names]) + 1)]


def _on_ranks(files: Files) -> Operations:
    if files.specials and min(files.specials.values()) < len(files.ranks):
        raise NotImplementedError("its markers can only follow the ranks")
    tokenizer = pytorch_tokenizers_cpp.Tiktoken(
        files.pattern, in_order_of_ids(files.specials, len(files.ranks)), 0, 0
    )
    tokenizer.load(files.rank_file)

    def encode(text: str) -> Any:
        return tokenizer.encode(text)

    def vocab_size() -> Any:
        return tokenizer.vocab_size()

    def decode(ids: list[int], skip_special_tokens: bool) -> str:
        return text_of(tokenizer, files.without_special(ids) if skip_special_tokens else ids)

    return locals()


def _on_json(files: Files) -> Operations:
    tokenizer = pytorch_tokenizers_cpp.HFTokenizer()
    tokenizer.load(files.json_file)

    def encode(text: str) -> Any:
        return tokenizer.encode(text)

    def vocab_size() -> Any:
        return tokenizer.vocab_size()

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        if hasattr(pytorch_tokenizers_cpp.HFTokenizer, "decode_batch"):
            return tokenizer.decode_batch(ids, skip_special_tokens)
        return text_of(tokenizer, files.without_special(ids) if skip_special_tokens else ids)

    return locals()


def _on_model_file(files: Files) -> Operations:
    tokenizer = (
        pytorch_tokenizers_cpp.Tekken() if files.format == "tekken" else pytorch_tokenizers_cpp.SPTokenizer()
    )
    tokenizer.load(files.model_file)

    def encode(text: str) -> Any:
        return tokenizer.encode(text)

    def vocab_size() -> Any:
        return tokenizer.vocab_size()

    # SentencePiece's class decodes one token at a time, and Python cannot tell it which one comes first.
    if files.format == "tekken":

        def decode(ids: list[int], skip_special_tokens: bool) -> str:
            return text_of(tokenizer, files.without_special(ids) if skip_special_tokens else ids)

    return locals()


@adapter("pytorch-tokenizers")
def load(files: Files) -> Operations:
    if files.format == "ranks":
        return _on_ranks(files)
    return _on_json(files) if files.format == "json" else _on_model_file(files)
