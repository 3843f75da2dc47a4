"""PLANTED copies of bugs that have shipped in servers, put into our own `kimi` backend to test the fuzzer."""

import copy
import json

from tokfuzz.backends.libraries.kimi import adapter as kimi
from tokfuzz.backends.libraries.kimi import k3 as _k3
from tokfuzz.tokenizer.load import load_tokenizer


class Faithful:
    """No bug."""

    def __init__(self, path):
        self.kimi = kimi.load(load_tokenizer(path).for_host(), {})

    def encode(self, text):
        return self.kimi._tiktoken.encode(text)

    def decode(self, ids, skip_special_tokens):
        return self.kimi.decode(ids, skip_special_tokens)

    def chat(self, messages, tools, add_generation_prompt, continue_final_message, chat_template_kwargs):
        if continue_final_message:
            raise NotImplementedError
        return self.render(
            messages, tools, add_generation_prompt=add_generation_prompt, **chat_template_kwargs
        )

    def render(self, messages, tools, **options):
        return self.kimi.encode_segments(_k3.segments(messages, tools, **options))


class FlatPrompt(Faithful):
    def render(self, messages, tools, **options):
        return self.kimi.encode(
            "".join(segment["text"] for segment in _k3.segments(messages, tools, **options))
        )


class IgnoresSkip(Faithful):
    def decode(self, ids, skip_special_tokens):
        return super().decode(ids, False)


class NoEffortDirective(Faithful):
    def render(self, messages, tools, **options):
        return super().render(messages, tools, **{"thinking_effort": None} | options)


class SwapsImageSize(Faithful):
    def render(self, messages, tools, **options):
        def swapped(part):
            return (
                part | {"width": part["height"], "height": part["width"]} if part["type"] == "image" else part
            )

        messages = [
            m | {"content": list(map(swapped, m["content"]))} if isinstance(m.get("content"), list) else m
            for m in messages
        ]
        return super().render(messages, tools, **options)


class RespellsArguments(Faithful):
    """Parses tool arguments that come as a string, where the model keeps their spelling."""

    def edited(self, arguments):
        return arguments

    def render(self, messages, tools, **options):
        messages = copy.deepcopy(messages)
        for call in (call["function"] for message in messages for call in message.get("tool_calls", ())):
            given = call["arguments"]
            call["arguments"] = self.edited(json.loads(given) if isinstance(given, str) else given)
        return super().render(messages, tools, **options)


class SortsArguments(RespellsArguments):
    def edited(self, arguments):
        return dict(sorted(arguments.items()))


class RoundsFractions(RespellsArguments):
    def edited(self, arguments):
        return {key: round(value, 1) if type(value) is float else value for key, value in arguments.items()}


class RoundsAndCutsNumbers(RoundsFractions):
    def edited(self, arguments):
        return {
            key: value // 10 if type(value) is int else value
            for key, value in super().edited(arguments).items()
        }
