"""Mends a small model's two usual slips with a table's columns, before its code runs."""

import ast
import re
from collections.abc import Sequence

from cloche.models.embedded.imports import nodes_of

_DROPS_ROWS = re.compile(r"\bdf\.dropna\((inplace=True)?\)")
_ASKS_FOR_WHOLE_ROWS = re.compile(r"\b(?:any|all) (?:of the |other )?(?:column|missing|null|field)", re.I)


def with_real_names(code: str, columns: Sequence[str]) -> str:
    """`df["monthly_rent"]` becomes `df["Monthly Rent"]`. `df["Rent"]` may mean something else, so it must fail."""
    subscripts = [node for node in nodes_of(code) if isinstance(node, ast.Subscript)]
    made = {name for node in subscripts if isinstance(node.ctx, ast.Store) for name in _strings(node.slice)}
    of_table = (node for node in subscripts if _has_the_columns(node.value))
    for name in {name for node in of_table for name in _keys(node.slice)} - made - set(columns):
        alike = [column for column in columns if _bare(column) == _bare(name) != ""]
        if len(alike) == 1:
            code = code.replace(f'"{name}"', repr(alike[0])).replace(f"'{name}'", repr(alike[0]))
    return code


def with_narrow_drops(code: str, columns: Sequence[str], question: str) -> str:
    """`df.dropna()` would also lose the rows whose gap is in a column that has no part in the question."""
    named = {text for node in nodes_of(code) for text in (*_keys(node), getattr(node, "attr", None))}
    used = [column for column in columns if column in named]
    if not used or _ASKS_FOR_WHOLE_ROWS.search(question):
        return code
    return _DROPS_ROWS.sub(lambda call: f"df.dropna({', '.join(filter(None, [f'subset={used!r}', call[1]]))})", code)


def _has_the_columns(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(table, "corr" | "groupby" | "dropna" | "copy")) | ast.Subscript(table):
            return _has_the_columns(table)
    return isinstance(node, ast.Name) and node.id == "df"


def _keys(node: ast.AST) -> list[str]:
    parts = node.elts if isinstance(node, ast.List) else [node]
    return [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]


def _strings(node: ast.AST) -> list[str]:
    return [key for part in ast.walk(node) for key in _keys(part)]


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
