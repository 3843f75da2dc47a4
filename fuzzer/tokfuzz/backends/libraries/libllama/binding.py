"""Calls the tokenizer in llama.cpp's shared library through its C API, which needs no compiler."""

import ctypes
from ctypes import c_bool, c_char_p, c_int32, c_void_p
from pathlib import Path
from typing import Any


class ModelParameters(ctypes.Structure):
    """Room for `llama_model_params`, whose fields differ from release to release."""

    _fields_ = (("words", ctypes.c_uint64 * 32),)


def declare(function: Any, result: Any, *parameters: Any) -> None:
    function.restype = result
    function.argtypes = parameters


def open_library(path: str) -> Any:
    llama = ctypes.CDLL(str(Path(path).absolute()))
    declare(llama.llama_model_default_params, ModelParameters)
    declare(llama.llama_model_load_from_file, c_void_p, c_char_p, ModelParameters)
    declare(llama.llama_model_get_vocab, c_void_p, c_void_p)
    declare(llama.llama_model_chat_template, c_char_p, c_void_p, c_char_p)
    declare(llama.llama_vocab_type, c_int32, c_void_p)
    declare(llama.llama_vocab_n_tokens, c_int32, c_void_p)
    declare(llama.llama_vocab_bos, c_int32, c_void_p)
    declare(llama.llama_vocab_eos, c_int32, c_void_p)
    declare(llama.llama_vocab_get_attr, c_int32, c_void_p, c_int32)
    declare(llama.llama_vocab_get_text, c_char_p, c_void_p, c_int32)
    declare(llama.llama_tokenize, c_int32, c_void_p, c_char_p, c_int32, c_void_p, c_int32, c_bool, c_bool)
    declare(llama.llama_detokenize, c_int32, c_void_p, c_void_p, c_int32, c_void_p, c_int32, c_bool, c_bool)
    declare(llama.llama_token_to_piece, c_int32, c_void_p, c_int32, c_void_p, c_int32, c_int32, c_bool)
    return llama


def load_vocabulary(llama: Any, path: str) -> Any:
    """A `llama_model` without weights. Its parameter `vocab_only` is the first byte after four null pointers."""
    parameters = llama.llama_model_default_params()
    words = parameters.words
    words[next(i for i in range(4, len(words)) if words[i] and not any(words[i - 4 : i]))] |= 1
    model = llama.llama_model_load_from_file(path.encode(errors="surrogateescape"), parameters)
    if not model:
        raise RuntimeError("llama.cpp refuses the file")
    return model


def filled(item: Any, room: int, fill: Any) -> Any:
    """What `fill(buffer, room)` writes. If it needs more room, it returns that amount with a minus sign."""
    buffer = (item * room)()
    while (count := fill(buffer, len(buffer))) < 0:
        buffer = (item * -count)()
    return buffer[:count]


def tokenize(llama: Any, vocab: Any, text: str, add_special: bool, parse_special: bool) -> Any:
    data = text.encode()
    return filled(
        c_int32,
        len(data) + 8,
        lambda ids, room: llama.llama_tokenize(vocab, data, len(data), ids, room, add_special, parse_special),
    )


def piece(llama: Any, vocab: Any, token: int) -> Any:
    return filled(
        ctypes.c_char, 64, lambda out, room: llama.llama_token_to_piece(vocab, token, out, room, 0, True)
    )


def detokenize(llama: Any, vocab: Any, ids: list[int]) -> Any:
    tokens = (c_int32 * len(ids))(*ids)
    return filled(
        ctypes.c_char,
        8 * len(ids) + 8,
        lambda out, room: llama.llama_detokenize(vocab, tokens, len(ids), out, room, False, True),
    )
