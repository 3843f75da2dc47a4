"""A chat template on Jinja2, set up as transformers sets it up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokfuzz.backends.libraries.chat_templates import FUNCTIONS, by_tools, chat_operations, tojson
from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter

_MOST_BITS = 1 << 20
_COMPILE_SECONDS = 3


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders its body unchanged."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


class _Sandbox(ImmutableSandboxedEnvironment):
    """Computes products and powers while rendering, which has limits on time and memory, not while compiling."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        integers = isinstance(left, int) and isinstance(right, int)
        if operator == "**" and integers and abs(left) > 1 and left.bit_length() * right > _MOST_BITS:
            raise NotImplementedError("a template that computes a power too large for any prompt")
        return super().call_binop(context, operator, left, right)


class _OutOfTime(BaseException):
    """This is no `Exception`, because Jinja2 catches those while it computes constant expressions."""


@contextmanager
def refuse_slow_compiling() -> Iterator[None]:
    """Limits the CPU time of compiling a template, during which its constant expressions are computed."""

    def interrupt(*_: Any) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _COMPILE_SECONDS)
    try:
        yield
    except _OutOfTime:
        raise NotImplementedError(f"the chat template does not compile within {_COMPILE_SECONDS} s") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def compile_template(source: str) -> Any:
    # A template comes from a model's files, so it runs only in the sandbox, which had escapes before 3.1.6.
    if [int(number) for number in version("jinja2").split(".")[:3] if number.isdigit()] < [3, 1, 6]:
        raise NotImplementedError("Jinja2's sandbox is safe for a model's template only from 3.1.6")
    engine = (_Sandbox if IN_HOST else ImmutableSandboxedEnvironment)(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    engine.filters["tojson"] = tojson
    with refuse_slow_compiling():
        return engine.from_string(source, globals=FUNCTIONS)


@adapter("jinja2")
def load(files: Files) -> Operations:
    template = compile_template(files.chat_template)
    render = template.render
    if files.tool_use_template is not None:
        render = by_tools(render, compile_template(files.tool_use_template).render)
    return chat_operations(files, render)
