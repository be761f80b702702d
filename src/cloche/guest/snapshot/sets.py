"""Saves a set with the shape of its hash table, on which its order depends, now and after later changes.

Python shows that table to nobody, so it is read and written through `ctypes`. Lookups then prove it sound.
"""

import ctypes
import itertools
import operator
import zlib
from array import array
from collections.abc import Iterator
from typing import Any

from cloche.guest.snapshot.recipes import Recipe, left_out, two_steps

Shape = tuple[int, bytes, int]
"""The number of slots, a mark for each, and the slot at which `pop` starts."""
_MEMBER, _DELETED = 1, 2  # the marks; an empty slot has 0
_SLOT_BYTES = 16  # an address and a hash
_INLINE_SLOTS = 8
_COMPRESSED_SLOTS = 1024
_NEIGHBOURS = 9  # how many more slots a lookup tries before it jumps
_spare_slots = 1 << 20  # for all of `_spread_out`, so 16 MiB


class _Set(ctypes.Structure):
    """`PySetObject`, from Python's public headers."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        ("fill", ctypes.c_ssize_t),
        ("used", ctypes.c_ssize_t),
        ("mask", ctypes.c_ssize_t),
        ("table", ctypes.c_void_p),
        ("hash", ctypes.c_ssize_t),
        ("finger", ctypes.c_ssize_t),
        ("inline", ctypes.c_char * (_INLINE_SLOTS * _SLOT_BYTES)),
    )


_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("PyMem_Malloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_Free", ctypes.pythonapi))
_TOMBSTONE = ctypes.c_size_t.in_dll(ctypes.pythonapi, "_PySet_Dummy").value


def reduce_set(value: set[Any] | frozenset[Any]) -> Recipe | None:
    """None for one so small that plain pickling gives the same table."""
    header = _Set.from_address(id(value))
    if header.used == header.fill <= 1 and header.mask < _INLINE_SLOTS and not header.finger:
        return None
    if type(value) is frozenset:
        return make_frozenset, (describe(value),)
    return two_steps(set, (), fill_set, describe(value))


def describe(value: Any) -> tuple[tuple[Any, ...], Shape]:
    header = _Set.from_address(id(value))
    addresses = _read_table(header)[::2]
    marks = bytearray(map(bool, addresses))
    if header.fill != header.used:
        for slot in itertools.compress(itertools.count(), map(_TOMBSTONE.__eq__, addresses)):
            marks[slot] = _DELETED
    stored = zlib.compress(marks, 1) if len(marks) >= _COMPRESSED_SLOTS else bytes(marks)
    return tuple(_base(value).__iter__(value)), (len(marks), stored, header.finger)


def make_frozenset(description: tuple[tuple[Any, ...], Shape]) -> frozenset[Any]:
    value = frozenset(description[0])
    _arrange(value, *description)
    return value


def fill_set(value: set[Any], description: tuple[tuple[Any, ...], Shape]) -> None:
    set.update(value, description[0])
    _arrange(value, *description)


def rearrange(value: Any, description: tuple[tuple[Any, ...], Shape]) -> None:
    """For a set that was filled by other means, with members that equal these."""
    own = {member: member for member in _base(value).__iter__(value)}
    _arrange(value, tuple(own[member] for member in description[0] if member in own), description[1])


def _base(value: Any) -> Any:
    return set if issubclass(type(value), set) else frozenset


def _arrange(value: Any, members: tuple[Any, ...], shape: Shape) -> None:
    """`members` are the very objects in `value`, so that no count of references changes."""
    header, base = _Set.from_address(id(value)), _base(value)
    size, stored, finger = shape
    marks = zlib.decompress(stored) if size >= _COMPRESSED_SLOTS else stored
    if not header.used == len(members) == marks.count(_MEMBER):
        return left_out("a set in it could not be put back in its order")
    header.finger = finger
    plain = _read_table(header)
    is_in_order = all(map(operator.is_, base.__iter__(value), members))
    if is_in_order and bytes(map(bool, plain[::2])) == marks:
        return None

    def works(table: "array[int]") -> bool:
        _write_table(header, table)
        return all(map(base.__contains__.__get__(value), members))

    # A hash that comes from an address has changed, so the old table may no longer lead to that member.
    if not works(_as_marked(members, marks)):
        header.finger = 0
        if not works(plain if is_in_order else _spread_out(members) or plain):
            _write_table(header, plain)
        if not all(map(operator.is_, base.__iter__(value), members)):
            left_out("a set in it has another order, because its members are hashed by their addresses")
    return None


def _as_marked(members: tuple[Any, ...], marks: bytes) -> "array[int]":
    table, waiting = array("q", bytes(len(marks) * _SLOT_BYTES)), iter(members)
    for slot in itertools.compress(itertools.count(), marks):
        if marks[slot] == _DELETED:
            table[2 * slot], table[2 * slot + 1] = _TOMBSTONE, -1
        else:
            member = next(waiting)
            table[2 * slot], table[2 * slot + 1] = id(member), hash(member)
    return table


def _spread_out(members: tuple[Any, ...]) -> "array[int] | None":
    """A table with this order whatever the hashes are, or None if there is no room for one.

    Each member gets a stretch of the table, in order, and takes the first slot there that a lookup for it would try.
    The slots that the lookup tries before that are marked as deleted, so that it carries on.
    """
    global _spare_slots
    size = 1 << (8 * len(members) ** 2).bit_length()
    if size > _spare_slots:
        return None
    _spare_slots -= size
    table, width = array("q", bytes(size * _SLOT_BYTES)), size // len(members)
    for rank, member in enumerate(members):
        for slot in _lookup(hash(member), size):
            if slot // width == rank:
                table[2 * slot], table[2 * slot + 1] = id(member), hash(member)
                break
            if not table[2 * slot]:
                table[2 * slot], table[2 * slot + 1] = _TOMBSTONE, -1
    return table if 0 in table[::2] else None  # only an empty slot ends the search for what is not there


def _lookup(hashed: int, size: int) -> Iterator[int]:
    rest = hashed % 2**64
    slot = rest % size
    while True:
        yield from range(slot, slot + 1 + (_NEIGHBOURS if slot + _NEIGHBOURS < size else 0))
        rest >>= 5
        slot = (slot * 5 + 1 + rest) % size


def _read_table(header: _Set) -> "array[int]":
    return array("q", ctypes.string_at(header.table, (header.mask + 1) * _SLOT_BYTES))


def _write_table(header: _Set, table: "array[int]") -> None:
    size, inline = len(table) // 2, ctypes.addressof(header) + _Set.inline.offset
    memory = inline if size == _INLINE_SLOTS else _allocate(size * _SLOT_BYTES)
    if not memory:
        raise MemoryError
    ctypes.memmove(memory, table.buffer_info()[0], size * _SLOT_BYTES)
    old, fill = header.table, size - table[::2].count(0)
    header.table, header.mask, header.fill = memory, size - 1, fill
    if old != inline:
        _free(old)
