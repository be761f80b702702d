"""Asks a guest for the values of references, and holds its reply to the limits that it was told."""

import time
from collections.abc import Iterator, Sequence

from cloche.core import references as limits
from cloche.core.cancellation import Cancellation
from cloche.core.references import Reference, Value
from cloche.sandbox.confine.seccomp import compile_read_only_filter
from cloche.sandbox.link import Link
from cloche.sandbox.wire import Evaluated

_GRACE_S = 10
"""Beyond the guest's own limit. After it, the interpreter is given up."""


def ask(
    link: Link, serial: int, references: Sequence[Reference], cancellation: Cancellation, slowness: float
) -> tuple[Value, ...]:
    """Raises `TimeoutError` if no fitting reply comes."""
    deadline_s = time.monotonic() + (limits.TOTAL_TIMEOUT_S + _GRACE_S) * slowness
    link.send(
        deadline_s,
        type="evaluate",
        serial=serial,
        references=[(reference.expression, reference.format) for reference in references],
        seccomp=compile_read_only_filter().hex(),
        timeout_s=limits.TIMEOUT_S * slowness,
        total_timeout_s=limits.TOTAL_TIMEOUT_S * slowness,
        limits={"chars": limits.MAX_VALUE_CHARS, "rows": limits.MAX_TABLE_ROWS, "columns": limits.MAX_TABLE_COLUMNS},
        max_total_chars=limits.MAX_TOTAL_CHARS,
    )
    was_told = False
    while time.monotonic() < deadline_s:
        match link.receive():
            case Evaluated() as reply, _ if reply.serial == serial and len(reply.values) == len(references):
                return tuple(_checked(reply.values))
        if cancellation.cancelled and not was_told:
            was_told = True
            link.send(deadline_s, type="cancel")
    raise TimeoutError


def _checked(values: Sequence[Value]) -> Iterator[Value]:
    """An honest guest has done all this, but a cell can rewrite the guest."""
    chars_left = limits.MAX_TOTAL_CHARS
    for value in values:
        if value.error is not None:
            yield Value(error=value.error[: limits.MAX_VALUE_CHARS])
            continue
        table = value.table or ()
        chars_left -= len(value.text or "") + sum(len(cell) + 3 for row in table for cell in row)
        is_table = len(table) > 1 and bool(table[0]) and all(len(row) == len(table[0]) for row in table)
        is_sound = is_table if value.text is None else value.table is None
        yield value if is_sound and chars_left >= 0 else Value(error="Its value was malformed or too long.")
