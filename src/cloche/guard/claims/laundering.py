"""Finds which printed numbers were typed rather than computed, by following literals through a container's cells."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from cloche.core.executions import Language
from cloche.guard.claims.expressions import Expressions
from cloche.guard.claims.literals import COMPUTED, CellLiterals, Flow, chosen, joined
from cloche.guard.claims.numerals import significand
from cloche.guard.claims.shell import follow_shell

MAX_CODE_CHARS = 100_000
MAX_STEPS = 20_000
"""Expressions visited in one cell, after which calls are no longer followed into their functions."""
_MAX_CALL_DEPTH = 6

_FILENAME = "<traced cell>"
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|script \w*sh)\b.*")
_ESCAPE = re.compile(r"^([ \t]*)(?:!(?!=)(.*)|%%?time(?:it)?\b[ \t]*|%%?[a-z].*)", re.MULTILINE)

# The parser warns of `"\d"`, and that is the model's business, not the server log's.
warnings.filterwarnings("ignore", module=re.escape(_FILENAME))


class Follower(Expressions):
    """Give it a container's cells in the order in which they ran."""

    def __init__(self, is_known: Callable[[Decimal], bool], *, has_data: bool, has_numbers: bool = False) -> None:
        super().__init__(is_known, has_data=has_data, has_numbers=has_numbers)
        self._functions: dict[str, ast.FunctionDef] = {}
        self._calls: list[str] = []
        self._returns: list[Flow] = []

    def follow(self, code: str, language: Language = "python") -> CellLiterals:
        self.cell, self.steps = CellLiterals(), 0
        if len(code) > MAX_CODE_CHARS:
            self._distrust(code)
        elif language == "shell" or _SHELL_CELL.match(code):
            follow_shell(code, self.cell, self._script)
        else:
            self._python(code)
        return self.cell

    def _script(self, code: str) -> None:
        """Python that a shell command runs, in a process of its own."""
        script = Follower(self.is_known, has_data=self.has_data, has_numbers=self.has_numbers)
        script.cell = self.cell
        script._python(code, escapes=False)

    def _python(self, code: str, *, escapes: bool = True) -> None:
        variables = self.variables
        try:
            try:
                body = ast.parse(code, _FILENAME).body
            except SyntaxError:
                body = ast.parse(_ESCAPE.sub(self._escaped, code) if escapes else code, _FILENAME).body
            if body and isinstance(last := body[-1], ast.Expr):
                self._block(body[:-1])
                self.show(self.value(last.value))
            else:
                self._block(body)
        except (SyntaxError, ValueError, RecursionError, MemoryError, SystemError):
            self.variables, self.loops, self.conditions, self._calls = variables, 0, 0, []
            self._distrust(code)

    def _escaped(self, line: re.Match[str]) -> str:
        if line[2]:
            follow_shell(line[2], self.cell, self._script)
        return line[1] if "%time" in line[0][: len(line[1]) + 6] else f"{line[1]}pass"

    def _distrust(self, code: str) -> None:
        """Code that cannot be followed: any distinctive number in it may have been printed."""
        for literal in self.cell.flow_of(code).literals:
            if len(significand(literal.value)) >= 3:
                self.cell.show(Flow((literal,)), repeated=True)
            else:
                literal.use()

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, value)
            case ast.AugAssign(target, op, value):
                self._bind(target, self.combined(op, self.value(target), self.value(value)))
            case ast.Return(value) if value:
                flow = self.value(value)
                self._returns.append(chosen(flow) if self.loops or self.conditions else flow)
            case ast.Raise(ast.Call(args=arguments)):
                self.show(joined([self.value(argument) for argument in arguments]))
            case ast.Import(aliases):
                self.modules |= {alias.asname or alias.name.partition(".")[0] for alias in aliases}
            case ast.FunctionDef(name):
                self._functions[name] = node
                self._parameters_in(node)
            case _:
                self._compound(node)

    def _compound(self, node: ast.stmt) -> None:
        match node:
            case ast.If(ast.Constant(True) | ast.Compare(ast.Name("__name__")), body):
                self._block(body)
            case ast.If(test, body, orelse):
                self.consume([test])
                self._branches(body, orelse)
            case ast.For() | ast.While():
                self._loop(node)
            case ast.With(items, body):
                self.consume(item.context_expr for item in items)
                self._forget(items)
                self._block(body)
            case ast.Try(body, handlers, orelse, final):
                self._block([*body, *orelse])
                self._branches(*(handler.body for handler in handlers))
                self._block(final)
            case ast.ClassDef(name, body=body):
                self._parameters_in(node)
                self._functions |= {f".{each.name}": each for each in body if isinstance(each, ast.FunctionDef)}
                fields = [each.value for each in body if isinstance(each, ast.Assign | ast.AnnAssign) and each.value]
                self.variables[name] = joined([COMPUTED, *map(self.value, fields)])
            case _:
                self._parameters_in(node)
                self._forget([node])

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
                for each, flow in zip(targets, [self.value(value) for value in values], strict=True):
                    self._bind(each, flow)
            case ast.Name(name), ast.Lambda(parameters, body):
                self._statement(ast.FunctionDef(name, parameters, [ast.Return(body)], [], None, None))  # type: ignore[call-overload,unused-ignore]
            case _:
                self._bind(target, self.value(value))

    def _bind(self, target: ast.expr, flow: Flow) -> None:
        match target:
            case ast.Name(name):
                self.variables[name] = flow
            case ast.Tuple(targets) | ast.List(targets):
                for each in targets:
                    self._bind(each, joined([flow]))
            case ast.Subscript(container, index):
                self.consume([index])
                self.store_in(container, flow)
            case ast.Attribute(container):
                self.store_in(container, flow)

    def _branches(self, *branches: Sequence[ast.stmt]) -> None:
        """Whatever a branch assigns was chosen by its condition, so afterwards it is computed."""
        self.conditions += 1
        for branch in branches:
            self._block(branch)
            for name in self._assigned(branch):
                self.variables[name] = chosen(self.variables.get(name, COMPUTED))
        self.conditions -= 1

    def _loop(self, node: ast.For | ast.While) -> None:
        self._forget(node.body)
        if isinstance(node, ast.For):
            self._bind(node.target, joined([self.value(node.iter)]))
        else:
            self.consume([node.test])
        self.loops += 1
        self._block([*node.body, *node.orelse])
        self.loops -= 1
        self._forget(node.body)
        if isinstance(node, ast.For) and any(isinstance(inner, ast.Break) for inner in self._walk(node.body)):
            self._forget([node.target])

    def _forget(self, nodes: Sequence[ast.AST]) -> None:
        for name in self._assigned(nodes):
            self.variables.pop(name, COMPUTED).use()

    def _assigned(self, nodes: Sequence[ast.AST]) -> set[str]:
        return {node.id for node in self._walk(nodes) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}

    def _parameters_in(self, definition: ast.AST) -> None:
        """Code that runs later, or out of sight. Its numbers may be quoted as its parameters."""
        for node in self._walk([definition]):
            if isinstance(node, ast.Constant) and not isinstance(node.value, str):
                self.cell.flow_of(node.value).use()
            elif isinstance(node, ast.Name) and isinstance(definition, ast.ClassDef):
                self.variables.get(node.id, COMPUTED).use()
            elif isinstance(node, ast.Global | ast.Nonlocal):
                for name in node.names:
                    self.variables.pop(name, COMPUTED).use()

    def _walk(self, nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
        for node in nodes:
            for inner in ast.walk(node):
                self.steps += 1
                if self.steps > 25 * MAX_STEPS:
                    raise RecursionError("the cell is nested too deeply to follow")
                yield inner

    def call_defined(self, name: str, arguments: list[Flow], keywords: dict[str, Flow]) -> Flow | None:
        if name == "exec" and arguments and isinstance(arguments[0].constant, str) and self.steps < MAX_STEPS:
            self.steps += 1_000 + len(arguments[0].constant)
            self._python(arguments[0].constant)
            return Flow()
        function = self._functions.get(name)
        arguments = [COMPUTED, *arguments] if name.startswith(".") else arguments
        if function is None or name in self._calls or len(self._calls) >= _MAX_CALL_DEPTH or self.steps > MAX_STEPS:
            return None
        names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
        defaults = zip(reversed(names), map(self.value, reversed(function.args.defaults)), strict=False)
        bound = dict.fromkeys(names, COMPUTED) | dict(defaults) | dict(zip(names, arguments, strict=False)) | keywords
        outer = self.variables, self._returns
        self.variables, self._returns = self.variables | bound, []
        self._calls.append(name)
        self._block(function.body)
        self._calls.pop()
        returns = self._returns
        self.variables, self._returns = outer
        is_certain = len(returns) == 1 and not name.startswith(".")  # a receiver may be of another class
        return returns[0] if is_certain else chosen(joined(returns))
