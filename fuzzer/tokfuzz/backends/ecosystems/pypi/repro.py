"""Cuts a repro's Python code from the source of a library's adapter, so that it calls what the host called."""

import ast
import importlib.util
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tokfuzz.backends.ecosystems.pypi.simplify import Simplifier, names_in, parse_expression
from tokfuzz.backends.ecosystems.python_repro import Caller
from tokfuzz.backends.ecosystems.repro import ReproRequest, skipped_ids
from tokfuzz.backends.libraries import loader
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.operations import Operation
from tokfuzz.tokenizer.formats.document import document_of

_is_simple = re.compile(r'True|False|None|\{\}|\[\]|\d+|"[a-z_]+"').fullmatch
# A string literal as `ast.unparse` writes it. The group is the inside of one in single quotes.
_STRING = re.compile(r'""".*?"""|"(?:[^"\\]|\\.)*"|\'((?:[^\'\\]|\\.)*)\'', re.DOTALL)


class AdapterCaller(Caller):
    """It never runs the adapter, because the library is installed only in its host's environment."""

    def __init__(self, request: ReproRequest) -> None:
        super().__init__(request)
        tokenizer, backend = request.example.tokenizer, request.backend
        self._imports: dict[str, str] = {}
        self._needed: set[str] = set()
        module = list(self._read(f"tokfuzz.backends.{backend.adapter}"))

        files = loader.Files(tokenizer.for_host(), backend.options)
        document = document_of(tokenizer) if tokenizer.json_file else {}
        files.may_have_blocks = bool(document.get("truncation") or document.get("padding"))
        skipped = sorted({token for call in request.example.case for token in skipped_ids(call, tokenizer)})
        self._simplifier = simplifier = Simplifier(files, backend.python, self._imports, skipped)
        self._statements = simplifier.block(module)
        self._statements += simplifier.loading_statements(simplifier.functions["load"].body)
        self._names = {name for statement in self._statements for name in _defined_by(statement)}

    def _read(self, module: str) -> Iterator[ast.stmt]:
        """A module's statements, with each import from tokfuzz replaced by that module's statements."""
        spec = importlib.util.find_spec(module)
        assert spec and spec.origin
        source = Path(spec.origin).read_text("utf-8")
        tree, lines = ast.parse(source), source.splitlines()
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt):
                vars(node)["comment"] = _comment_above(lines[: node.lineno - 1])
        for node in tree.body:
            match node:
                case ast.ImportFrom(module=loader.__name__):
                    pass
                case ast.ImportFrom(module=str(name)) if name.startswith("tokfuzz."):
                    yield from self._read(name)
                case ast.ImportFrom():
                    for alias in node.names:
                        self._imports[alias.asname or alias.name] = (
                            f"from {node.module} import {ast.unparse(alias)}"
                        )
                case ast.Import(names=[alias]):
                    self._imports[alias.asname or alias.name.partition(".")[0]] = ast.unparse(node)
                case _:
                    yield node

    def method_call(self, operation: Operation, payload: str, options: Mapping[str, str]) -> str:
        function = self._simplifier.functions.get(operation.name)
        if function is None:
            raise TokfuzzError(f"a repro cannot make the call {operation.name} on this backend")
        # Only the simplest values help to decide conditions. The others may be long, fuzzed data, so a
        # placeholder stands for each until the end.
        data = {f"_{name}_": value for name, value in options.items() if not _is_simple(value)}
        keywords = [
            f"{name}={value if _is_simple(value) else f'_{name}_'}"
            for name, value in options.items()
            # An adapter's `encode` has no parameter for an option that its library lacks.
            if name in (parameter.arg for parameter in function.args.args)
        ]
        call = self._simplifier.visit(
            parse_expression(f"{operation.name}({', '.join([payload, *keywords])})")
        )
        self._needed |= _used_by(call)
        return re.sub(r"\w+", lambda word: data.get(word[0], word[0]), self._source(call))

    def life_cycle_call(self, function: str, *arguments: str) -> str:
        if function not in self._simplifier.functions:
            raise TokfuzzError(f"a repro cannot call {function} on this backend")
        return f"{function}({', '.join(arguments)})"

    def define(self, name: str, value: str) -> None:
        self._imports["functools"] = "import functools"
        self._statements += ast.parse(f"@functools.cache\ndef {name}():\n    return {value}").body
        self._names.add(name)

    def result_of(self, code: str) -> str:
        call = self._simplifier.visit(parse_expression(code))
        self._needed |= _used_by(call)
        return self._source(call)

    def setup(self) -> tuple[list[str], list[str]]:
        """Keeps each statement that defines or modifies a needed name, and then needs the names that it uses."""
        kept: dict[int, ast.stmt] = {}
        while wanted := [
            (place, statement)
            for place, statement in enumerate(self._statements)
            if place not in kept and self._is_needed(statement)
        ]:
            for place, statement in wanted:
                if isinstance(statement, ast.FunctionDef):
                    statement.body = self._simplifier.block(statement.body)
                kept[place] = _without_annotations(statement)
                self._needed |= _used_by(kept[place])
        imports = [line for name, line in self._imports.items() if name in self._needed]
        return imports, self._blocks([kept[place] for place in sorted(kept)])

    def _is_needed(self, statement: ast.stmt) -> bool:
        changed = _changed_by(statement)
        return bool((_defined_by(statement) | changed) & self._needed or changed & self._imports.keys())

    def _blocks(self, statements: Sequence[ast.stmt]) -> list[str]:
        """Each function or class is a block of its own, and the statements between them form one block."""
        blocks = [""]
        for statement in statements:
            source = self._source(statement)
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                blocks += [source, ""]
            else:
                blocks[-1] += f"{vars(statement)['comment']}{source}\n"
        return [block.rstrip() for block in blocks if block]

    def _source(self, node: ast.AST) -> str:
        """The node as ASCII source. A reference's names get a prefix, since the subject may use the same names."""
        prefix = "reference_" if self.request.as_reference else ""
        renamed = {name: prefix + name.lstrip("_") for name in self._names} | {"tokenizer": self.variable}
        tree = ast.parse(ast.unparse(node))
        for child in ast.walk(tree):
            for field, value in ast.iter_fields(child):
                if field in ("id", "name") and value in renamed:
                    setattr(child, field, renamed[value])
        source = _STRING.sub(_in_double_quotes, ast.unparse(tree))
        return source.encode("ascii", "backslashreplace").decode()


def _in_double_quotes(string: re.Match[str]) -> str:
    """`ast.unparse` prefers single quotes. An f-string keeps them, because it may have other strings inside."""
    is_f_string = string.string[string.start() - 1 : string.start()] == "f"
    return string[0] if string[1] is None or '"' in string[1] or is_f_string else f'"{string[1]}"'


def _comment_above(lines: list[str]) -> str:
    comment = ""
    while lines and lines[-1].lstrip().startswith("#"):
        comment = f"{lines.pop().strip()}\n{comment}"
    return comment


def _without_annotations(statement: ast.stmt) -> ast.stmt:
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    if isinstance(statement, ast.AnnAssign) and statement.value:
        plain = ast.Assign([statement.target], statement.value, lineno=statement.lineno)
        vars(plain)["comment"] = vars(statement)["comment"]
        return plain
    return statement


def _assigned_in(node: ast.AST) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}


def _local_to(node: ast.AST) -> set[str]:
    """The names that belong to a function or a comprehension within the node."""
    inside = list(ast.walk(node))
    scopes = [one for one in inside if isinstance(one, ast.FunctionDef | ast.comprehension)]
    return {one.arg for one in inside if isinstance(one, ast.arg)}.union(*map(_assigned_in, scopes))


def _used_by(node: ast.AST) -> set[str]:
    return set(names_in(node)) - _local_to(node)


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return _assigned_in(statement) - _local_to(statement)


def _changed_by(statement: ast.stmt) -> set[str]:
    """The objects that a statement modifies: `x` in `x.a = 1`, `x[0] = 1`, `x.method()` and `function(x)`."""
    match statement:
        case ast.If() | ast.For():
            return set().union(*map(_changed_by, statement.body + statement.orelse))
        case ast.Assign(targets=[ast.Attribute(target) | ast.Subscript(target), *_]) | ast.Expr(
            ast.Call(ast.Attribute(target)) | ast.Call(args=[target, *_])
        ):
            return set(names_in(target)[:1])
    return set()
