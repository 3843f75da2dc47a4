"""Rewrites an adapter's syntax tree for one repro, by the rules that `libraries/loader.py` describes.

It decides the conditions whose values are known, drops the host's checks, and inlines every function that
comes down to one expression.
"""

import ast
import subprocess
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache
from typing import Any

from tokfuzz.backends.ecosystems.repro import TOKENIZER_VARIABLES
from tokfuzz.backends.libraries.loader import Files


def parse_expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def names_in(node: ast.AST) -> list[str]:
    return [child.id for child in ast.walk(node) if isinstance(child, ast.Name)]


class _Substitute(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return deepcopy(self.values.get(node.id, node)) if isinstance(node.ctx, ast.Load) else node


def _substituted(body: Sequence[ast.stmt], values: Mapping[str, ast.expr]) -> list[ast.stmt]:
    return [_Substitute(values).visit(deepcopy(statement)) for statement in body]


def _arguments(function: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr]:
    names = [parameter.arg for parameter in function.args.args]
    defaults = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
    by_name = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return defaults | dict(zip(names, call.args, strict=False)) | by_name


def _is_refusal(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name.startswith("refuse_")
        case ast.Raise(exc=ast.Call(func=ast.Name(id="NotImplementedError"))):
            return True
    return False


@cache
def _holds_in(python: str, imports: str, condition: str) -> bool:
    """Asks the interpreter that has the library's release, since tokfuzz's own may have another or none."""
    program = f"{imports}\nprint(bool({condition}))"
    return subprocess.check_output([python, "-P", "-c", program], text=True).split()[-1] == "True"


class Simplifier(ast.NodeTransformer):
    def __init__(self, files: Files, python: str, imports: Mapping[str, str], skipped: list[int]) -> None:
        """`imports` has the statement for each imported name; `skipped` has the case's special ids."""
        self.files, self.python, self.imports, self.skipped = files, python, imports, skipped
        self.functions: dict[str, ast.FunctionDef] = {}

    def block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        simplified: list[ast.stmt] = []
        for statement in body:
            simplified += self._statement(statement)
            if simplified and isinstance(simplified[-1], ast.Return):
                break
        return simplified

    def loading_statements(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        """The body of `load`. If it ends by calling another function, that function's body is appended."""
        *statements, last = self.block(body)
        match last:
            case ast.Return(ast.Call(func=ast.Name(id=name)) as call) if name in self.functions:
                callee = self.functions[name]
                statements += self.loading_statements(_substituted(callee.body, _arguments(callee, call)))
        return statements

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.FunctionDef() | ast.ClassDef():
                if isinstance(node, ast.FunctionDef):
                    self.functions[node.name] = node
                return [node]
            case ast.Expr(check) | ast.If(body=[check], orelse=[]) if _is_refusal(check):
                return []
            case ast.Try(handlers=handlers) if all(isinstance(one.body[-1], ast.Raise) for one in handlers):
                return self.block(node.body)
            case ast.With(items=[item]) if _is_refusal(item.context_expr):
                return self.block(node.body)
            # This offers an operation in some releases only. The finding shows that this release has it.
            case ast.If(body=[ast.FunctionDef()], orelse=[]):
                return self.block(node.body)
            case ast.If():
                node.test = self.visit(node.test)
                if (holds := _truth(node.test)) is not None:
                    return self.block(node.body if holds else node.orelse)
                node.body, node.orelse = self.block(node.body), self.block(node.orelse)
                return [node] if node.body else []
            case ast.For():
                node.iter, node.body = self.visit(node.iter), self.block(node.body)
                return [node] if node.body else []
        return [self.visit(node)]

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(id="IN_HOST"):
                return ast.Constant(False)
            case ast.Attribute(ast.Name(id="files"), name) if name in TOKENIZER_VARIABLES:
                return ast.Name(name, ast.Load())
            case ast.Call() | ast.Attribute() | ast.Subscript() | ast.Compare() if _asks_only_files(node):
                return parse_expression(ascii(eval(ast.unparse(node), {"files": self.files})))
        return super().visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        node.test = self.visit(node.test)
        if (holds := _truth(node.test)) is None:
            return self.generic_visit(node)
        return self.visit(node.body if holds else node.orelse)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        decisive = isinstance(node.op, ast.Or)
        undecided: list[ast.expr] = []
        value: ast.expr
        for value in map(self.visit, node.values):
            if _truth(value) is None or undecided:
                undecided.append(value)
            elif _truth(value) == decisive:
                return value
        return ast.BoolOp(node.op, undecided) if len(undecided) > 1 else value

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Attribute(ast.Name(id="files"), "without_special"), [argument]):
                ids = self.visit(argument)
                kept = f"[i for i in {ast.unparse(ids)} if i not in {self.skipped}]"
                return parse_expression(kept) if self.skipped else ids
            case ast.Call(ast.Name(id="hasattr"), [owner, _]) if names_in(owner)[0] in self.imports:
                imports = self.imports[names_in(owner)[0]]
                return ast.Constant(_holds_in(self.python, imports, ast.unparse(node)))
        self.generic_visit(node)
        node.keywords = [one for one in node.keywords if one.arg or ast.unparse(one.value) != "{}"]
        if isinstance(node.func, ast.Name) and node.func.id in self.functions:
            return self._inlined(self.functions[node.func.id], node) or node
        return node

    def _inlined(self, function: ast.FunctionDef, call: ast.Call) -> ast.expr | None:
        """The function's result as one expression, or None if it has none or would repeat a call in an argument."""
        arguments = _arguments(function, call)
        constants = {name: value for name, value in arguments.items() if isinstance(value, ast.Constant)}
        body = self.block(_substituted(function.body[bool(ast.get_docstring(function)) :], constants))
        match body:
            # An inlined lambda would read its variables late, such as those of a loop around the call.
            case [ast.Return(ast.expr() as result)] if not any(
                isinstance(node, ast.Lambda) for node in ast.walk(result)
            ):
                repeated = (value for name, value in arguments.items() if names_in(result).count(name) > 1)
                if not any(isinstance(node, ast.Call) for value in repeated for node in ast.walk(value)):
                    inlined: ast.expr = self.visit(_Substitute(arguments).visit(result))
                    return inlined
        return None


def _truth(condition: ast.AST) -> bool | None:
    """None if the condition can be decided only when the repro runs."""
    return None if names_in(condition) else bool(eval(ast.unparse(condition)))


def _asks_only_files(node: ast.AST) -> bool:
    attributes = {child.attr for child in ast.walk(node) if isinstance(child, ast.Attribute)}
    return set(names_in(node)) == {"files"} and attributes.isdisjoint(TOKENIZER_VARIABLES)
