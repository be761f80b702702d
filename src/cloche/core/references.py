"""References: expressions in a model's draft, such as `{{=total:,}}`, and the values that a sandbox gives them."""

from dataclasses import dataclass, field
from typing import Any

MAX_REFERENCES = 500
"""Different ones in one answer: enough for a table that is written cell by cell."""
MAX_REFERENCE_CHARS = 1_000
MAX_VALUE_CHARS = 2_000
"""Of one value, or one cell of a table."""
MAX_TABLE_ROWS, MAX_TABLE_COLUMNS = 200, 30
MAX_TOTAL_CHARS = 200_000
TIMEOUT_S, TOTAL_TIMEOUT_S = 2, 10
"""For one reference, and for all of an answer's. Slow work belongs in a cell, which a reference can then name."""


@dataclass(frozen=True)
class Reference:
    expression: str
    format: str = ""

    def __str__(self) -> str:
        return "{{=" + self.expression + (f":{self.format}" if self.format else "") + "}}"


@dataclass(frozen=True)
class Value:
    """One of the first three is set. A table's first row holds its headings. All of it is the guest's word."""

    text: str | None = None
    table: tuple[tuple[str, ...], ...] | None = None
    error: str | None = None
    lineage: dict[str, Any] | None = None
    """What it rests on, as in a cell's observation of that name."""


@dataclass(frozen=True)
class Evaluation:
    """Each reference's value, as things stood after the container's execution of this number."""

    references: tuple[Reference, ...] = ()
    values: tuple[Value, ...] = ()
    after_execution: int = 0
    doubted: dict[str, int] = field(default_factory=dict)
    """Variables that a crash may have set back unbeknown to anyone, each with the execution whose notice says so."""
