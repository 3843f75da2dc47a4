"""A chat template on Jinja2, set up as transformers sets it up."""

from importlib.metadata import version
from typing import Any

from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokfuzz.backends.libraries.chat_templates import FUNCTIONS, Templated, compiling, template_of, tojson

_MOST_BITS = 1 << 20


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders its body unchanged."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


class _Sandbox(ImmutableSandboxedEnvironment):
    """Leaves products and powers to the time of rendering, when the client limits time and memory."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        integers = isinstance(left, int) and isinstance(right, int)
        if operator == "**" and integers and abs(left) > 1 and left.bit_length() * right > _MOST_BITS:
            raise NotImplementedError("a template that computes a power too large for any prompt")
        return super().call_binop(context, operator, left, right)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Templated:
    # A template is a model's file, so it runs only in the sandbox, which had escapes before 3.1.6.
    release = version("jinja2")
    if [int(number) for number in release.split(".")[:3] if number.isdigit()] < [3, 1, 6]:
        raise NotImplementedError("Jinja2's sandbox is safe for a model's template only from 3.1.6")
    engine = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
    engine.filters["tojson"] = tojson
    with compiling():
        template = engine.from_string(template_of(tokenizer), globals=FUNCTIONS)
    return Templated(tokenizer, template.render, release)
