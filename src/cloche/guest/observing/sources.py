"""Says which file a path names, and what it held when it was read, so that the host can tell when it is replaced."""

import hashlib
import os
import stat
import time

from cloche.guest.observing.events import Source
from cloche.guest.processes import opened_to_read
from cloche.protocol.account import WORKSPACE

MAX_READ_BYTES = 2**21
"""A file up to this size is read a second time, for its digest and for the checks that need its text."""


def source_of(path: object, part: str = "") -> tuple[Source | None, bytes]:
    """With the file's content, if it is small. `path` may be an open file."""
    for attribute in ("io", "_io", "name"):  # a pandas ExcelFile, or an open file
        if not isinstance(path, str | os.PathLike):
            path = getattr(path, "__dict__", {}).get(attribute) or getattr(path, "name", path)
    if not isinstance(path, str | os.PathLike):
        return None, b""
    try:
        real = os.path.realpath(path)
        status = os.stat(real)
        if not stat.S_ISREG(status.st_mode):
            return None, b""
        content = b""
        if status.st_size <= MAX_READ_BYTES:
            with opened_to_read(real) as file:
                content = file.read(MAX_READ_BYTES)
    except (OSError, ValueError):
        return None, b""
    digest = hashlib.sha256(content).hexdigest() if content else ""
    return Source(real.removeprefix(WORKSPACE + "/"), status.st_size, digest, time.time(), part), content


def path_of(source: Source) -> str:
    return os.path.join(WORKSPACE, source.name)
