"""Looks into Microsoft's compound files, which hold XLS workbooks and every password-protected Office file."""

import itertools
import struct
from collections.abc import Iterator

from cloche.core.sizes import MIB
from cloche.guard.files.formats.content import Extent, Malformed
from cloche.guard.files.formats.faults import disallowed, encrypted, macros

_LAST_SECTOR = 0xFFFFFFFA
_FREE = b"\xff" * 4
_HEADER_TABLES = 109
_SMALL_STREAM_BYTES, _SMALL_SECTOR_BYTES = 4096, 64
_MAX_LOOK_BYTES = MIB  # of the directory, and of the workbook's opening records
_FILE_PASSWORD, _SHEET, _END = 0x2F, 0x85, 0x0A


def xls_end(file: Extent) -> int:
    sectors = _Sectors(file)
    directory = sectors.read(file.unpack("<I", 48)[0])
    streams = {
        name[: max(0, length - 2)].decode("utf-16-le", "replace").lower(): (start, size)
        for name, length, start, size in struct.iter_unpack("<64sH50xII4x", directory)
    }
    if "encryptedpackage" in streams:
        raise encrypted("an Office file")
    if streams.keys() & {"_vba_project_cur", "_vba_project", "vba", "macros"}:
        raise macros()
    if not (workbook := streams.get("workbook") or streams.get("book")) or "worddocument" in streams:
        raise disallowed("an old Office file other than a workbook (such as DOC, PPT or MSG)")
    start, size = workbook
    if size < _SMALL_STREAM_BYTES:
        # Small streams share the root's. A writer lays each out in one run, so no second table is needed.
        _check_records(sectors.read(streams.get("root entry", workbook)[0])[start * _SMALL_SECTOR_BYTES :][:size])
    else:
        _check_records(sectors.read(start))
    return sectors.end()


def _check_records(workbook: bytes) -> None:
    offset = 0
    while offset + 10 <= len(workbook):
        record, length, sheet_type = struct.unpack_from("<HH5xB", workbook, offset)
        if record == _FILE_PASSWORD:
            raise encrypted("an Excel workbook")
        if record == _SHEET and sheet_type in (1, 6):
            raise macros()
        if record == _END:
            return
        offset += 4 + length


class _Sectors:
    """The file's allocation table, read as needed."""

    def __init__(self, file: Extent) -> None:
        self._file = file
        (shift,) = file.unpack("<H", 30)
        if shift not in (9, 12):
            raise Malformed
        self._bytes: int = 1 << shift
        self._links = self._bytes // 4
        needed = file.size // self._bytes // self._links + 2
        self._tables = list(itertools.islice(self._table_sectors(), min(needed, file.unpack("<I", 44)[0])))

    def read(self, sector: int) -> bytes:
        parts: list[bytes] = []
        while sector <= _LAST_SECTOR and len(parts) * self._bytes < _MAX_LOOK_BYTES:
            parts.append(self._file.read_up_to(self._offset(sector), self._bytes).ljust(self._bytes, b"\0"))
            table, index = divmod(sector, self._links)
            if table >= len(self._tables):
                raise Malformed
            (sector,) = self._file.unpack("<I", self._offset(self._tables[table]) + 4 * index)
        return b"".join(parts)

    def end(self) -> int:
        """Whole free sectors may follow the last one in use, and some writers leave that one short."""
        for index in reversed(range(len(self._tables))):
            if used := self._file.read(self._offset(self._tables[index]), self._bytes).rstrip(_FREE):
                end = self._offset(index * self._links + (len(used) + 3) // 4)
                covered = self._offset(len(self._tables) * self._links)
                spare = end <= self._file.size <= covered and self._file.size % self._bytes == 0
                return self._file.size if spare or 0 < end - self._file.size < self._bytes else end
        raise Malformed

    def _table_sectors(self) -> Iterator[int]:
        yield from self._file.unpack(f"<{_HEADER_TABLES}I", 76)
        (more,) = self._file.unpack("<I", 68)
        while more <= _LAST_SECTOR:
            *tables, more = self._file.unpack(f"<{self._links}I", self._offset(more))
            yield from tables

    def _offset(self, sector: int) -> int:
        return (sector + 1) * self._bytes
