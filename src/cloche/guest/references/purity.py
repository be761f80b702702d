"""Recognises expressions that only read, so that the next reference can use the same fork.

Whatever is not listed merely costs another fork.
"""

import ast
import re
from collections import defaultdict
from typing import Any

_BUILTINS = re.compile("abs|bool|float|format|int|len|list|max|min|repr|round|sorted|str|sum")
_METHODS = re.compile(
    "abs|all|any|astype|corr|count|date|describe|diff|dropna|get|groupby|head|idxmax|idxmin|isna|item|join|keys|lower|"
    "max|mean|median|min|mode|nlargest|notna|nsmallest|nunique|quantile|rename|reset_index|round|set_index|size|"
    "sort_index|sort_values|std|strftime|sum|tail|title|to_frame|tolist|unique|upper|value_counts|var"
)


def changes_nothing(tree: ast.AST, namespace: dict[str, Any]) -> bool:
    return all(_only_reads(node, namespace) for node in ast.walk(tree))


def _only_reads(node: ast.AST, namespace: dict[str, Any]) -> bool:
    match node:
        case ast.Name(name):
            kind = type(namespace.get(name))
            return not (hasattr(kind, "__next__") or issubclass(kind, defaultdict))
        case ast.Call(ast.Name(name)):
            return bool(_BUILTINS.fullmatch(name)) and name not in namespace
        case ast.Call(ast.Attribute(attr=name)):
            return bool(_METHODS.fullmatch(name))
        case ast.keyword(name):
            return name not in ("inplace", "out", "key", None)
    return not isinstance(node, ast.Call | ast.NamedExpr)
