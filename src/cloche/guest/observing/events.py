"""What a watcher reports about one call. It is plain data, so that no value of the user's is kept alive."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

Finding = dict[str, Any]
"""Something that may be a flaw, as JSON. Its `kind` names the rule in `lineage.rules` that decides."""

MAX_TEXT_CHARS = 80
MAX_EXAMPLES = 3
MAX_COLUMNS = 200


class Source(NamedTuple):
    """A file as it was when it was read. `sha256` is empty for a large one, and `part` is a sheet."""

    name: str
    bytes: int
    sha256: str
    read_at: float
    part: str = ""


class Measure(NamedTuple):
    """A column that went into a statistic. `top` is its largest number, and `values` are all of a short one."""

    column: str
    statistic: str
    top: float | None = None
    values: tuple[float, ...] = ()
    findings: tuple[Finding, ...] = ()


@dataclass
class Event:
    """`step` is set when the call belongs in the account of the rows. `column` confines the findings to one."""

    step: str = ""
    rows_in: int | None = None
    rows_out: int | None = None
    findings: list[Finding] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    source: Source | None = None
    column: str | None = None
    starts_loop: bool = False
    finish: Callable[["Event"], None] | None = None
    """Completes the event when the cell has ended."""


def clipped(value: object) -> str:
    return "" if value is None else str(value)[:MAX_TEXT_CHARS]


def names_of(columns: Iterable[object]) -> list[str]:
    return [clipped(column) for column in islice(columns, MAX_COLUMNS)]


def examples_of(values: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(clipped(value) for value in islice(values, 100)))[:MAX_EXAMPLES]


def unchecked(what: str) -> Finding:
    return {"kind": "unchecked", "what": what}
