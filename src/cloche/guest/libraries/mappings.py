"""Writing through a memory map leaves a file's times alone, which would hide the change from the host's scan."""

import contextlib
import mmap
import os
import weakref
from typing import Any, Self

_written: list[tuple[weakref.ref[mmap.mmap], str]] = []


class WatchedMap(mmap.mmap):
    inode: tuple[int, int] | None = None
    """Of its file, if it has one."""

    def __new__(cls, fileno: int, *args: Any, **kwargs: Any) -> Self:
        mapping = super().__new__(cls, fileno, *args, **kwargs)
        if fileno >= 0:
            status = os.fstat(fileno)
            mapping.inode = status.st_dev, status.st_ino
        with memoryview(mapping) as view:
            if fileno >= 0 and not view.readonly:
                _written.append((weakref.ref(mapping), os.readlink(f"/proc/self/fd/{fileno}")))
                with contextlib.suppress(OSError):  # now too, for this cell may crash
                    os.utime(fileno)
        return mapping


def watch() -> None:
    mmap.mmap = WatchedMap  # type: ignore[misc]


def any_writable() -> bool:
    return bool(_written)


def touch_written_files() -> None:
    for _, path in _written:
        with contextlib.suppress(OSError):
            os.utime(path)
    _written[:] = [(ref, path) for ref, path in _written if (mapping := ref()) is not None and not mapping.closed]
