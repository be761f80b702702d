"""Makes a template's heap cheap to share.

A fork copies each page that it writes to. Left alone, allocators put new objects in the holes between old ones, one
page for each. With the holes filled, a sandbox's objects lie together on fresh pages.

Huge pages would make a fork cheaper still, but beside 500 live sandboxes they about tripled the slowest cells' time.
"""

import contextlib
import ctypes
import mmap
from collections.abc import Callable
from typing import NamedTuple

from cloche.guest import syscalls

_POOL_BYTES = 16 * 1024
_MAX_SMALL_BYTES = 512
_MAX_PLUGS = 200_000


def fill_holes() -> None:
    """What is allocated here is never freed or touched again."""
    small, libc = ctypes.pythonapi["PyObject_Malloc"], ctypes.PyDLL(None)
    for function in (small, libc.malloc):
        function.restype, function.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
    if hasattr(libc, "malloc_trim"):  # only glibc has it
        libc.malloc_trim(0)
    for size in (4096, 1024, 528, 256, 128, 96, 64, 48, 32):
        _plug(libc.malloc, size - 8, size, run=64 * 1024 // size)
    for size in range(16, _MAX_SMALL_BYTES + 1, 16):
        _plug(small, size, size, run=_POOL_BYTES // size * 3 // 4)


def _plug(allocate: Callable[[int], int], size: int, stride: int, run: int) -> None:
    """Until `run` blocks in a row are neighbours, which means that the allocator has reached open space."""
    previous = neighbours = 0
    for _ in range(_MAX_PLUGS):
        address = allocate(size)
        neighbours = neighbours + 1 if address - previous == stride else 0
        if neighbours >= run:
            return
        previous = address


def join_library_areas() -> None:
    """A fork pays for each mapped area. Given one access, a library's headers, code and constants are one area."""
    areas = _areas()
    for before, code, after in zip(areas, areas[1:], areas[2:], strict=False):
        if code.access == "r-xp" and before.access == after.access == "r--p" and before.name == code.name == after.name:
            with contextlib.suppress(OSError):
                syscalls.mprotect(before.start, after.end - before.start, mmap.PROT_READ | mmap.PROT_EXEC)


class _Area(NamedTuple):
    start: int
    end: int
    access: str
    name: str


def _areas() -> list[_Area]:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        rows = [line.replace("-", " ", 1).split() for line in maps]
    return [_Area(int(start, 16), int(end, 16), access, " ".join(rest[3:])) for start, end, access, *rest in rows]
