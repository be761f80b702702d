"""Memory that a fork shares with its parent: `multiprocessing`'s values and locks, and writable maps of files."""

import contextlib
import os
from dataclasses import dataclass, replace
from io import FileIO  # bound now: a cell may replace `open` with a mock

from cloche.guest.rollback.files import SQLITE_INDEX, Inode
from cloche.linux import syscalls

# Each cell pays for the copy. Memory beyond it is taken to have changed.
MAX_COPIED_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Area:
    start: int
    size: int
    inode: Inode
    path: str
    content: bytes | None = None

    def put_back(self) -> bool:
        """Restores memory that no named file backs. Returns whether the area is now as it was before the cell."""
        if self.content is None:
            return False
        if _read(self) == self.content:
            return True
        if not self.path or self.path.endswith(" (deleted)"):
            with contextlib.suppress(OSError), FileIO("/proc/self/mem", "r+") as memory:
                return os.pwrite(memory.fileno(), self.content, self.start) == self.size
        return False


def note() -> list[Area]:
    areas, room = [], MAX_COPIED_BYTES
    for area in sorted(writable(), key=lambda area: area.size):
        if not area.path.endswith(SQLITE_INDEX):
            room -= area.size
            areas.append(replace(area, content=_read(area)) if room >= 0 else area)
    return areas


def writable() -> list[Area]:
    """Listing every map takes a millisecond, and there is seldom such a one, so the kernel is asked that first."""
    with FileIO("/proc/self/maps") as file:
        maps = b"" if syscalls.lacks_shared_writable_map(file.fileno()) else file.read()
    return [_parse(line) for line in maps.splitlines() if b" rw-s " in line]


def _parse(line: bytes) -> Area:
    span, _, _, device, number, *path = line.split(maxsplit=5)
    start, end = (int(address, 16) for address in span.split(b"-"))
    major, minor = (int(part, 16) for part in device.split(b":"))
    return Area(start, end - start, (os.makedev(major, minor), int(number)), os.fsdecode(b"".join(path)))


def _read(area: Area) -> bytes | None:
    """Through the kernel, because touching a page that its file no longer has would end the process."""
    with contextlib.suppress(OSError), FileIO("/proc/self/mem") as memory:
        return os.pread(memory.fileno(), area.size, area.start)
    return None
