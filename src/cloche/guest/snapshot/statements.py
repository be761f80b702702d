"""Reads Python source for the statements that are there for their effect: assignments to an attribute or an item,
calls whose value is not kept, and decorators. It runs nothing."""

import ast
import contextlib
import functools
import linecache
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

Chain = tuple[str, ...]
"""The names in `a.b.c`."""
MUTATORS = frozenset(
    {"__setitem__", "add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "setdefault", "update"}
)
_SETTERS = ("set", "register")  # such a function may return the setting that it replaced
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass
class Effects:
    """`aliases` has what a name was imported as, starting with the module. `shortcuts` has each `name = a.b.c`."""

    assigned: list[Chain] = field(default_factory=list)
    called: list[Chain] = field(default_factory=list)
    bare: list[Chain] = field(default_factory=list)
    """Of those called, the ones that were passed nothing."""
    aliases: dict[str, Chain] = field(default_factory=dict)
    shortcuts: dict[str, Chain] = field(default_factory=dict)
    globals: set[str] = field(default_factory=set)


def in_source(source: str) -> Effects:
    effects = Effects()
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for statement in _statements(ast.parse(source)):
            _note_names(statement, effects)
            for target in _targets(statement):
                _note_assignment(target, effects)
            for call in _calls(statement):
                _note_call(call, effects)
    return effects


@functools.cache
def in_function(code: CodeType) -> Effects:
    last = max((end or 0 for _, end, _, _ in code.co_positions()), default=0)
    source = "".join(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last])
    # Its own decorators ran when it was defined.
    source = source[source.rfind("\n", 0, max(source.find(f"def {code.co_name}"), 0)) + 1 :]
    return in_source(f"if True:\n{source}" if source.startswith((" ", "\t")) else source)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for block in _BLOCKS:
        for statement in getattr(node, block, ()):
            yield statement
            yield from _statements(statement)


def _note_names(statement: ast.AST, effects: Effects) -> None:
    match statement:
        case ast.Import(names):
            for each in names:
                chain = tuple(each.name.split("."))
                effects.aliases[each.asname or chain[0]] = chain if each.asname else chain[:1]
        case ast.ImportFrom(str(module), names, 0):
            effects.aliases |= {each.asname or each.name: (*module.split("."), each.name) for each in names}
        case ast.Assign([ast.Name(name)], value) if (found := _chain(value))[0] and found[1]:
            effects.shortcuts[name] = found[0]
        case ast.Global(names):
            effects.globals.update(names)


def _targets(statement: ast.AST) -> list[ast.expr]:
    match statement:
        case ast.Assign(targets) | ast.Delete(targets):
            return [each for target in targets for each in getattr(target, "elts", [target])]
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return [target]
    return []


def _calls(statement: ast.AST) -> list[ast.expr]:
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Return(ast.Call() as call):
            return [call]
        case ast.Assign(_, ast.Call(ast.Attribute(_, name) | ast.Name(name)) as call) if name.startswith(_SETTERS):
            return [call]
    return list(getattr(statement, "decorator_list", ()))


def _note_assignment(target: ast.expr, effects: Effects) -> None:
    chain, is_whole = _chain(target)
    if chain and not is_whole:
        effects.called.append((*chain, "__setitem__"))
    elif len(chain) > 1 or (chain and chain[0] in effects.globals):
        effects.assigned.append(chain)


def _note_call(node: ast.expr, effects: Effects) -> None:
    match node:
        case ast.Call(ast.Name("setattr"), [holder, ast.Constant(str(name)), _]):
            return _note_assignment(ast.Attribute(holder, name), effects)
    is_bare = isinstance(node, ast.Call) and not node.args and not node.keywords
    while isinstance(node, ast.Call):
        node = node.func
    chain, is_whole = _chain(node)
    if chain and is_whole:
        effects.called.append(chain)
        effects.bare += [chain] if is_bare and chain[-1] not in MUTATORS else []
    elif chain and getattr(node, "attr", None) in MUTATORS:
        effects.called.append((*chain, "__setitem__"))
    return None


def _chain(node: ast.expr) -> tuple[Chain, bool]:
    """The names up to the first subscript, and whether they are all of the expression."""
    names: list[str] = []
    is_whole = True
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            names.append(node.attr)
        else:
            names, is_whole = [], False
        node = node.value
    return ((node.id, *reversed(names)) if isinstance(node, ast.Name) else ()), is_whole
