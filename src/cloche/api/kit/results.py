"""Results in the terms of the APIs that only run code: a value as JSON, and notices as stderr."""

import ast
import json
import re

from cloche.core.executions import Execution

MAX_LITERAL_CHARS = 100_000
"""A result is the sandbox's word, and its syntax tree takes some hundred times its size."""
_NUMPY_NUMBER = re.compile(r"np\.(?:float|u?int)\d+\(([^()]*)\)|np\.(True|False)_")
_QUIET_ESCAPE = re.compile(r"\\[\\'\"nrtxuU]")


def value_of(result: str) -> object:
    """The JSON value that a result's text spells: 43 for "43". Any other result stays as its text."""
    if len(result) > MAX_LITERAL_CHARS or "\\" in _QUIET_ESCAPE.sub("", result):  # the parser would print a warning
        return result
    number = _NUMPY_NUMBER.fullmatch(result)
    try:
        value = ast.literal_eval(number[1] or number[2] if number else result)
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return result


def remarks(execution: Execution) -> str:
    """Lines for stderr. Callers take any stderr for trouble, so a waking that lost nothing says nothing."""
    said = [notice.message for notice in execution.notices if notice.lost or notice.code != "state_restored"]
    said += ["The output was too long and was cut (CLOCHE_MAX_OUTPUT_BYTES)."] * execution.truncated
    new_line = "\n" if said and execution.stderr and not execution.stderr.endswith("\n") else ""
    return new_line + "".join(f"cloche: {line}\n" for line in said)
