"""The list of what a build left in its folder, kept in that folder, by which damage to the cache is found."""

import errno
import json
import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cloche.core.sizes import MIB

NAME = ".inventory"
_SECOND_NS = 10**9
_FOR_OTHERS = stat.S_IROTH | stat.S_IXOTH  # sandboxes run as other users
# Other errors, such as a shortage of descriptors, say nothing about the files.
_DAMAGE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.EACCES, errno.EIO)


class Item(NamedTuple):
    path: str
    mode: int
    size: int
    mtime_ns: int
    checksum: int


def write(folder: Path) -> list[Item]:
    """A folder comes before what it holds."""
    items = []
    for parent, folders, files in os.walk(folder):
        for path in (f"{parent}/{name}" for name in folders + files):
            found = os.lstat(path)
            checksum = _checksum(path, found.st_mode)
            items.append(Item(path[len(str(folder)) + 1 :], found.st_mode, found.st_size, found.st_mtime_ns, checksum))
    (folder / NAME).write_text(json.dumps(items))
    (folder / NAME).chmod(0o644)
    return items


def read(folder: Path) -> list[Item] | None:
    try:
        return [Item(*row) for row in json.loads((folder / NAME).read_bytes())]
    except (ValueError, TypeError):
        return None
    except OSError as error:
        if error.errno not in _DAMAGE:
            raise
        return None


def matches(folder: Path, items: list[Item], *, thorough: bool = False) -> bool:
    """A file with its old size and time is taken on trust, unless the look is `thorough`."""
    try:
        return all(_is_intact(f"{folder}/{item.path}", item, thorough) for item in items)
    except OSError as error:
        if error.errno not in _DAMAGE:
            raise
        return False


def _is_intact(path: str, item: Item, thorough: bool) -> bool:
    found = os.lstat(path)
    if stat.S_IFMT(found.st_mode) != stat.S_IFMT(item.mode) or item.mode & _FOR_OTHERS & ~found.st_mode:
        return False
    if stat.S_ISDIR(item.mode):
        return True
    # The layers of a Docker image keep whole seconds.
    is_untouched = found.st_mtime_ns in (item.mtime_ns, item.mtime_ns - item.mtime_ns % _SECOND_NS)
    if found.st_size != item.size or ((thorough or not is_untouched) and _checksum(path, item.mode) != item.checksum):
        return False
    if not is_untouched:
        with suppress(OSError):  # a cache that was copied is then read through only once
            os.utime(path, ns=(item.mtime_ns, item.mtime_ns), follow_symlinks=False)
    return True


def _checksum(path: str, mode: int) -> int:
    checksum = zlib.crc32(os.fsencode(os.readlink(path))) if stat.S_ISLNK(mode) else 0
    if stat.S_ISREG(mode):
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(MIB):
                checksum = zlib.crc32(chunk, checksum)
    return checksum
