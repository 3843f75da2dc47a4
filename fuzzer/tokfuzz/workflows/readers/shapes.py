"""Finds the prompt in one record of a request log, a batch file or a data set, and makes calls of it."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case
from tokfuzz.model.case_json import case_from_json
from tokfuzz.model.json_reading import MAX_CHARACTERS
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.workflows.readers import conversations, names
from tokfuzz.workflows.readers.names import snake_case
from tokfuzz.workflows.readers.source import Unreadable

_CONVERSATIONS = ("messages", "conversations", "conversation")
_PROMPTS = ("messages", "prompt", "text", "conversations", "conversation", "instruction", "input", "inputs")
"""Fields that hold the prompt wherever they stand. Of several, the first in this list is taken."""
_LIKELY_PROMPTS = ("prompts", "texts", "question", "query", "content", "turns", "sentence", "prompt_text")
"""Fields that hold the prompt if no other field of the record holds text."""
_IDS = ("custom_id", "id", "request_id", "req_id", "prompt_id", "conversation_id", "question_id", "uuid")
_ENVELOPES = ("body", "params", "request", "request_body", "payload")
_REPLIES = ("response", "response_body", "result", "output", "error", "choices")
_SETTINGS = frozenset({*_IDS, "model", "method", "url", "version", "timestamp"})
"""Fields whose text no model reads, so that leaving them out is not worth a mention."""
_CHAT_OPTIONS = tuple(OPERATIONS["chat"].defaults)
MAX_ENVELOPES = 5
"""How many objects deep a request is looked for in a log's record."""

_KINDS = {dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a number"}
_QUOTED_VALUE = re.compile(r', not .*| is ".*"(?=;)', re.DOTALL)
_UNKNOWN_KEY = re.compile(r"(?<=\]\.).*(?= is not a field of )", re.DOTALL)
_MESSAGE_LIST = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from|value)["']""")
"""How a list of messages opens in a table's cell, as JSON or as Python prints it."""
_TEXTS = ("prompt", "text")
"""Fields whose string is the prompt itself, even if it looks like a list of messages."""

Fields = dict[str, Any]


class Prompt(NamedTuple):
    calls: Case
    left_out: tuple[str, ...] = ()
    is_case: bool = False


class _Keys(NamedTuple):
    """What a record's keys say. The records of a file mostly have the same keys, so this is worked out once."""

    by_name: dict[str, str]
    """Each key as it is written, by its folded name."""
    prompts: tuple[str, ...]
    ids: tuple[str, ...]
    others: tuple[str, ...]
    """The keys that are worth a mention if they are left out."""
    simple: bool
    """Whether no field is a tokfuzz case or holds a request."""


@lru_cache(maxsize=256)
def _classify(keys: tuple[str, ...]) -> _Keys:
    by_name = {snake_case(key): key for key in keys}
    by_name |= {key: key for key in keys if key in by_name}
    return _Keys(
        by_name,
        tuple(by_name[name] for name in _PROMPTS if name in by_name),
        tuple(by_name[name] for name in _IDS if name in by_name),
        tuple(key for key in keys if snake_case(key) not in _SETTINGS),
        by_name.keys().isdisjoint(("calls", "op", *_ENVELOPES)),
    )


def _get(fields: Fields, name: str) -> Any:
    key = _classify(tuple(fields)).by_name.get(name)
    return None if key is None else fields[key]


def _id_keys(keys: tuple[str, ...], field: str | None) -> list[str]:
    """Ids are shown even with --no-text, so the field that holds the prompt is never one."""
    return [key for key in _classify(keys).ids if field is None or snake_case(key) != snake_case(field)]


def id_of(record: Any, field: str | None) -> str | int | None:
    if isinstance(record, dict):
        for key in _id_keys(tuple(record), field):
            if type(record[key]) in (str, int) and record[key] != "":
                return record[key]  # type: ignore[no-any-return]
    return None


class PlainText(NamedTuple):
    """Where records with certain keys have their text and their id, if the text's field alone decides the prompt."""

    key: str
    id_key: str | None
    others: tuple[tuple[str, str], ...]
    """The keys that are left out if they hold text, each with the name to show."""


@lru_cache(maxsize=256)
def plain_text(keys: tuple[str, ...], field: str | None) -> PlainText | None:
    """Most records are a string in one field. Skipping `read_prompt` for those makes reading three times as fast."""
    known = _classify(keys)
    key = field if field in keys else known.prompts[0] if field is None and known.prompts else None
    if key is None or not known.simple or len(known.ids) > 1 or snake_case(key) in _CONVERSATIONS:
        return None
    if field is None and snake_case(key) not in _TEXTS:
        return None
    others = tuple((other, names.shown(other)) for other in known.others if other != key)
    return PlainText(key, next(iter(_id_keys(keys, field)), None), others)


def looks_like_messages(text: str) -> bool:
    return _MESSAGE_LIST.match(text) is not None


def read_prompt(record: Any, field: str | None) -> Prompt:
    """Raises `Unreadable` if the record holds no prompt, or does not say which of its fields is the prompt."""
    if isinstance(record, str):
        return Prompt((_encode(record, "it"),))
    if isinstance(record, list) and record:
        return _read_field({"prompt": record}, "prompt", "")
    if not isinstance(record, dict):
        raise Unreadable(f"it must be a string or an object, not {_kind(record)}")
    path = _find(record, MAX_ENVELOPES) if field is None else _follow(record, field)
    if path is None:
        raise Unreadable(_no_prompt(record, field))
    left_out: tuple[str, ...] = ()
    prefix, url = "", None
    for key in path[:-1]:
        if isinstance(record, dict):
            left_out += _left_out(record, (key,), prefix)
            url = url or record.get("url") or record.get("path")
        record, prefix = _unpacked(record[key]), f"{prefix}{names.shown(str(key))}."
    if isinstance(record, list):
        record, path = {str(path[-1]): record[path[-1]]}, [str(path[-1])]
    prompt = _read_field(record, path[-1], prefix, chosen=field is not None, url=url)
    return prompt._replace(left_out=prompt.left_out + left_out) if left_out else prompt


# Finding the field. A path lists the keys and indices that lead to it.


def _find(record: Fields, depth: int) -> list[Any] | None:
    keys = _classify(tuple(record))
    if not keys.simple:
        if isinstance(record.get("body"), dict) and depth and (path := _find(record["body"], depth - 1)):
            return ["body", *path]
        if isinstance(record.get("calls"), list):
            return ["calls"]
        if isinstance(record.get("op"), str) and record["op"] in OPERATIONS and "model" not in record:
            return ["op"]
    # A table has a cell for every column, so an empty field counts only if no other is filled.
    present = [key for key in keys.prompts if record[key] is not None]
    for key in [key for key in present if record[key] != ""] or present:
        if not isinstance(record[key], dict):  # In a Responses request, `text` and `prompt` are settings.
            return [key]
    nested = [
        [key, *path]
        for key, value in record.items()
        if depth and snake_case(key) not in _REPLIES and isinstance(inner := _unpacked(value), dict)
        if (path := _find(inner, depth - 1))
    ]
    with_text = [key for key in keys.others if holds_text(record[key])]
    if in_envelopes := [path for path in nested if _is_envelope(path[0])]:
        return in_envelopes[0] if len(in_envelopes) == 1 else None
    if nested:
        # Beside a `question`, a nested `text` may well be the answer.
        is_vague = snake_case(nested[0][-1]) in ("text", *_LIKELY_PROMPTS)
        likely = {key for key in with_text if snake_case(key) in _LIKELY_PROMPTS}
        rivals = is_vague and likely - {nested[0][0]}
        return nested[0] if len(nested) == 1 and not rivals else None
    return with_text if len(with_text) == 1 and snake_case(with_text[0]) in _LIKELY_PROMPTS else None


def _follow(record: Any, field: str) -> list[Any] | None:
    """The path that `--field` names. A key may itself hold dots, as the columns of a flattened log do."""
    steps = field.split(".")
    for taken in range(len(steps), 0, -1):
        name = ".".join(steps[:taken])
        key: Any = None
        if isinstance(record, dict):
            key = name if name in record else _classify(tuple(record)).by_name.get(snake_case(name))
        elif isinstance(record, list) and re.fullmatch(r"-?[0-9]{1,9}", name):
            key = int(name) if -len(record) <= int(name) < len(record) else None
        if key is None or record[key] is None:
            continue
        if taken < len(steps):
            if rest := _follow(_unpacked(record[key]), ".".join(steps[taken:])):
                return [key, *rest]
            continue
        request = _unpacked(record[key]) if _is_envelope(name) else record[key]
        return [key, *((isinstance(request, dict) and _find(request, MAX_ENVELOPES)) or ())]
    return None


def _unpacked(value: Any) -> Any:
    """Logs and table cells hold objects and lists as JSON text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _no_prompt(record: Fields, field: str | None) -> str:
    candidates = names.listed(_candidates(record, "", MAX_ENVELOPES))
    if not candidates:
        return "its prompt is missing or null" if field is None else f"its field {field} is missing or null"
    problem = "it is not clear which field is the prompt" if field is None else f"it has no field {field}"
    return f"{problem}. Choose one of {candidates} with --field"


def _candidates(record: Fields, prefix: str, depth: int) -> Iterator[str]:
    for key in _classify(tuple(record)).others:
        value = _unpacked(record[key])
        if isinstance(value, dict) and depth:
            yield from _candidates(value, f"{prefix}{names.shown(key)}.", depth - 1)
        elif holds_text(value):
            yield prefix + names.shown(key)


def holds_text(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], str | list | dict)
    return bool(value) and isinstance(value, str | dict)


def _left_out(fields: Fields, used: tuple[str, ...], prefix: str) -> tuple[str, ...]:
    others = _classify(tuple(fields)).others
    return tuple([prefix + names.shown(key) for key in others if key not in used and holds_text(fields[key])])


# Making calls of the field.


def _read_field(request: Fields, key: str, prefix: str, chosen: bool = False, url: Any = None) -> Prompt:
    name, value = snake_case(key), request[key]
    if name in ("calls", "op") and not chosen:
        return Prompt(_checked(request if name == "calls" else {"calls": [request]}, ""), is_case=True)
    if name in _CONVERSATIONS or (
        chosen and name not in _TEXTS and isinstance(value, str) and looks_like_messages(value)
    ):
        value = _unpacked(value)
        if isinstance(value, str) and looks_like_messages(value):
            raise Unreadable(f"{prefix}{names.shown(key)} holds a list of messages that is not valid JSON")
    if name == "input" and isinstance(value, str) and not chosen and _is_for_responses(request, url):
        value = [{"role": "user", "content": value}]
    used: tuple[str, ...] = (key,)
    if isinstance(value, str) and (chosen or name != "messages"):
        if name == "instruction" and not chosen:
            # Alpaca keeps what the instruction is about in a field of its own.
            about = _classify(tuple(request)).by_name.get("input")
            if about is not None and isinstance(request[about], str) and request[about]:
                value, used = f"{value}\n\n{request[about]}", (key, about)
        return Prompt((_encode(value, key),), _left_out(request, used, prefix))
    where = prefix + names.shown(key)
    if not isinstance(value, list):
        wanted = "a list of messages" if name in _CONVERSATIONS else "a string"
        raise Unreadable(f"{where} must be {wanted}, not {_kind(value)}")
    if (name == "messages" and not chosen) or any(map(conversations.is_message, value)):
        return _read_conversation(request, key, value, prefix)
    for index, text in enumerate(value):
        if type(text[0] if isinstance(text, list) and text else text) is int:
            raise Unreadable(f"{where} holds token ids, not text")
        if not isinstance(text, str):
            raise Unreadable(f"{where}[{index}] must be a string, not {_kind(text)}")
    return Prompt(tuple([_encode(text, where) for text in value]), _left_out(request, used, prefix))


def _is_for_responses(request: Fields, url: Any) -> bool:
    """The Responses API reads a string as a user's message. The embeddings API has the same field for plain text."""
    by_url = isinstance(url, str) and url.rstrip("/").endswith("/responses")
    return by_url or any(request.get(key) for key in ("instructions", "tools", "max_output_tokens"))


def _read_conversation(request: Fields, key: str, items: list[Any], prefix: str) -> Prompt:
    for index, item in enumerate(items):
        if (other := conversations.misplaced_text(item)) is not None:
            where = f"{prefix}{names.shown(key)}[{index}]"
            raise Unreadable(
                f"{where} has no content; if {names.shown(other)} is its text, rename that field"
            )
    by_name = _classify(tuple(request)).by_name
    used, left_out = [key], list[str]()
    messages = conversations.chat_messages(items, left_out)
    call: Fields = {"op": "chat", "messages": messages}
    for name in _CHAT_OPTIONS:
        if (value := _unpacked(_get(request, name))) not in (None, ""):
            used.append(by_name[name])
            call[name] = _flag(value)
    if isinstance(call.get("tools"), list):
        call["tools"] = [conversations.chat_tool(tool, snake_case(key) == "input") for tool in call["tools"]]
    # The system prompt is added after the check, whose messages give the place of a fault by its index.
    (checked,) = _checked({"calls": [call]}, prefix)
    for name in ("system", "instructions", "system_prompt"):
        if holds_text(content := _get(request, name)):
            used.append(by_name[name])
            system = conversations.chat_messages([{"role": "system", "content": content}], left_out)
            (first,) = _checked({"calls": [{"op": "chat", "messages": system}]}, f"{prefix}{name} as ")
            checked = checked.with_payload([*first.messages, *checked.messages])
    return Prompt((checked,), (*dict.fromkeys(left_out), *_left_out(request, tuple(used), prefix)))


def _flag(value: Any) -> Any:
    """A table writes true and false as text."""
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _checked(case: Fields, prefix: str) -> Case:
    try:
        return case_from_json(case, "")
    except TokfuzzError as error:
        problem = _UNKNOWN_KEY.sub(lambda found: names.shown(found[0]), str(error).removeprefix(": "))
        if len(case["calls"]) == 1:
            problem = problem.replace("calls[0].", prefix, 1).replace("calls[0] ", "it ", 1)
        unquoted = _QUOTED_VALUE.sub(lambda found: "" if found[0][0] == "," else " is unknown", problem)
        raise Unreadable(unquoted) from None


def _encode(text: str, where: str) -> Call:
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"{names.shown(where)} is longer than the limit of {MAX_CHARACTERS:,} characters")
    return Call("encode", text)


def _kind(value: Any) -> str:
    return "a string" if isinstance(value, str) else _KINDS.get(type(value), "null")


# What the readers of formats ask, to find the records in a file.


def names_a_prompt(columns: Iterable[str], field: str | None) -> bool:
    """Whether a table with this header has the column that `field` names, or one that may hold prompts."""
    present = {snake_case(column) for column in columns if len(column) < 200}
    if field is not None:
        return not present.isdisjoint((snake_case(field), snake_case(field.partition(".")[0])))
    return not present.isdisjoint((*_PROMPTS, *_LIKELY_PROMPTS, *_ENVELOPES))


def has_field(record: Fields, field: str) -> bool:
    return _follow(record, field) is not None


def _is_envelope(key: str) -> bool:
    return snake_case(key) in _ENVELOPES


def is_part_of_log(key: str) -> bool:
    return snake_case(key) in (*_ENVELOPES, *_REPLIES)


def is_request(record: Fields) -> bool:
    """Whether the object surely is one record, whatever lists it holds."""
    keys = _classify(tuple(record))
    return not keys.simple or any(record[key] is not None for key in keys.prompts)


def is_bare_message(value: Any) -> bool:
    """A record of a data set may have a `role` too, such as the job of whoever asks."""
    is_message = conversations.is_message(value) and conversations.misplaced_text(value) is None
    return is_message and not is_request(value)


def is_list_of_records(key: str, value: Any) -> bool:
    if not isinstance(value, list) or not value or is_bare_message(value[0]):
        return False
    return isinstance(value[0], dict) or snake_case(key) in (*_LIKELY_PROMPTS, "data")


def fields_with_text(record: Fields) -> tuple[str, ...]:
    return _left_out(record, (), "")
