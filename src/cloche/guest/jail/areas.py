"""Makes the template's mapped areas cheap to fork. Each cell pays for one fork, and for the end of another.

A fork copies a table entry for every anonymous page, but of a file's pages only those that its parent has touched. So
the template's heap moves into sealed files in memory, mapped privately. The files stay apart, and on small pages: while
the kernel visits everyone who maps a page, as reclaim does, no sandbox that maps the same file can fork.
"""

import contextlib
import itertools
import mmap
from collections.abc import Iterator
from typing import NamedTuple

from cloche.guest.jail import heap
from cloche.linux import syscalls

# Anything larger is address space that an allocator has reserved, and not filled.
_MAX_AREA_BYTES = 256 * 2**20


class _Area(NamedTuple):
    start: int
    end: int
    access: str
    name: str


def arrange() -> None:
    """Only in a process with one thread. Where the system refuses a step, forks are slower and nothing else changes."""
    _join_libraries()
    heap_end = heap.fill_holes()
    with heap.holding_pools(), contextlib.suppress(OSError):
        for area in list(_movable(heap_end)):
            start, end = area.start + -area.start % mmap.PAGESIZE, area.end - area.end % mmap.PAGESIZE
            if start < end:
                syscalls.move_into_file(start, end - start, writable="w" in area.access)


def _join_libraries() -> None:
    """A fork pays for each area too. Given one access, a library's headers, code and constants are one area."""
    areas = _areas()
    for before, code, after in zip(areas, areas[1:], areas[2:], strict=False):
        if code.access == "r-xp" and before.access == after.access == "r--p" and before.name == code.name == after.name:
            with contextlib.suppress(OSError):
                syscalls.mprotect(before.start, after.end - before.start, mmap.PROT_READ | mmap.PROT_EXEC)


def _movable(heap_end: int) -> Iterator[_Area]:
    """Malloc's heap, Python's pools and libraries' data.

    Other owners of anonymous memory may grow it in place, or give it back and expect zeros, and a file allows neither.
    """
    areas = _areas()
    libraries = {area.name for area in areas if "x" in area.access and area.name.startswith("/")}
    for area, following in itertools.pairwise(areas):
        if area.name in libraries:
            is_relocated = area.access == "r--p" and (following.access, following.name) == ("rw-p", area.name)
            if is_relocated or area.access == "rw-p":
                yield area
        elif area.access == "rw-p" and area.name == "[heap]":
            if heap_end in range(area.start, area.end):
                yield area._replace(end=heap_end)
        elif area.access == "rw-p" and not area.name and area.end - area.start <= _MAX_AREA_BYTES:
            for start, end in heap.pools(area.start, area.end):
                yield area._replace(start=start, end=end)


def _areas() -> list[_Area]:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        rows = [line.replace("-", " ", 1).split() for line in maps]
    return [_Area(int(start, 16), int(end, 16), access, " ".join(rest[3:])) for start, end, access, *rest in rows]
