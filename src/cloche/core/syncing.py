"""Makes what was written outlast a power cut. A file's name is part of its folder, which needs a sync of its own."""

import errno
import os
from contextlib import suppress
from pathlib import Path


def sync(path: Path) -> None:
    """A file's bytes, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def sync_way_to(folder: Path) -> None:
    """A folder and those above it on its disk, any of which may be new. One that we may not read is not."""
    folder = folder.resolve()
    for each in (folder, *folder.parents):
        with suppress(PermissionError):
            sync(each)
        if each.is_mount():
            return
