"""The C API of onnxruntime-extensions, on a model's folder. The wheels have it from 0.15 on."""

import json
from typing import Any

from onnxruntime_extensions import pp_api

from tokfuzz.backends.libraries.loader import Files, Operations, adapter


def refuse_other_files(files: Files) -> None:
    if not (files.has_file("tokenizer.json") and files.has_file("tokenizer_config.json")):
        raise NotImplementedError(
            "needs tokenizer.json and tokenizer_config.json, as `tokfuzz convert` writes"
        )
    model = files.document["model"]
    if "merges" not in model and isinstance(model["vocab"], dict):
        raise NotImplementedError("reads only BPE and Unigram; convert=own runs WordPiece as an ONNX graph")
    if "merges" in model and "type" not in model:
        raise NotImplementedError('it needs a "type" in the "model" of tokenizer.json; convert=own does not')


def refuse_empty_batch(batch: list[Any]) -> None:
    if not batch:
        raise NotImplementedError("an empty batch")


@adapter("onnxruntime-extensions")
def load(files: Files) -> Operations:
    refuse_other_files(files)
    tokenizer = pp_api.Tokenizer(str(files.folder))
    # The options belong to the tokenizer, so calls on several threads would change each other's.
    thread_safe = False

    def tokenize(texts: list[str], add_special_tokens: bool) -> Any:
        tokenizer.update_options({"add_special_tokens": add_special_tokens})
        return tokenizer.tokenize(texts)

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenize([text], add_special_tokens)[0]

    def encode_batch(texts: list[str]) -> Any:
        refuse_empty_batch(texts)
        return tokenize(texts, False)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        tokenizer.update_options({"skip_special_tokens": skip_special_tokens})
        return tokenizer.detokenize(ids)[0]

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        refuse_empty_batch(batch)
        tokenizer.update_options({"skip_special_tokens": skip_special_tokens})
        return pp_api.batch_detokenize(tokenizer.tokenizer, batch)

    if files.description["chat_template"]:

        def chat(
            messages: list[Any],
            tools: list[Any] | None,
            add_generation_prompt: bool,
            continue_final_message: bool,
            chat_template_kwargs: dict[str, Any],
        ) -> Any:
            if continue_final_message or chat_template_kwargs:
                raise NotImplementedError("continue_final_message and template arguments")
            return encode(
                tokenizer.apply_chat_template(
                    json.dumps(messages),
                    tools=json.dumps(tools) if tools else "",
                    add_generation_prompt=add_generation_prompt,
                )
            )

    return locals()
