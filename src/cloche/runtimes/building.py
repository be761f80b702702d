"""Builds something in the cache once, all or nothing, however many processes ask for it at the same time."""

import errno
import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from cloche.core.errors import StorageFull, Unavailable


def once(folder: Path, label: str, build: Callable[[Path, int], None]) -> Path:
    """`folder` gets its name only when whole, so one that exists is ready.

    `build` fills an empty folder. It is also given the descriptor of the build's lock: a child process that inherits
    it keeps the next build waiting, even if this process is killed.
    """
    if os.path.exists(folder):
        return folder
    staging = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if not folder.exists():
                _build(staging, folder, lambda: build(staging, turn.fileno()))
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise StorageFull(f"The disk filled while building {label}. Free some, or set CLOCHE_CACHE.") from error
        raise Unavailable(
            f"Cannot build {label} in {folder.parent}: {error.strerror or error}. Choose another CLOCHE_CACHE."
        ) from error
    return folder


def _build(staging: Path, folder: Path, build: Callable[[], None]) -> None:
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        staging.chmod(0o755)
        build()
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
