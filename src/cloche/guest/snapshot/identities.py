"""Notices numbers that came from the address of an object, through `id()` or `hash()`. Waking changes addresses."""

import bisect
import re
from io import FileIO  # bound now: a cell may replace `open` with a mock
from typing import Any

from cloche.guest.snapshot import origins

_IN_TEXT = re.compile(r"(?<![\d.])\d{13,15}(?![\d.])|(?<! at )0x[0-9a-f]{12}\b")
_LOWEST, _HIGHEST = 1 << 40, 1 << 48  # an object's hash is its address without the last four bits
_MIXED_HASH = 1 << 53
_MAX_TEXT_CHARS = 200


class Addresses:
    """The memory of this process. Worth asking only after code has used `id` or `hash`."""

    def __init__(self) -> None:
        with FileIO("/proc/self/maps") as file:
            rows = [line.split() for line in file.read().splitlines()]
        spans = [row[0].decode() for row in rows if row[1].startswith(b"r")]
        self._edges = [int(edge, 16) for span in spans for edge in span.split("-")]

    def are_in(self, value: Any) -> bool:
        kind = type(value)
        if kind is int:
            return self._has(value)
        if kind is str and len(value) <= _MAX_TEXT_CHARS:
            return any(self._has(int(each, 16 if "x" in each else 10)) for each in _IN_TEXT.findall(value))
        if origins.is_array(value) and value.size and value.dtype.kind in "iu":
            return self._has(int(value.flat[0])) and self._has(int(value.flat[-1]))
        return False

    def _has(self, number: int) -> bool:
        if not _LOWEST < number < _HIGHEST:
            return False
        return (not number & 7 and self._is_mapped(number)) or self._is_mapped(number << 4)

    def _is_mapped(self, address: int) -> bool:
        return bisect.bisect_right(self._edges, address) % 2 == 1


def may_be_mixed_hash(value: Any) -> bool:
    """Whether it looks like a hash that was mixed from others, as a tuple's is. No address shows in such a number."""
    return type(value) is int and _MIXED_HASH < abs(value) < 1 << 63
