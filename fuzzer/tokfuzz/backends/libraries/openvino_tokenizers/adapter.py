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

_OUTPUTS = {"ids": "input_ids", "type_ids": "token_type_ids", "attention_mask": "attention_mask"}


def compiled(model: Any) -> Any:
    """Compiling starts threads, so it waits for the first call."""
    return cache(lambda: openvino.Core().compile_model(model, "CPU"))


def refuse_final_nul(*texts: str) -> None:
    if any(text.endswith("\0") for text in texts):
        raise NotImplementedError("texts pass through NumPy, which drops a NUL at the end")


def ids_of(model: Any, texts: list[str]) -> list[Any]:
    refuse_final_nul(*texts)
    result = model()(openvino.Tensor(texts))
    return [
        ids[mask == 1].tolist()
        for ids, mask in zip(result["input_ids"], result["attention_mask"], strict=True)
    ]


def texts_of(model: Any, batch: list[list[int]]) -> Any:
    return model()(openvino.Tensor(numpy.array(batch, dtype="int64")))["string_output"].tolist()


@adapter("openvino-tokenizers")
def load(files: Files) -> Operations:
    # The generic class takes the file as it is. A model's own class may rebuild it, and bring bugs of its own.
    original = PreTrainedTokenizerFast(
        tokenizer_file=files.json_file, model_input_names=["input_ids", "token_type_ids", "attention_mask"]
    )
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

    has_pair_template = "pair" in (files.document["post_processor"] or {})

    for_pairs = cache(
        lambda add: compiled(
            openvino_tokenizers.convert_tokenizer(original, number_of_inputs=2, add_special_tokens=add)
        )
    )

    if hasattr(openvino_tokenizers, "tokenizer_transformations") and has_pair_template:
        # Truncation and padding are fixed at conversion too, which takes too long for each call.
        def encode_inputs(text: str, pair: str | None, add_special_tokens: bool, output: str) -> Any:
            if pair is None or output == "offsets":
                raise NotImplementedError("only the ids, type ids and mask of a pair")
            refuse_final_nul(text, pair)
            result = for_pairs(add_special_tokens)()([openvino.Tensor([text]), openvino.Tensor([pair])])
            return result[_OUTPUTS[output]].tolist()

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        if len(set(map(len, batch))) != 1:
            raise NotImplementedError("a batch is one tensor, so its lists must have one length")
        return texts_of((with_options if skip_special_tokens else plain)[1], batch)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        refuse_final_nul(original.backend_tokenizer.decode(ids, skip_special_tokens))
        return texts_of((with_options if skip_special_tokens else plain)[1], [ids])[0]

    return locals()
