"""Chat requests in OpenAI's shapes. Most are valid for an ordinary template; any field may hold odd text."""

import json
from typing import Any

from hypothesis import strategies as st

from tokfuzz_strategies.dice import Dice, strategy
from tokfuzz_strategies.markers import marker, whole_marker
from tokfuzz_strategies.mixes import mixed_text
from tokfuzz_strategies.realistic import line
from tokfuzz_strategies.runs import run_unit
from tokfuzz_strategies.sizes import log_uniform, size
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.whitespace import whitespace
from tokfuzz_strategies.words import punctuation, word

Json = dict[str, Any]

_SYNTAX = (
    '"',
    "&",
    "&quot;",
    "<b>",
    "'",
    "\\",
    "{{ x }}",
    "{% if %}",
    "<think>",
    "</think>",
    "null",
    "{}",
    "\\n",
)
"""Strings that escaping code, a template or a parser of reasoning might treat as syntax."""
_SCALARS = (1, 0, -1, True, False, None, 1.0, 0.1, -0.0, 1e-7, 1e21, 2**53 + 1, "", "1", "true")
_NAMES = ("search", "get_weather", "a", "Zed", "query", "b", "user-1")
_MAX_RUN = 30_000


class _Writer:
    def __init__(self, dice: Dice, vocabulary: Vocabulary, family: str | None) -> None:
        self._dice, self._vocabulary = dice, vocabulary
        self._k3 = family == "kimi_k3"
        # Some conversations hold only plain text, so that bugs in text cannot hide bugs in structure.
        self._oddness = dice.pick((0.0, 0.2, 0.5, 0.9))
        # Many templates refuse a list of parts, so most conversations have none.
        self._with_parts = dice.chance(0.5 if self._k3 else 0.15)

    def request(self) -> Json:
        dice = self._dice
        with_tools = dice.chance(0.3)
        messages = [self._message("system")] if dice.chance(0.25) else []
        turns = dice.pick((1, 1, 1, 1, 2, 2, 3)) if not dice.chance(0.02) else 12
        for turn in range(turns):
            messages.append(self._message("user"))
            if with_tools and dice.chance(0.6):
                messages += self._tool_round()
            if turn < turns - 1 or dice.chance(0.25):
                messages.append(self._message("assistant"))
        if dice.chance(0.08):
            role = dice.pick(("user", "assistant", "system", "developer"))
            messages.insert(dice.below(len(messages) + 1), self._message(role))
        request: Json = {"messages": messages}
        if with_tools and not dice.chance(0.3):
            request["tools"] = [self._tool() for _ in range(dice.pick((1, 1, 2, 3, 0)))]
        last = messages[-1]
        if last["role"] == "assistant" and last["content"] and dice.chance(0.4):
            request |= {"add_generation_prompt": False, "continue_final_message": True}
        elif dice.chance(0.25):
            request["add_generation_prompt"] = False
        if dice.chance(0.4 if self._k3 else 0.15):
            request["chat_template_kwargs"] = self._template_arguments()
        return request

    def _template_arguments(self) -> Json:
        dice = self._dice
        if not self._k3:
            return {dice.pick(("enable_thinking", "thinking")): dice.chance(0.5)}
        thinking = {"thinking": dice.chance(0.5)}
        effort = {"thinking_effort": dice.pick(("low", "high", "max"))}
        return dice.pick(({**thinking}, {**effort}, {**thinking, **effort}))

    def _text(self) -> str:
        dice, vocabulary = self._dice, self._vocabulary
        plain = word(dice, vocabulary).strip()
        if not dice.chance(self._oddness):
            return plain
        if dice.chance(0.01):
            unit = run_unit(dice, vocabulary)
            return unit * (size(dice, 64, _MAX_RUN) // len(unit))
        if dice.chance(0.25):
            odd = dice.pick(("", "", *_SYNTAX, f"<think>{plain}</think>"))
        else:
            recipe = dice.pick((whole_marker, marker, whitespace, punctuation, mixed_text, line))
            odd = recipe(dice, vocabulary)
        return dice.pick((odd, odd, odd + plain, plain + odd, odd + plain + odd))

    def _name(self) -> str:
        return self._text() if self._dice.chance(0.4) else self._dice.pick(_NAMES)

    def _content(self, role: str) -> Any:
        dice = self._dice
        images = self._k3 and role in ("user", "tool")
        if not (self._with_parts and dice.chance(0.6)):
            return self._text()
        return [
            self._image() if images and dice.chance(0.4) else {"type": "text", "text": self._text()}
            for _ in range(dice.pick((1, 1, 2, 2, 2, 3, 0)))
        ]

    def _image(self) -> Json:
        dice = self._dice
        pads = log_uniform(dice, 1, 2000 if dice.chance(0.05) else 6)
        return {
            "type": "image",
            "width": size(dice, 1, 12_000),
            "height": size(dice, 1, 12_000),
            "pads": pads,
        }

    def _message(self, role: str) -> Json:
        dice = self._dice
        message = {"role": role, "content": self._content(role)}
        if dice.chance(0.15):
            message["name"] = self._name()
        if role == "assistant" and dice.chance(0.4):
            message[dice.pick(("reasoning_content", "reasoning_content", "reasoning"))] = self._text()
        return message

    def _value(self, depth: int) -> Any:
        dice = self._dice
        match dice.below(6 if depth < 2 else 4):
            case 0 | 1:
                return self._text()
            case 2 | 3:
                return dice.pick(_SCALARS)
            case 4:
                return [self._value(depth + 1) for _ in range(dice.below(3))]
        return self._object(depth + 1)

    def _object(self, depth: int) -> Json:
        return {self._name(): self._value(depth) for _ in range(self._dice.pick((1, 1, 2, 3, 0)))}

    def _arguments(self) -> Any:
        dice, arguments = self._dice, self._object(0)
        if dice.chance(0.3):
            return arguments
        text = json.dumps(arguments, ensure_ascii=dice.chance(0.3), indent=dice.pick((None, None, 1)))
        return dice.pick((text[:-1], "", f" {text}\n", "[]")) if dice.chance(0.12) else text

    def _tool_round(self) -> list[Json]:
        dice = self._dice
        names = [self._name() for _ in range(dice.pick((1, 1, 2, 2, 3)) if not dice.chance(0.02) else 11)]
        assistant = self._message("assistant")
        if dice.chance(0.4):
            assistant["content"] = dice.pick(("", None))
        assistant["tool_calls"] = [
            {
                "id": f"call{i:05}",
                "type": "function",
                "function": {"name": name, "arguments": self._arguments()},
            }
            for i, name in enumerate(names)
        ]
        results = []
        for i, name in enumerate(names):
            result = {"role": "tool", "tool_call_id": f"call{i:05}", "content": self._content("tool")}
            if dice.chance(0.3):
                result["name"] = name
                if dice.chance(0.2):
                    result["tool_call_id"] = dice.pick(("unknown00", "call00000"))
            results.append(result)
        if dice.chance(0.4):
            results = dice.shuffled(results)[dice.pick((0, 0, 0, 1)) :]
        return [assistant, *results]

    def _tool(self) -> Json:
        dice = self._dice
        properties: Json = {}
        for _ in range(dice.below(3)):
            schema = {"type": dice.pick(("string", "number", "boolean")), "description": self._text()}
            properties[self._name()] = schema | ({"default": self._value(1)} if dice.chance(0.3) else {})
        parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
        function = {"name": self._name(), "description": self._text(), "parameters": parameters}
        if dice.chance(0.1):
            del function[dice.pick(("description", "parameters"))]
        return {"type": "function", "function": function}


def conversation(dice: Dice, vocabulary: Vocabulary, family: str | None) -> Json:
    return _Writer(dice, vocabulary, family).request()


def conversations(
    vocabulary: Vocabulary | None = None, *, family: str | None = None
) -> st.SearchStrategy[Json]:
    """Dicts of `messages` and, at times, `tools`, `add_generation_prompt`, `continue_final_message` and
    `chat_template_kwargs`. The family "kimi_k3" adds images and that model's template arguments."""
    return strategy(conversation, vocabulary, family)
