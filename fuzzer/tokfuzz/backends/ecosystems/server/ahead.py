"""Sends the requests of independent calls before the host asks for them: in lists, and several at a time.

Whatever goes wrong with a list is traced to single prompts, so a call gets the outcome that it would get alone.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request
from tokfuzz.backends.ecosystems.server.http import Server, ServerError
from tokfuzz.model.outcome import UNDER_WAY

MOST_PROMPTS = 64
"""The length of a list. Longer ones gain little, and take longer to trace."""
_LONGEST_LISTED = 4096
"""A longer prompt goes alone, so that a list stays below any limit on the size of a request."""

Send = Callable[[Request], Any]
Answers = dict[int, Any]
"""By the index of a request: its answer, or the exception that it raised."""


def send_together(
    requests: Sequence[Request], server: Server, send: Send, connections: int, deadline: float
) -> tuple[Answers, list[int]]:
    """The answers that came, and the requests whose connection the server dropped.

    After the deadline, or once a connection has dropped, no further request is started.
    """
    answers: Answers = {}
    dropped: list[int] = []

    def ask(indexes: list[int]) -> None:
        if dropped:
            return
        try:
            if len(indexes) == 1:
                answers[indexes[0]] = send(requests[indexes[0]])
            else:
                answers.update(zip(indexes, _send_list([requests[i] for i in indexes], server), strict=True))
        except ChildProcessError:
            dropped.extend(indexes)
        except (ServerError, NotImplementedError, ConnectionError) as error:
            if len(indexes) == 1:
                answers[indexes[0]] = error
            elif not isinstance(error, ConnectionError):
                ask(indexes[: len(indexes) // 2])
                ask(indexes[len(indexes) // 2 :])
            else:
                answers.update(dict.fromkeys(indexes, error))

    def ask_in_time(indexes: list[int]) -> None:
        if indexes[0] == 0 or time.monotonic() < deadline:
            ask(indexes)

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(ask_in_time, _groups(requests)))
    return answers, sorted(dropped)


def _groups(requests: Sequence[Request]) -> list[list[int]]:
    """The indexes of the requests that can share one list, in the order of each group's first request."""
    groups: list[list[int]] = []
    filling: dict[str, list[int]] = {}
    for index, request in enumerate(requests):
        if request.in_list is None or len(request.body[request.in_list[0]]) > _LONGEST_LISTED:
            groups.append([index])
            continue
        rest = repr((request.path, request.body | {request.in_list[0]: None}))
        if rest not in filling or len(filling[rest]) == MOST_PROMPTS:
            filling[rest] = []
            groups.append(filling[rest])
        filling[rest].append(index)
    return groups


def _send_list(requests: Sequence[Request], server: Server) -> list[Any]:
    first = requests[0]
    assert first.in_list is not None
    field, place = first.in_list
    reply = server.reply(first.path, first.body | {field: [request.body[field] for request in requests]})
    *answers, surplus = (reply.at(place.replace("*", str(i))) for i in range(len(requests) + 1))
    if surplus is not None or not all(isinstance(answer, first.answer_type) for answer in answers):
        raise ServerError("the reply does not hold one answer for each prompt")
    return answers


def outcomes_of_a_death(suspects: Sequence[int]) -> Answers:
    """For the requests that were under way when the server died. Nothing tells which of them was fatal."""
    *others, last = suspects
    message = "the server stopped answering while it worked on this request"
    if others:
        message += " and those before it; with concurrency=1, the fatal one is named"
    return dict.fromkeys(others, ConnectionError(UNDER_WAY)) | {last: ChildProcessError(message)}
