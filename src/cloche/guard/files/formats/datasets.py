"""Finds where Parquet, Arrow, NumPy and SQLite files end, from their headers and footers alone."""

import ast
import math
import re

from cloche.guard.files.formats.content import Extent, Malformed
from cloche.guard.files.formats.faults import disallowed, encrypted

# NumPy's own loader refuses a longer header, because evaluating one is not safe.
_MAX_NUMPY_HEADER_BYTES = 10_000
_NUMPY_TYPE = re.compile(r"[<>|=]?([a-zA-Z])(\d{0,10})(?:\[\w+\])?")


def parquet_end(file: Extent) -> int:
    footer_bytes, magic = file.unpack("<I4s", file.size - 8)
    if magic == b"PARE":
        raise encrypted("a Parquet file")
    if magic != b"PAR1" or not 0 < footer_bytes <= file.size - 12:
        raise Malformed
    return file.size


def arrow_end(file: Extent) -> int:
    """The file format, Feather 1, or the stream format with its end mark."""
    head = file.read(0, 6)
    if head.startswith(b"\xff\xff\xff\xff"):
        if file.tail(8) != b"\xff\xff\xff\xff\0\0\0\0" or not 0 < file.unpack("<I", 4)[0] <= file.size - 16:
            raise Malformed
        return file.size
    magic = head if head == b"ARROW1" else head[:4]
    if file.tail(len(magic)) != magic or not 0 < file.unpack("<I", file.size - len(magic) - 4)[0] < file.size:
        raise Malformed
    return file.size


def numpy_end(file: Extent) -> int:
    layout, start = ("<H", 10) if file.read(6, 1) == b"\x01" else ("<I", 12)
    length: int = file.unpack(layout, 8)[0]
    if length > _MAX_NUMPY_HEADER_BYTES:
        raise Malformed
    try:
        header = ast.literal_eval(file.read(start, length).decode("latin-1"))
        return start + length + _item_bytes(header["descr"]) * _cells(header["shape"])
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError, OverflowError):
        raise Malformed from None


def _item_bytes(description: object) -> int:
    if isinstance(description, list):
        return sum(_item_bytes(field[1]) * _cells(field[2] if len(field) > 2 else ()) for field in description)
    if not isinstance(description, str) or not (match := _NUMPY_TYPE.fullmatch(description)):
        raise Malformed
    if match[1] == "O":
        raise disallowed("a NumPy array of Python objects (a pickle)")
    return int(match[2]) * (4 if match[1] == "U" else 1)


def _cells(shape: object) -> int:
    if not isinstance(shape, tuple) or not all(isinstance(side, int) and side >= 0 for side in shape):
        raise Malformed
    return int(math.prod(shape))


def sqlite_end(file: Extent) -> int:
    page_bytes, changes, pages, counted_at = file.unpack(">H6xII60xI", 16)
    page_bytes = 65536 if page_bytes == 1 else page_bytes
    if page_bytes < 512 or page_bytes.bit_count() != 1:
        raise Malformed
    if not pages or changes != counted_at:  # old writers leave the count stale
        pages = math.ceil(file.size / page_bytes)
    return int(pages * page_bytes)
