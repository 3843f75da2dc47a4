"""transformers' AutoTokenizer, from 4.28 to 5.x, offline."""

import copy
import inspect
import tempfile
from pathlib import Path
from typing import Any

from transformers import AddedToken, AutoTokenizer, PreTrainedTokenizerBase

from tokfuzz.backends.libraries.copies import python_copy
from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter

_FIELDS = {"ids": "input_ids", "type_ids": "token_type_ids", "offsets": "offset_mapping"}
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


def _reloaded(source: Any) -> Any:
    with tempfile.TemporaryDirectory() as place:
        source.save_pretrained(place)
        return type(source).from_pretrained(place)


def operations_of(tokenizer: Any, files: Files) -> Operations:
    if files.format == "sentencepiece":
        refuse_other_ids(tokenizer, files.model_file)
    if files.options.get("use_fast") and files.has_file("vocab.txt"):
        # In a slow WordPiece tokenizer, the clean-up does the work of the fast one's decoder.
        tokenizer.clean_up_tokenization_spaces = True
    elif files.config.get("clean_up_tokenization_spaces"):
        # The model asks for this clean-up, but no other library reads the setting.
        tokenizer.clean_up_tokenization_spaces = False

    # The first call turns off the file's truncation and padding, which would disturb calls on other threads.
    inner = getattr(tokenizer, "backend_tokenizer", None)
    thread_safe = not (getattr(inner, "truncation", None) or getattr(inner, "padding", None))
    render = getattr(type(tokenizer), "apply_chat_template", None)  # Chat templates came with release 4.34.
    can_continue = render is not None and "continue_final_message" in inspect.signature(render).parameters
    is_whisper = "decode_with_timestamps" in inspect.signature(tokenizer.decode).parameters

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenizer.encode(text, add_special_tokens=add_special_tokens)

    def encode_batch(texts: list[str]) -> Any:
        if not texts:
            raise NotImplementedError("an empty batch")
        return tokenizer(texts, add_special_tokens=False)["input_ids"]

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return decode_with(tokenizer, ids, skip_special_tokens)

    def with_tokens(tokens: list[Any]) -> Any:
        extended = copy.deepcopy(tokenizer)
        extended.add_tokens([AddedToken(**token) for token in tokens])
        return extended

    def copy_by(source: Any, way: str) -> Any:
        return _reloaded(source) if way == "save" else python_copy(source, way)

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        return source.encode(text, add_special_tokens=add_special_tokens)

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        # Whisper's own `decode` drops timestamps and the previous prompt by design, so it is bypassed.
        if is_whisper if IN_HOST else files.has_marker("<|notimestamps|>"):
            return PreTrainedTokenizerBase.decode(source, ids, skip_special_tokens=skip_special_tokens)
        return source.decode(ids, skip_special_tokens=skip_special_tokens)

    if inner is not None:

        def encode_offsets(text: str) -> Any:
            return tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]

    if inner is not None:

        def encode_word_ids(text: str) -> Any:
            return tokenizer(text, add_special_tokens=False).word_ids()

    def encode_inputs(
        text: str,
        pair: str | None,
        add_special_tokens: bool,
        max_length: int,
        truncation_side: str,
        truncation_strategy: str,
        stride: int,
        overflow: bool,
        pad_to: int,
        pad_multiple: int,
        padding_side: str,
        pad_id: int,
        output: str,
    ) -> Any:
        if inner is None and (overflow or output == "offsets"):
            raise NotImplementedError("overflowing windows and offsets, in a slow tokenizer")
        if (pad_to or pad_multiple) and pad_id != tokenizer.pad_token_id:
            raise NotImplementedError("padding with another id than the model's own")
        if max_length and (pad_to not in (0, max_length) or max_length % (pad_multiple or 1)):
            raise NotImplementedError("padding to another length than that of truncation")
        tokenizer.truncation_side, tokenizer.padding_side = truncation_side, padding_side
        try:
            inputs = tokenizer(
                text,
                pair,
                add_special_tokens=add_special_tokens,
                truncation=truncation_strategy if max_length else False,
                padding="max_length" if pad_to else bool(pad_multiple),
                max_length=max_length or pad_to or None,
                stride=stride,
                pad_to_multiple_of=pad_multiple or None,
                return_overflowing_tokens=overflow,
                return_token_type_ids=True,
                return_attention_mask=True,
                return_offsets_mapping=output == "offsets",
            )
        finally:
            encode(
                ""
            )  # This turns truncation and padding off again, which calls on several threads must not do.
        rows = inputs[_FIELDS.get(output, output)] if overflow else [inputs[_FIELDS.get(output, output)]]
        return [[edge for span in row for edge in span] for row in rows] if output == "offsets" else rows

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        if is_whisper or not batch:
            raise NotImplementedError("an empty batch, or Whisper's own decode")
        return tokenizer.batch_decode(batch, skip_special_tokens=skip_special_tokens)

    def token_to_id(text: str) -> list[int]:
        found = tokenizer.convert_tokens_to_ids(text)
        return (
            []
            if found is None or (found == tokenizer.unk_token_id and text != tokenizer.unk_token)
            else [found]
        )

    def id_to_token(ids: list[int]) -> list[str]:
        if inner is None and max(ids, default=0) >= len(tokenizer):
            raise NotImplementedError("an unknown id, in a slow tokenizer")
        return [token or "" for token in tokenizer.convert_ids_to_tokens(ids)]

    def vocab_size() -> int:
        return len(tokenizer)

    if render is not None and (tokenizer.chat_template or _is_models_own(render)):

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
