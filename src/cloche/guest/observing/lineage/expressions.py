"""Follows expressions: what the value of each rests on."""

import ast

from cloche.guest.observing.lineage import calls, effects, rules, statements, syntax, values
from cloche.guest.observing.lineage.scope import Scope
from cloche.guest.observing.lineage.values import NO_WORDS, NOTHING, Value, merged

_VIEWS = frozenset({"loc", "iloc", "at", "iat", "T", "values", "array", "str", "dt", "cat", "plot", "style", "index"})
_SIZES = frozenset({"shape", "size", "height"})
_SCHEMA = frozenset({"columns", "dtypes", "dtype", "schema", "name"})


def value_of(scope: Scope, node: ast.expr) -> Value:
    scope.spend()
    match node:
        case ast.Name(name):
            return scope.get(name)
        case ast.Constant(text):
            return Value(texts=frozenset([text])) if type(text) is str and len(text) < 5000 else NOTHING
        case ast.Call():
            return calls.value_of(scope, node)
        case ast.Attribute(owner, name):
            return _attribute(value_of(scope, owner), name, isinstance(owner, ast.Attribute) and owner.attr == "dt")
        case ast.Subscript():
            return _subscript(scope, node)
        case ast.Lambda():
            return NOTHING
    return _compound(scope, node)


def _compound(scope: Scope, node: ast.expr) -> Value:
    match node:
        case ast.NamedExpr(target, inner):
            statements.assign(scope, target, value := value_of(scope, inner))
            return value
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
            return _comprehension(scope, node)
        case ast.Dict(keys, items):
            return _entries(
                [(syntax.constant(key), value_of(scope, item)) for key, item in zip(keys, items, strict=True)]
            )
        case ast.Tuple(items):
            parts = [value_of(scope, item) for item in items]
            return _entries([(f"<{at}>", part) for at, part in enumerate(parts)], keys_are_texts=False)
    value = merged(*(value_of(scope, child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)))
    if isinstance(node, ast.BinOp):
        value = values.done(value, values.COMPUTED)
    elif isinstance(node, ast.Compare):
        value = value._replace(texts=NO_WORDS)
        if events := scope.events_at(node):
            value = scope.after(value, events, effects.Call(texts=syntax.texts_in(scope.statement)))
    return value


def _entries(entries: list[tuple[object, Value]], *, keys_are_texts: bool = True) -> Value:
    """A dict or a tuple keeps its tables apart, as a frame does its columns."""
    texts = {key for key, _ in entries if type(key) is str and keys_are_texts}
    texts.update(text for _, value in entries for text in value.texts)
    whole = Value(texts=frozenset(texts)) if texts else NOTHING
    for key, value in entries:
        if value.is_data or value.narrowed:
            whole = values.with_column(whole, key, value) if type(key) is str else merged(whole, value)
    return whole


def item_of(value: Value, position: int) -> Value:
    if any(name.startswith("<") for name in value.columns):
        return value.columns.get(f"<{position}>", NOTHING)
    return value


def _comprehension(scope: Scope, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    outer, scope.locals = scope.locals, dict(scope.locals or {})
    for each in node.generators:
        items = value_of(scope, each.iter)
        items = scope.after(items, scope.events_of_loop(node), effects.Call())
        statements.assign(scope, each.target, items)
        if tests := [value_of(scope, test) for test in each.ifs]:
            statements.assign(scope, each.target, values.filtered(items, merged(*tests)) if items.is_data else items)
    value = value_of(scope, node.value if isinstance(node, ast.DictComp) else node.elt)
    scope.locals = outer
    return value


def _attribute(value: Value, name: str, of_dates: bool) -> Value:
    if not value.is_data or name in _VIEWS:
        return value
    if name in _SCHEMA:
        return NOTHING
    if name in _SIZES:
        return rules.concluded(value._replace(columns={}), "count")
    if of_dates:
        return values.done(value, name)
    return values.selected(value, frozenset([name]))


def is_everything(node: ast.expr) -> bool:
    return isinstance(node, ast.Slice) and node.lower is node.upper is node.step is None


def _subscript(scope: Scope, node: ast.Subscript) -> Value:
    value = value_of(scope, node.value)
    view = node.value.attr if isinstance(node.value, ast.Attribute) else ""
    for at, index in enumerate(node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]):
        key = value_of(scope, index)
        if is_everything(index) or view == "str":
            continue
        if type(position := syntax.constant(index)) is int:
            value = item_of(value, position)
        elif key.texts and not key.is_data and view in ("loc", "at") and at == 0 and value.steps:
            value = values.filtered(value) if not value.columns else values.naming(value, key.texts)
        elif key.texts and not key.is_data:
            value = values.selected(value, key.texts, pick=len(key.texts) == 1 or _is_one_of(scope, index))
        elif at == 0 and (key.is_data or not isinstance(index, ast.Name) or view):
            value = values.filtered(rules.unless_totals_named(value, lambda: syntax.texts_in(node.slice)), key)
    return value


def _is_one_of(scope: Scope, index: ast.expr) -> bool:
    """A loop's variable stands for each of its names in turn."""
    return isinstance(index, ast.Name) and type(scope.namespace.get(index.id, "")) is str
