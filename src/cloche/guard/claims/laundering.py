"""Finds which printed numbers were typed rather than computed, by following literals through a container's cells.

Nothing is run. Names, containers, strings and conversions pass a literal on, and anything else computes with it.
"""

import ast
import re
import warnings
from collections.abc import Callable, Iterable
from decimal import Decimal

from cloche.core.executions import Language
from cloche.guard.claims.literals import COMPUTED, CellLiterals, Flow, chosen, folded, joined
from cloche.guard.claims.numerals import significand
from cloche.guard.claims.shell import follow_shell

MAX_CODE_CHARS = 100_000
MAX_STEPS = 20_000
"""Nodes visited in one cell, after which calls are no longer followed into their functions."""

_FILENAME = "<traced cell>"
_MAGIC = re.compile(r"^([ \t]*)(?:!(?!=)(.*)|%%?time(?:it)?\b[ \t]*|%%?[a-z].*)", re.MULTILINE)
_SHOWS = re.compile("print|pprint|pp|display|echo|exit|info|warn(?:ing)?|error|critical|debug")
_PASSES_ALL = re.compile(
    "dict|OrderedDict|DataFrame|Series|SimpleNamespace|zip|concat|from_dict|from_records|format|join"
)
_PASSES_FIRST = re.compile(
    r"u?int\d*|float\d*|str|repr|a?round|abs|Decimal|list|tuple|set|sorted|reversed|enumerate|(?:as)?array|dumps|loads|"
    r"pformat|tabulate|Markdown|HTML|Latex|Math|JSON|dedent|(?:deep)?copy|Integer|Float|N|to_\w+|tolist|items?|values|"
    r"keys|get|head|tail|astype|(?:re)?set_index|sort_\w+|rename|transpose|strip|upper|lower|title|[lr]just|center|"
    r"zfill|(?:en|de)code|pop"
)
_PASSES_ONE = re.compile("sum|min|max|mean|median|(?:literal_)?eval")
"""The sum or the maximum of one typed number is that number."""
_STORES = re.compile("append|extend|insert|add|update|setdefault")
_COSMETIC = re.compile("seed|default_rng|RandomState|Random|manual_seed|random_state|figsize|dpi|fontsize|indent|axis")
_CHARTS = ("plt", "ax", "axes", "axs", "fig", "sns", "px")
_UNIT_CONSTANTS = {7, 12, 24, 28, 29, 30, 31, 52, 60, 365, 365.25, 366, 1024, 1440, 3600, 5280, 86_400}

# The parser warns of `"\d"`, and that is the model's business, not the server log's.
warnings.filterwarnings("ignore", module=re.escape(_FILENAME))


class Follower:
    """Give it a container's cells in the order in which they ran."""

    def __init__(self, is_known: Callable[[Decimal], bool], *, has_data: bool, has_numbers: bool) -> None:
        self._is_known, self._has_data, self._has_numbers = is_known, has_data, has_numbers
        self._variables: dict[str, Flow] = {}
        self._modules = {"np", "pd", "json", "math"}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._cell, self._steps = CellLiterals(), 0
        self._within: list[ast.AST] = []
        """The loops, branches and functions around the node that is being followed."""

    def follow(self, code: str, language: Language = "python") -> CellLiterals:
        self._cell, self._steps = CellLiterals(), 0
        if len(code) > MAX_CODE_CHARS:
            self._cell.distrust(code)
        elif language == "shell" or re.match(r"\s*%%(?:bash|sh|script \w*sh)\b", code):
            follow_shell(code, self._cell, self._python)
        else:
            self._python(code)
        return self._cell

    def may_show(self, expression: str) -> bool:
        """False where it plainly holds no typed number, which saves parsing it."""
        words = re.findall(r"\w+", re.sub(r"(?<=[\w\])])\[-?\d+\]", "", expression))
        return any(x[0].isdigit() or x in self._functions or self._variables.get(x, COMPUTED).literals for x in words)

    def _python(self, code: str) -> None:
        variables, within = self._variables, list(self._within)
        try:
            try:
                body = ast.parse(code, _FILENAME).body
            except SyntaxError:
                body = ast.parse(_MAGIC.sub(self._without_magic, code), _FILENAME).body
            flows = list(map(self._follow, body))
            self._show(flows[-1] if body and isinstance(body[-1], ast.Expr) else Flow())
        except (SyntaxError, ValueError, RecursionError, MemoryError, SystemError):
            self._variables, self._within = variables, within
            self._cell.distrust(code)

    def _without_magic(self, line: re.Match[str]) -> str:
        follow_shell(line[2] or "", self._cell, self._python)
        return line[1] if "%time" in line[0][: len(line[1]) + 6] else f"{line[1]}pass"

    def _is_within(self, *kinds: type[ast.AST]) -> bool:
        return any(isinstance(node, kinds) for node in self._within)

    def _show(self, flow: Flow) -> None:
        self._cell.show(flow, repeated=self._is_within(ast.For, ast.While), conditional=self._is_within(ast.If))

    def _compute(self, nodes: Iterable[ast.AST]) -> Flow:
        """Its inputs become parameters, and its result is no literal."""
        for node in nodes:
            self._follow(node).use()
        return COMPUTED

    def _follow(self, node: ast.AST) -> Flow:
        """What the value of an expression shows when it is printed."""
        self._steps += 1
        if self._steps > 25 * MAX_STEPS:
            raise RecursionError("the cell is too intricate to follow")
        match node:
            case ast.Constant(constant):
                return self._cell.flow_of(constant)
            case ast.Name(name):
                return self._variables.get(name, COMPUTED)
            case ast.Call(ast.Attribute(ast.Constant(""), "join"), [ast.List(parts)]):
                return self._follow(ast.JoinedStr(parts))
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, op, right):
                return self._combined(op, self._follow(left), self._follow(right))
            case ast.UnaryOp(ast.USub(), operand):
                flow = self._follow(operand)
                return Flow(flow.literals, -flow.constant) if isinstance(flow.constant, int | float) else flow
            case ast.stmt() | ast.ExceptHandler() | ast.match_case() if not isinstance(node, ast.Expr):
                self._statement(node)
                return Flow()
        return self._holder(node)

    def _holder(self, node: ast.AST) -> Flow:
        match node:
            case ast.Attribute(_, "shape" | "size" | "ndim" | "dtype" | "dtypes" | "nbytes" | "columns" | "index"):
                return COMPUTED
            case ast.Expr(inner) | ast.FormattedValue(inner) | ast.Starred(inner) | ast.Attribute(inner):
                return self._follow(inner)
            case ast.JoinedStr(parts) if len(parts) > 1 and all(map(str.isdigit, pieces := list(map(_typed, parts)))):
                return self._cell.flow_of("".join(pieces))  # digits that touch are one number: f"{48}{17}"
            case ast.JoinedStr(parts) | ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return joined(map(self._follow, parts))
            case ast.Subscript(owner, index):
                return joined([self._compute([index]), self._follow(owner)])
            case ast.Dict(keys, values):
                self._compute(filter(None, keys))
                return joined(map(self._follow, values))
            case ast.IfExp(test, body, orelse):
                return chosen(joined([self._compute([test]), self._follow(body), self._follow(orelse)]))
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]) | ast.DictComp(_, item, [loop]):
                self._bind(loop.target, joined([self._follow(loop.iter)]))
                self._compute(loop.ifs)
                return COMPUTED if isinstance(item, ast.Constant) else joined([self._follow(item)])
        return self._compute(ast.iter_child_nodes(node))

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                for target, flow in zip(targets, list(map(self._follow, values)), strict=True):
                    self._bind(target, flow)
            case ast.Assign([ast.Name(name)], ast.Lambda(parameters, body)):
                self._statement(ast.FunctionDef(name, parameters, [ast.Return(body)], [], None, None))  # type: ignore[call-overload,unused-ignore]
            case ast.Assign(targets, value):
                self._bind(targets[0] if len(targets) == 1 else ast.Tuple(targets), self._follow(value))
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._bind(target, self._follow(value))
            case ast.AugAssign(target, op, value):
                self._bind(target, self._combined(op, self._follow(target), self._follow(value)))
            case ast.Return(ast.expr() as value):
                self._bind(ast.Name("return"), joined([self._variables.get("return", Flow()), self._follow(value)]))
            case ast.Raise(ast.Call(args=arguments)):
                self._show(joined(map(self._follow, arguments)))
            case ast.Import(aliases):
                self._modules |= {alias.asname or alias.name.partition(".")[0] for alias in aliases}
            case ast.FunctionDef(name):  # it may be called out of sight, so its numbers may be quoted as parameters
                self._functions[name] = node
                self._compute(x for x in ast.walk(node) if isinstance(x, ast.Constant) and not isinstance(x.value, str))
            case ast.If(ast.Compare(ast.Name("__name__")), body):
                self._block(ast.Module(body, []))
            case _:
                self._block(node)

    def _block(self, node: ast.AST) -> None:
        """Each branch is followed in turn, and each loop once."""
        if isinstance(node, ast.For):
            self._bind(node.target, joined([self._follow(node.iter)]))
        self._within.append(node)
        for child in node.body + node.orelse if isinstance(node, ast.For) else ast.iter_child_nodes(node):
            flow = self._follow(child)
            if isinstance(child, ast.expr):
                flow.use()
        self._within.pop()
        if isinstance(node, ast.ClassDef):
            fields = (each.value for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign) and each.value)
            self._variables[node.name] = joined([COMPUTED, *map(self._follow, fields)])

    def _bind(self, target: ast.expr, flow: Flow, *, adds: bool = False) -> None:
        """Assigns a flow to a target. Inside a loop or a branch, the value counts as `chosen`."""
        is_chosen = self._is_within(ast.For, ast.While, ast.If, ast.ExceptHandler, ast.match_case)
        match target:
            case ast.Name(name):
                flow = joined([self._variables.get(name, COMPUTED), flow]) if adds else flow
                self._variables[name] = chosen(flow) if is_chosen else flow
            case ast.Tuple(targets) | ast.List(targets):
                for each in targets:
                    self._bind(each, joined([flow]))
            case ast.Subscript(container) | ast.Attribute(container):
                self._compute([target.slice] if isinstance(target, ast.Subscript) else ())
                self._bind(container, flow, adds=True)

    def _combined(self, op: ast.operator, left: Flow, right: Flow) -> Flow:
        if isinstance(op, ast.Mult) and 0 in (left.constant, right.constant):
            return self._cell.flow_of(0)
        if left.constant is not None and right.constant is not None and not self._is_within(ast.For, ast.While):
            result = folded(op, left.constant, right.constant)
            if isinstance(result, str):
                return self._cell.flow_of(result)
            if result is not None and not self._is_computation(op, left.literals[0].value, right.literals[0].value):
                return self._cell.flow_of(result, left.literals + right.literals)
        if isinstance(left.constant, str) or isinstance(right.constant, str):
            return Flow() if isinstance(op, ast.Mult) else joined([left, right])
        joined([left, right]).use()
        return COMPUTED

    def _is_computation(self, op: ast.operator, *operands: Decimal) -> bool:
        """Whether arithmetic on two typed numbers works something out, rather than dressing up a number.

        It does if it uses a number from the user or from earlier output, or only constants of the calendar. With no
        data at hand, a product or quotient does too, as on a calculator, unless it only multiplies whole numbers and
        ignores those in the question. `1000 + 263` and `97.31 * 1.0` never do.
        """
        if any(x not in (0, 1) and self._is_known(x) for x in operands) or _UNIT_CONSTANTS.issuperset(operands):
            return True
        if any(significand(each) in ("", "1") for each in operands):  # it only rescales
            return all(each in (0, 1) for each in operands) and any(map(self._is_known, operands))
        is_product = isinstance(op, ast.Mult) and not (self._has_numbers and not any(each % 1 for each in operands))
        return not self._has_data and (is_product or isinstance(op, ast.Div))

    def _call(self, node: ast.Call) -> Flow:
        name, owner = _name_of(node.func), getattr(node.func, "value", None)
        if _COSMETIC.fullmatch(name):
            return COMPUTED
        module = _name_of(owner) if _name_of(owner) in self._modules else ""
        given = [self._follow(each) for each in ([owner] if owner and not module else []) + node.args]
        keywords = {k.arg or "": self._follow(k.value) for k in node.keywords if not _COSMETIC.fullmatch(k.arg or "")}
        is_method, passed = len(given) > len(node.args), Flow()
        if (function := self._functions.get(name)) and function not in self._within and self._steps < MAX_STEPS:
            return self._inside(function, given, keywords)
        if _SHOWS.fullmatch(name) or (name == "write" and _name_of(owner) in ("stdout", "stderr", "buffer")):
            self._show(given[-1] if len(node.args) == 1 else joined(given[is_method:]))
        elif owner and is_method and _STORES.fullmatch(name):
            self._bind(owner, joined([*given[-1:], *keywords.values()]), adds=True)
        elif name == "exec" and given and isinstance(given[0].constant, str):
            self._python(given[0].constant)
        elif _PASSES_ALL.fullmatch(name):
            return joined([*given, *(flow for key, flow in keywords.items() if key not in ("index", "columns"))])
        else:
            is_lone = _PASSES_ONE.fullmatch(name) and len(joined(given).literals) == 1 and not joined(given).computed
            passed = given.pop(0) if given and (is_lone or _PASSES_FIRST.fullmatch(name)) else COMPUTED
            # Drawing a typed number does not make it a parameter; `bins=30` is one.
            is_shown = _name_of(owner) in _CHARTS or name in ("round", "around")
            joined([*(() if is_shown else given), *keywords.values()]).use()
            self._has_data |= passed.computed and owner is not None and module != "math"
        if name in ("int", "float") and isinstance(passed.constant, str) and len(passed.literals) == 1:
            return Flow(passed.literals, float(passed.literals[0].value))
        return passed if name in ("int", "float", "round") else joined([passed])

    def _inside(self, function: ast.FunctionDef, arguments: list[Flow], keywords: dict[str, Flow]) -> Flow:
        names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
        defaults = zip(reversed(names), map(self._follow, reversed(function.args.defaults)), strict=False)
        bound = dict.fromkeys(names, COMPUTED) | dict(defaults) | dict(zip(names, arguments, strict=False)) | keywords
        outer, self._variables = self._variables, self._variables | bound | {"return": Flow()}
        self._within.append(function)
        for statement in function.body:
            self._follow(statement)
        self._within.pop()
        result, self._variables = self._variables["return"], outer
        for name in (name for node in function.body if isinstance(node, ast.Global) for name in node.names):
            outer.pop(name, COMPUTED).use()
        return result


def _typed(part: ast.expr) -> str:
    inner = part.value if isinstance(part, ast.FormattedValue) else part
    return str(inner.value) if isinstance(inner, ast.Constant) else ""


def _name_of(node: ast.AST | None) -> str:
    return getattr(node, "attr", getattr(node, "id", ""))
