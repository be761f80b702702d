"""Makes a template's heap cheap to share.

A fork copies each page that it writes to. Left alone, allocators put new objects in the holes between old ones, one
page for each. With the holes filled, a sandbox's objects lie together on fresh pages.

A fork also copies, and its end frees, one table entry for each page. A huge page has one entry where small ones have
512. Writing to it still copies only 4 KiB.
"""

import contextlib
import ctypes
import mmap
import sys
from collections.abc import Callable
from typing import NamedTuple

from cloche.guest import syscalls

_POOL_BYTES = 16 * 1024
_MAX_SMALL_BYTES = 512
_MAX_PLUGS = 200_000
_ARENA_BYTES = 2**20
_RESERVED_BYTES = 48 * 2**20
_HUGE_BYTES = 2 * 2**20
# Anything larger is address space that an allocator has reserved, and not filled.
_MAX_AREA_BYTES = 256 * 2**20


def reserve() -> list[bytes]:
    """Python takes memory a MiB at a time, from between libraries, where no huge page fits. This takes it in one run.

    Each MiB is held for as long as the result is. Those that are still unused then go back to the kernel.
    """
    block_bytes = _MAX_SMALL_BYTES - sys.getsizeof(b"")
    blocks = [b""] * (_RESERVED_BYTES // _MAX_SMALL_BYTES)
    for index in range(len(blocks)):
        blocks[index] = bytes(block_bytes)
    return blocks[:: _ARENA_BYTES // _MAX_SMALL_BYTES // 2]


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


def gather_into_huge_pages() -> None:
    """Where the kernel cannot (before Linux 6.1, or with none free), forks are slower and nothing else changes."""
    for area in _areas():
        if area.access == "rw-p" and area.name in ("", "[heap]") and area.end - area.start <= _MAX_AREA_BYTES:
            for page in range(-(-area.start // _HUGE_BYTES), area.end // _HUGE_BYTES):
                with contextlib.suppress(OSError):
                    syscalls.collapse(page * _HUGE_BYTES, _HUGE_BYTES)


def join_library_areas() -> None:
    """A fork pays for each mapped area too. Given one access, a library's headers, code and constants are one area."""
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
