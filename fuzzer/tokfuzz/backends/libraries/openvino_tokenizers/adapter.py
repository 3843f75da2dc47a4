"""OpenVINO Tokenizers, from 2024.4, on its own conversion of `tokenizer.json`."""

import sys
from functools import cache
from importlib import import_module
from typing import Any

import numpy
from transformers import PreTrainedTokenizerFast

from tokfuzz.backends.libraries.loader import Files, Operations, adapter

# Importing openvino sends telemetry. Every release falls back to a stub if that package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
openvino = import_module("openvino")
openvino_tokenizers = import_module("openvino_tokenizers")


def compiled(model: Any) -> Any:
    """Compiling starts threads, so it waits for the first call."""
    return cache(lambda: openvino.Core().compile_model(model, "CPU"))


def ids_of(model: Any, texts: list[str]) -> list[Any]:
    result = model()(openvino.Tensor(texts))
    return [
        ids[mask == 1].tolist()
        for ids, mask in zip(result["input_ids"], result["attention_mask"], strict=True)
    ]


def text_of(model: Any, ids: list[int]) -> str:
    return str(model()(openvino.Tensor(numpy.array([ids], dtype="int64")))["string_output"][0])


@adapter("openvino-tokenizers")
def load(files: Files) -> Operations:
    # The generic class takes the file as it is. A model's own class may rebuild it, and bring bugs of its own.
    original = PreTrainedTokenizerFast(tokenizer_file=files.json_file)
    cleans_up = (files.document["decoder"] or {}).get("cleanup", False)
    # Both options are fixed at conversion, so there is a pair of models with them and a pair without.
    with_options = [
        compiled(model)
        for model in openvino_tokenizers.convert_tokenizer(
            original, with_detokenizer=True, clean_up_tokenization_spaces=cleans_up
        )
    ]
    plain = [
        compiled(model)
        for model in openvino_tokenizers.convert_tokenizer(
            original,
            with_detokenizer=True,
            clean_up_tokenization_spaces=cleans_up,
            add_special_tokens=False,
            skip_special_tokens=False,
        )
    ]
    # A compiled model that is called directly has one request, which threads cannot share.
    thread_safe = False

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return ids_of((with_options if add_special_tokens else plain)[0], [text])[0]

    def encode_batch(texts: list[str]) -> Any:
        if not texts:
            raise NotImplementedError("an empty batch")
        return ids_of(plain[0], texts)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return text_of((with_options if skip_special_tokens else plain)[1], ids)

    return locals()
