"""Follows typed numbers through one Python expression. Nothing is run."""

import ast
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import pairwise

from cloche.guard.claims.literals import COMPUTED, CellLiterals, Flow, chosen, folded, joined
from cloche.guard.claims.numerals import is_whole, significand


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PRINTS = _names("print pprint pp display echo exit")
_LOGS = _names("info warn warning error critical debug")
_CONVERTS_FIRST = _names(
    "int float str repr round abs format Decimal list tuple set sorted reversed array asarray float64 float32 int64 "
    "int32 around dumps loads pformat tabulate Markdown HTML Latex Math JSON eval literal_eval dedent deepcopy Integer "
    "Float N"
)
_HOLDS_ALL = _names("dict OrderedDict DataFrame Series SimpleNamespace zip enumerate concat from_dict from_records")
_KEEPS_RECEIVER = _names(
    "to_string to_markdown to_csv to_json to_dict to_html to_frame to_numpy to_list tolist item items values keys get "
    "copy head tail round astype set_index reset_index sort_values sort_index rename transpose strip upper lower title "
    "ljust rjust center zfill encode decode pop"
)
_AGGREGATES = _names("sum min max mean median")
_ADDS_TO_RECEIVER = _names("append extend insert add update setdefault")
_DESCRIBES = _names("shape size ndim dtype dtypes nbytes columns index")
_SEEDS = _names("seed default_rng RandomState Random manual_seed")
_CHARTS = _names("plt ax axes axs fig sns px")
_COSMETIC_KEYWORDS = _names("seed random_state figsize dpi fontsize rotation indent axis linewidth sep end file flush")
_UNIT_CONSTANTS = {7, 12, 24, 28, 29, 30, 31, 52, 60, 365, 365.25, 366, 1024, 1440, 3600, 5280, 86_400}


class Expressions:
    """`variables` outlives a cell; `cell` collects what the present one types and prints."""

    def __init__(self, is_known: Callable[[Decimal], bool], *, has_data: bool, has_numbers: bool = False) -> None:
        self.has_numbers = has_numbers
        self.is_known = is_known
        self.has_data = has_data
        self.variables: dict[str, Flow] = {}
        self.modules = {"np", "pd", "json", "math"}
        self.cell = CellLiterals()
        self.loops = 0
        self.conditions = 0
        self.steps = 0

    def call_defined(self, name: str, arguments: list[Flow], keywords: dict[str, Flow]) -> Flow | None:
        """The result of a function that the code itself defined, if there is one. A method's name starts with a dot."""
        return None

    def show(self, flow: Flow) -> None:
        self.cell.show(flow, repeated=self.loops > 0, conditional=self.conditions > 0)

    def consume(self, nodes: Iterable[ast.AST]) -> Flow:
        """Real computing: its inputs become parameters, and its result is no literal."""
        for node in nodes:
            if isinstance(node, ast.expr):
                self.value(node).use()
            else:
                self.consume(ast.iter_child_nodes(node))
        return COMPUTED

    def value(self, node: ast.expr) -> Flow:
        self.steps += 1
        match node:
            case ast.Constant(constant):
                return self.cell.flow_of(constant)
            case ast.Name(name):
                return self.variables.get(name, COMPUTED)
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, op, right):
                return self.combined(op, self.value(left), self.value(right))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                flow = self.value(operand)
                if isinstance(flow.constant, int | float) and isinstance(op, ast.USub):
                    return Flow(flow.literals, -flow.constant)
                return flow
            case ast.Attribute(owner, name):
                flow = self.value(owner)
                return COMPUTED if name in _DESCRIBES else joined([flow])
            case ast.Subscript(owner, index):
                self.consume([index])
                return joined([self.value(owner)])
            case ast.NamedExpr(ast.Name(name), assigned):
                self.variables[name] = self.value(assigned)
                return self.variables[name]
        return self._collection(node)

    def _collection(self, node: ast.expr) -> Flow:
        match node:
            case ast.FormattedValue(inner) | ast.Starred(inner):
                return self.value(inner)
            case ast.JoinedStr(parts) if not any(getattr(part, "format_spec", None) for part in parts):
                return self._glued([self.value(part) for part in parts], "")
            case ast.JoinedStr(parts) | ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return joined([self.value(part) for part in parts])
            case ast.Dict(keys, values):
                self.consume(key for key in keys if key)
                return joined([self.value(value) for value in values])
            case ast.IfExp(test, body, orelse):
                self.consume([test])
                return chosen(joined([self.value(body), self.value(orelse)]))
            case ast.ListComp(item, [source]) | ast.GeneratorExp(item, [source]) | ast.DictComp(_, item, [source]):
                return self._comprehension(item, source)
        return self.consume(ast.iter_child_nodes(node))

    def _glued(self, flows: list[Flow], glue: str) -> Flow:
        """Digits typed in pieces that touch, as in f"{48}{17}", are one typed number."""
        texts = [str(flow.constant) for flow in flows if isinstance(flow.constant, str | int) and _is_short(flow)]
        touching = any(a[-1:].isdigit() and b[:1].isdigit() for a, b in pairwise(texts))
        if touching and len(texts) == len(flows) and glue in ("", ".", ","):
            return self.cell.flow_of(glue.join(texts))
        return joined(flows)

    def _comprehension(self, item: ast.expr, source: ast.comprehension) -> Flow:
        each = joined([self.value(source.iter)])
        outer = self.variables
        self.variables = outer | {node.id: each for node in ast.walk(source.target) if isinstance(node, ast.Name)}
        self.consume(source.ifs)
        flow = self.value(item)
        self.variables = outer
        return COMPUTED if isinstance(item, ast.Constant) else joined([flow])

    def combined(self, op: ast.operator, left: Flow, right: Flow) -> Flow:
        if isinstance(op, ast.Mult) and 0 in (left.constant, right.constant):
            return self.cell.flow_of(0)
        if left.constant is not None and right.constant is not None:
            result = folded(op, left.constant, right.constant)
            if isinstance(result, str):
                return self.cell.flow_of(result)
            if result is not None and not self._is_computation(op, left.literals[0].value, right.literals[0].value):
                return self.cell.flow_of(result, left.literals + right.literals)
        if isinstance(left.constant, str) or isinstance(right.constant, str):
            return Flow() if isinstance(op, ast.Mult) else joined([left, right])
        left.use()
        right.use()
        return COMPUTED

    def _is_computation(self, op: ast.operator, *operands: Decimal) -> bool:
        """Whether arithmetic on two typed numbers works something out, rather than dressing up a number.

        It does if it uses a number from the user or from earlier output, or only constants of the calendar. With no
        data at hand, a product or quotient does too, as on a calculator, unless it only multiplies whole numbers and
        ignores those in the question. `1000 + 263` and `97.31 * 1.0` never do.
        """
        if any(each not in (0, 1) and self.is_known(each) for each in operands) or _UNIT_CONSTANTS.issuperset(operands):
            return True
        if any(significand(each) in ("", "1") for each in operands):  # it only rescales
            return all(each in (0, 1) for each in operands) and any(map(self.is_known, operands))
        is_product = isinstance(op, ast.Mult) and not (self.has_numbers and all(map(is_whole, operands)))
        return not self.has_data and (is_product or isinstance(op, ast.Div))

    def _call(self, node: ast.Call) -> Flow:
        function = node.func
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        if name in _SEEDS:
            return COMPUTED
        owner = function.value if isinstance(function, ast.Attribute) else None
        match owner, node.args:
            case ast.Constant(str(glue)), [ast.List(pieces) | ast.Tuple(pieces)] if name == "join":
                return self._glued([self.value(piece) for piece in pieces], glue)
        arguments = [self.value(argument) for argument in node.args]
        keywords = {k.arg or "": self.value(k.value) for k in node.keywords if k.arg not in _COSMETIC_KEYWORDS}
        if defined := self.call_defined(f".{name}" if owner else name, arguments, keywords):
            return defined
        if name in _PRINTS or (owner and (name in _LOGS or (name == "write" and _is_stream(owner)))):
            self.show(arguments[0] if len(arguments) == 1 else joined(arguments))
            return Flow()
        root = _root(owner)
        if root in _CHARTS:
            # Drawing a typed number does not make it a parameter; `bins=30` is one.
            result, arguments = COMPUTED, []
        elif owner is None or (root in self.modules - self.variables.keys() and not isinstance(owner, ast.Call)):
            result = self._function(name, arguments, keywords)
        else:
            result = self._method(name, owner, arguments, keywords)
        shown = set(result.literals)
        for flow in (*(() if name in ("round", "format", "around") else arguments), *keywords.values()):
            if shown.isdisjoint(flow.literals) and not (result.constant is not None or name in _ADDS_TO_RECEIVER):
                flow.use()
        self.has_data |= result.computed and root not in ("math", None)
        return result

    def _function(self, name: str, arguments: list[Flow], keywords: dict[str, Flow]) -> Flow:
        if name in _HOLDS_ALL:
            labels = ("index", "columns")
            return joined([*arguments, *(flow for key, flow in keywords.items() if key not in labels)])
        if arguments and name in _CONVERTS_FIRST:
            return self._converted(name, arguments[0])
        return _lone(joined(arguments)) if name in _AGGREGATES else COMPUTED

    def _converted(self, name: str, flow: Flow) -> Flow:
        constant = flow.constant
        if name == "eval" and isinstance(constant, str) and len(flow.literals) > 1:
            return COMPUTED
        if name in ("int", "float") and isinstance(constant, str) and len(flow.literals) == 1:
            value = flow.literals[0].value
            return Flow(flow.literals, int(value) if is_whole(value) else float(value))
        if name == "int" and isinstance(constant, float):
            return self.cell.flow_of(int(constant), flow.literals)
        if name == "str" and isinstance(constant, int | float) and abs(constant) < 1e100:
            return Flow(flow.literals, str(constant))
        return flow if name in ("int", "float", "round", "str") else joined([flow])

    def _method(self, name: str, owner: ast.expr, arguments: list[Flow], keywords: dict[str, Flow]) -> Flow:
        receiver = self.value(owner)
        if name in ("format", "join"):
            return joined([receiver, *arguments, *keywords.values()])
        if name in _ADDS_TO_RECEIVER:
            self.store_in(owner, joined([*arguments[name in ("insert", "setdefault") :], *keywords.values()]))
            return Flow()
        if name in _KEEPS_RECEIVER or (name in _AGGREGATES and _lone(receiver) is receiver):
            return joined([receiver])
        receiver.use()
        return COMPUTED

    def store_in(self, container: ast.expr, flow: Flow) -> None:
        """Puts a value into a list, a dict, a frame or an object."""
        if (name := _root(container)) is None:
            return
        held = joined([self.variables.get(name, COMPUTED), flow])
        if self.loops or self.conditions:
            held.use()
            held = COMPUTED
        self.variables[name] = held


def _lone(flow: Flow) -> Flow:
    """The sum or the maximum of one typed number is that number."""
    return flow if len(flow.literals) == 1 and not flow.computed else COMPUTED


def _is_short(flow: Flow) -> bool:
    return len(flow.constant) < 100 if isinstance(flow.constant, str) else abs(flow.constant or 0) < 1e100


def _root(node: ast.expr | None) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_stream(node: ast.expr) -> bool:
    return getattr(node, "attr", getattr(node, "id", "")) in ("stdout", "stderr", "__stdout__", "buffer")
