"""Small questions about a syntax tree."""

import ast
import functools
import linecache
import re
from collections.abc import Iterator
from types import FunctionType

from cloche.guest.observing.hooks import is_users
from cloche.guest.observing.lineage.values import Words

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

MAX_CODE_CHARS = 200_000
_MAX_TEXT_CHARS = 5000
_WORD = re.compile(r"`([^`]+)`|\"([^\"]+)\"|([^\W\d]\w*)")
_MAX_LABEL_CHARS = 60


def texts_in(node: ast.AST) -> Words:
    found = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and type(each.value) is str)
    return frozenset(text for text in found if len(text) <= _MAX_TEXT_CHARS)


def words_in(texts: Words) -> Words:
    """The names within a query, a formula or SQL."""
    return frozenset("".join(groups) for text in texts for groups in _WORD.findall(text[:_MAX_TEXT_CHARS]))


def verb_of(call: ast.Call) -> str:
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def constant(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def root_name(node: ast.expr) -> str:
    """The `a` of `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def label_of(call: ast.Call) -> str:
    """The words with which `print` starts its last line of fixed text."""
    first = call.args[0] if call.args else None
    if isinstance(first, ast.JoinedStr) and first.values:
        first = first.values[0]
    text = constant(first)
    return text.rpartition("\n")[2].strip()[:_MAX_LABEL_CHARS] if type(text) is str else ""


def definition_of(function: object) -> tuple[Function, str] | None:
    """The tree of a function that the user wrote, and its file's name."""
    if type(function) is not FunctionType or not is_users(filename := function.__code__.co_filename):
        return None
    found = _definitions("".join(linecache.getlines(filename))).get(
        (function.__code__.co_firstlineno, function.__name__)
    )
    return (found, filename) if found else None


@functools.lru_cache(maxsize=16)
def _definitions(source: str) -> dict[tuple[int, str], Function]:
    found: dict[tuple[int, str], Function] = {}
    for node in ast.walk(ast.parse(source if len(source) <= MAX_CODE_CHARS else "")):
        if isinstance(node, ast.Lambda):
            found[node.lineno, "<lambda>"] = node
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found[min(each.lineno for each in (node, *node.decorator_list)), node.name] = node
    return found
