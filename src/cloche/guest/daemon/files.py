"""The sandbox's files, as its user sees them. Every path is absolute.

A file's metadata is filed under its time of modification, which a write sets to a value of its own. So the metadata
follows the file through any rename and into a snapshot, and ends when the content changes.
"""

import contextlib
import errno
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator

from cloche.guest.daemon.answers import WithBytes
from cloche.protocol.account import HOME, LINKS, USER_ID, WRITABLE
from cloche.protocol.daemon import CHUNK_BYTES, MAX_ENTRIES

_METADATA = f"{HOME}/.cloche/metadata"


def describe(path: str) -> dict[str, object]:
    """A link is described by what it leads to, where that exists."""
    status, target = os.lstat(path), None
    if stat.S_ISLNK(status.st_mode):
        target = os.path.realpath(path)
        with contextlib.suppress(OSError):
            status = os.stat(path)
    return {
        "path": path,
        "mode": status.st_mode,
        "size": status.st_size,
        "mtime_s": status.st_mtime,
        "is_users": status.st_uid == USER_ID,
        "target": target,
        "metadata": _metadata(status),
    }


def list_folder(path: str, depth: int) -> list[dict[str, object]]:
    found = []
    for each in below(path, depth):
        with contextlib.suppress(OSError):  # it has gone meanwhile
            found.append(describe(each))
        if len(found) > MAX_ENTRIES:
            raise OSError(errno.EFBIG, f"It has more than {MAX_ENTRIES:,} entries. List less at once", path)
    return found


def below(folder: str, depth: int) -> Iterator[str]:
    """Parents come before their children. No link to a folder is followed."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        yield entry.path
        if depth > 1 and entry.is_dir(follow_symlinks=False):
            with contextlib.suppress(OSError):
                yield from below(entry.path, depth - 1)


def make_folder(path: str) -> dict[str, object]:
    if os.path.lexists(path) and not os.path.isdir(path):
        raise OSError(errno.ENOTDIR, "It exists, and is not a folder", path)
    os.makedirs(path)
    return describe(path)


def move(source: str, destination: str) -> dict[str, object]:
    os.lstat(_not_a_root(source))
    _make_parents(destination)
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV or os.path.isdir(destination):
            raise
        if os.path.exists(destination) and os.path.samefile(source, destination):
            return describe(destination)  # two names of the workspace
        shutil.move(source, destination)
    return describe(destination)


def remove(path: str) -> None:
    if os.path.isdir(_not_a_root(path)) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        _forget_metadata(os.lstat(path))
        os.unlink(path)


def read(path: str, offset: int) -> WithBytes:
    with _regular(path, os.O_RDONLY) as fd:
        status, data = os.fstat(fd), bytearray()
        while more := os.pread(fd, CHUNK_BYTES - len(data), offset + len(data)):
            data += more
    return WithBytes({"inode": status.st_ino, "size": status.st_size}, bytes(data))


def write(path: str, offset: int, metadata: dict[str, str] | None, content: bytes = b"") -> dict[str, object]:
    """The last piece of a file comes with its `metadata`."""
    _make_parents(path)
    with _regular(path, os.O_WRONLY | os.O_CREAT) as fd:
        before = os.fstat(fd)
        if offset and before.st_size != offset:
            raise OSError(errno.EBUSY, "It changed while it was being written. Write it again", path)
        if not offset and before.st_size:
            _forget_metadata(before)
            os.ftruncate(fd, 0)
        written = 0
        while written < len(content):
            written += os.pwrite(fd, content[written:], offset + written)
        if metadata is not None:
            os.utime(fd, ns=(now := time.time_ns(), now))
        if metadata:
            os.makedirs(_METADATA, exist_ok=True)
            with open(f"{_METADATA}/{now}", "w") as file:
                json.dump(metadata, file)
    return describe(path)


@contextlib.contextmanager
def _regular(path: str, flags: int) -> Iterator[int]:
    fd = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o644)
    try:
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            raise OSError(errno.EINVAL, "It is a folder or a device, not a file", path)
        yield fd
    finally:
        os.close(fd)


def _make_parents(path: str) -> None:
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except FileExistsError as error:
        raise OSError(errno.ENOTDIR, "It is a file, not a folder", error.filename) from None


def _not_a_root(path: str) -> str:
    """Removing one would fail, but only after emptying it."""
    real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)).rstrip("/")
    if any(f"{root}/".startswith(f"{real}/") for root in (*WRITABLE, *LINKS)):
        raise OSError(errno.EINVAL, "This folder itself cannot be moved or removed. Name what is in it", path)
    return path


def _metadata(status: os.stat_result) -> dict[str, str]:
    if stat.S_ISREG(status.st_mode):
        with contextlib.suppress(OSError, ValueError), open(f"{_METADATA}/{status.st_mtime_ns}") as file:
            return dict(json.load(file))
    return {}


def _forget_metadata(status: os.stat_result) -> None:
    with contextlib.suppress(OSError):
        os.unlink(f"{_METADATA}/{status.st_mtime_ns}")


HANDLERS: dict[str, Callable[..., object]] = {
    handler.__name__: handler for handler in (describe, list_folder, make_folder, move, remove, read, write)
}
