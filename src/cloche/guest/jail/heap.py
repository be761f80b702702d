"""What the template knows of Python's and malloc's heaps.

A fork copies each page that it writes to. Left alone, allocators put new objects in the holes between old ones, one
page for each. With the holes filled, a sandbox's objects lie together on fresh pages.
"""

import contextlib
import ctypes
import os
import struct
from collections.abc import Callable, Iterator

from cloche.linux import syscalls

_POOL_BYTES = 16 * 1024
_POOL_HEADER = struct.Struct("36xIII")  # its size class, its next free offset and its last
_MAX_SMALL_BYTES = 512
_MALLOC_SIZES = (4096, 1024, 528, 256, 128, 96, 64, 48, 32)
_MAX_PLUGS = 200_000


def fill_holes() -> int:
    """What is allocated here is never freed, so malloc's heap never shrinks below the address that is returned."""
    small, libc = ctypes.pythonapi["PyObject_Malloc"], ctypes.PyDLL(None)
    for function in (small, libc.malloc):
        function.restype, function.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
    if hasattr(libc, "malloc_trim"):  # only glibc has it
        libc.malloc_trim(0)
    plugs = [_plug(libc.malloc, size - 8, size, run=64 * 1024 // size) for size in _MALLOC_SIZES]
    for size in range(16, _MAX_SMALL_BYTES + 1, 16):
        _plug(small, size, size, run=_POOL_BYTES // size * 3 // 4)
    return max(plugs)


def _plug(allocate: Callable[[int], int], size: int, stride: int, run: int) -> int:
    """Until `run` blocks in a row are neighbours, which means that the allocator has reached open space."""
    previous = neighbours = 0
    for _ in range(_MAX_PLUGS):
        address = allocate(size)
        neighbours = neighbours + 1 if address - previous == stride else 0
        if neighbours >= run:
            break
        previous = address
    return address


@contextlib.contextmanager
def holding_pools() -> Iterator[None]:
    """Meanwhile, Python gives none of its pools back to the kernel."""
    usual = (ctypes.c_void_p * 3)()  # a context, and functions that allocate and free
    ctypes.pythonapi.PyObject_GetArenaAllocator(usual)
    does_nothing = ctypes.cast(ctypes.PyDLL(None).getpid, ctypes.c_void_p).value
    ctypes.pythonapi.PyObject_SetArenaAllocator((ctypes.c_void_p * 3)(usual[0], usual[1], does_nothing))
    try:
        yield
    finally:
        ctypes.pythonapi.PyObject_SetArenaAllocator(usual)


def pools(start: int, end: int) -> list[tuple[int, int]]:
    """The runs of Python's pools between two addresses. A Python that lays them out otherwise has none."""
    runs: list[tuple[int, int]] = []
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for address in range(start + -start % _POOL_BYTES, end - _POOL_BYTES + 1, _POOL_BYTES):
            if _is_pool(memory.fileno(), address):
                # Aligning its pools costs an arena the room of one, which lies between it and its neighbour.
                first = runs.pop()[0] if runs and address - runs[-1][1] <= _POOL_BYTES else address
                runs.append((first, address + _POOL_BYTES))
    return runs


def _is_pool(memory: int, address: int) -> bool:
    try:
        if not syscalls.is_resident(address):  # reading would give it a table entry
            return False
        size_class, free_offset, last_offset = _POOL_HEADER.unpack(os.pread(memory, _POOL_HEADER.size, address))
    except OSError:  # its owner has unmapped it
        return False
    size = (size_class + 1) * 16
    return bool(size <= _MAX_SMALL_BYTES and last_offset == _POOL_BYTES - size and 0 < free_offset <= _POOL_BYTES)
