"""Free space on the home's disk, and what to say when there is none."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cloche.core.errors import StorageFull, Unavailable
from cloche.core.sizes import MIB

# Blobs stop short of a full disk, so that the database can still record executions and deletions.
_RESERVE_BYTES = 64 * MIB


def spare_bytes(folder: Path, reserve_bytes: int = _RESERVE_BYTES) -> int:
    """What blobs may still take. Negative once the reserve is being used."""
    disk = os.statvfs(folder)
    if not disk.f_blocks:  # a file system that does not say
        return 2**62
    return disk.f_bavail * disk.f_frsize - min(reserve_bytes, disk.f_blocks * disk.f_frsize // 4)


def disk_full(folder: Path) -> StorageFull:
    return StorageFull(
        f"The disk that holds {folder} is full. Earlier work is kept. "
        "Free some space, delete containers or files, or move CLOCHE_HOME to a larger disk."
    )


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns the operating system's refusals into errors that say what to do."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_full(folder) from error
        raise Unavailable(f"Cannot write to {folder}: {error.strerror}. Check it, or set CLOCHE_HOME.") from error
