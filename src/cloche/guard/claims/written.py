"""A part of an answer that cloche wrote itself, from the value of an expression."""

from typing import Any, NamedTuple


class Written(NamedTuple):
    """Its value is the answer's text from `start` to `end`."""

    start: int
    end: int
    expression: str
    execution_id: str | None = None
    lineage: dict[str, Any] | None = None
