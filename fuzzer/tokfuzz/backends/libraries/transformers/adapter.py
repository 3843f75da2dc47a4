"""transformers' AutoTokenizer, from 4.44 to 5.x, offline."""

import inspect
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerBase

from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter

_NEEDS_TRUST = "this tokenizer is the model's own Python code, which runs only with --trust-remote-code"


def _is_models_own(code: Any) -> bool:
    return bool(code.__module__.startswith("transformers_modules"))


def _has_image(content: Any) -> bool:
    return isinstance(content, list) and any(part.get("type") == "image" for part in content)


def refuse_other_ids(tokenizer: Any, model_file: str) -> None:
    """Several models' classes give the pieces other ids, and tokfuzz knows only how XLM-R does that."""
    import sentencepiece

    model = sentencepiece.SentencePieceProcessor(model_file=model_file)
    middle = len(model) // 2
    if tokenizer.convert_tokens_to_ids(model.id_to_piece(middle)) != middle:
        raise NotImplementedError(
            f"{type(tokenizer).__name__} numbers the pieces otherwise than the SentencePiece model does; "
            "put the model's tokenizer.json beside it"
        )


def operations_of(tokenizer: Any, files: Files) -> Operations:
    if files.format == "sentencepiece":
        refuse_other_ids(tokenizer, files.model_file)
    if files.config.get("clean_up_tokenization_spaces"):
        # The model asks for this clean-up, but no other library reads the setting.
        tokenizer.clean_up_tokenization_spaces = False

    # The first call turns off the file's truncation and padding, which would disturb calls on other threads.
    inner = getattr(tokenizer, "backend_tokenizer", None)
    thread_safe = not (getattr(inner, "truncation", None) or getattr(inner, "padding", None))
    can_continue = "continue_final_message" in inspect.signature(tokenizer.apply_chat_template).parameters
    is_whisper = "decode_with_timestamps" in inspect.signature(tokenizer.decode).parameters

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenizer.encode(text, add_special_tokens=add_special_tokens)

    def encode_batch(texts: list[str]) -> Any:
        if not texts:
            raise NotImplementedError("an empty batch")
        return tokenizer(texts, add_special_tokens=False)["input_ids"]

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        # Whisper's own `decode` drops timestamps and the previous prompt by design, so it is bypassed.
        if is_whisper if IN_HOST else files.has_marker("<|notimestamps|>"):
            return PreTrainedTokenizerBase.decode(tokenizer, ids, skip_special_tokens=skip_special_tokens)
        return tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    if tokenizer.chat_template or _is_models_own(type(tokenizer).apply_chat_template):

        def chat(
            messages: list[Any],
            tools: list[Any] | None,
            add_generation_prompt: bool,
            continue_final_message: bool,
            chat_template_kwargs: dict[str, Any],
        ) -> Any:
            if continue_final_message and not can_continue:
                raise NotImplementedError("continue_final_message")
            if not tokenizer.chat_template and any(_has_image(one.get("content")) for one in messages):
                raise NotImplementedError("the model's processor expands images, not its tokenizer")
            return tokenizer.apply_chat_template(
                messages,
                tools=tools,
                add_generation_prompt=add_generation_prompt,
                tokenize=True,
                return_dict=False,
                **chat_template_kwargs | {"continue_final_message": True}
                if continue_final_message
                else chat_template_kwargs,
            )

    return locals()


@adapter("transformers")
def load(files: Files) -> Operations:
    # With neither the model's code nor its own tokenizer.json, transformers would guess a split pattern.
    needs_own_code = files.format == "ranks" and not Path(files.folder, "tokenizer.json").exists()
    if needs_own_code and not files.options["trust_remote_code"]:
        raise NotImplementedError("reads a rank file only through the model's code: pass --trust-remote-code")
    try:
        tokenizer = AutoTokenizer.from_pretrained(
            files.folder, trust_remote_code=files.options["trust_remote_code"], local_files_only=True
        )
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise NotImplementedError(_NEEDS_TRUST) from error
        raise
    if needs_own_code and not _is_models_own(type(tokenizer)):
        raise NotImplementedError("reads a rank file only through the model's code, and this model has none")
    return operations_of(tokenizer, files)
