"""transformers' AutoTokenizer, from 4.44 to 5.x, offline."""

import inspect
import json
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import transformers

_NEEDS_TRUST = "this tokenizer is the model's own Python code, which runs only with --trust-remote-code"


class Transformers:
    def __init__(self, auto: Any) -> None:
        self.version = version("transformers")
        self._auto = auto
        # Turning a file's truncation off on the first call changes the tokenizer under other threads.
        backend = getattr(auto, "backend_tokenizer", None)
        self.thread_safe = not (getattr(backend, "truncation", None) or getattr(backend, "padding", None))
        own_renderer = type(auto).apply_chat_template.__module__.startswith("transformers_modules")
        self.chat = self._chat if auto.chat_template or own_renderer else None
        self._continues = "continue_final_message" in inspect.signature(auto.apply_chat_template).parameters
        # Whisper's own `decode` tidies a transcript by design: it drops timestamps and the previous prompt.
        tidies = "decode_with_timestamps" in inspect.signature(auto.decode).parameters
        self._decode = partial(transformers.PreTrainedTokenizerBase.decode, auto) if tidies else auto.decode

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._auto.encode(text, add_special_tokens=add_special_tokens)

    def encode_batch(self, texts: list[str]) -> Any:
        if not texts:
            raise NotImplementedError("an empty batch")
        return self._auto(texts, add_special_tokens=False)["input_ids"]

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._decode(ids, skip_special_tokens=skip_special_tokens)

    def _chat(
        self,
        messages: list[Any],
        tools: list[Any] | None,
        add_generation_prompt: bool,
        continue_final_message: bool,
        chat_template_kwargs: dict[str, Any],
    ) -> Any:
        arguments = dict(chat_template_kwargs)
        if continue_final_message:
            if not self._continues:
                raise NotImplementedError("continue_final_message")
            arguments["continue_final_message"] = True
        if any(_has_image(message.get("content")) for message in messages) and not self._auto.chat_template:
            raise NotImplementedError("the model's processor expands images, not its tokenizer")
        return self._auto.apply_chat_template(
            messages,
            tools=tools,
            add_generation_prompt=add_generation_prompt,
            tokenize=True,
            return_dict=False,
            **arguments,
        )


def _has_image(content: Any) -> bool:
    return isinstance(content, list) and any(part.get("type") == "image" for part in content)


def _asks_for_cleanup(config: Path) -> bool:
    """Only transformers reads this setting, so obeying it is no bug. Cleaning up unasked still shows."""
    return config.exists() and bool(json.loads(config.read_bytes()).get("clean_up_tokenization_spaces"))


def _require_same_ids(auto: Any, model_file: str) -> None:
    """Several models' classes number the pieces anew, and tokfuzz knows only XLM-R's way of doing so."""
    import sentencepiece

    model = sentencepiece.SentencePieceProcessor(model_file=model_file)
    middle = len(model) // 2
    if auto.convert_tokens_to_ids(model.id_to_piece(middle)) != middle:
        raise NotImplementedError(
            f"{type(auto).__name__} numbers the pieces otherwise than the SentencePiece model does; "
            "put the model's tokenizer.json beside it"
        )


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Transformers:
    trusted = options["trust_remote_code"]
    # With neither the model's code nor its own tokenizer.json, transformers would guess a split pattern.
    own_code_only = (
        tokenizer["format"] == "ranks" and not Path(tokenizer["folder"], "tokenizer.json").exists()
    )
    if own_code_only and not trusted:
        raise NotImplementedError("reads a rank file only through the model's code: pass --trust-remote-code")
    try:
        auto = transformers.AutoTokenizer.from_pretrained(
            tokenizer["folder"], trust_remote_code=trusted, local_files_only=True
        )
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise NotImplementedError(_NEEDS_TRUST) from error
        raise
    if own_code_only and not type(auto).__module__.startswith("transformers_modules"):
        raise NotImplementedError("reads a rank file only through the model's code, and this model has none")
    if tokenizer["format"] == "sentencepiece":
        _require_same_ids(auto, tokenizer["model_file"])
    if _asks_for_cleanup(Path(tokenizer["folder"], "tokenizer_config.json")):
        auto.clean_up_tokenization_spaces = False
    return Transformers(auto)
