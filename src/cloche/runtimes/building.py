"""A folder in the cache: built all or nothing, however many processes ask at once, and built again when damaged."""

import errno
import fcntl
import os
import shutil
import stat
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cloche.core.errors import StorageFull, Unavailable
from cloche.linux import syscalls
from cloche.linux.watching import Watch
from cloche.runtimes import inventory

Edition = tuple[int, int]
"""Tells one build of a folder from the next."""

# Watches are counted for each user, and workspaces need theirs. A folder that has none is looked through now and then.
_MAX_WATCHED_FOLDERS, _UNWATCHED_FOR_S = 5000, 10
_THOROUGH_EVERY_S = 60


class Built:
    """`build` fills an empty folder, and is given the descriptor of the build's lock.

    A child process that inherits that descriptor keeps the next build waiting, even if this process is killed.
    The lock and the unfinished folder are in `work`, or else beside the folder.
    """

    def __init__(self, folder: Path, label: str, build: Callable[[Path, int], None], work: Path | None = None) -> None:
        self.folder, self._label, self._build = folder, label, build
        self._work = work or folder.parent
        self._lock = threading.Lock()
        self._watch = Watch()
        weakref.finalize(self, self._watch.close)
        self._seen: Edition | None = None
        self._rotten: Edition | None = None
        self._is_whole = self._is_watched = False
        self._look_again_at = self._thorough_again_at = 0.0

    def edition(self, *, thorough: bool = False) -> Edition | None:
        """None if it is missing or damaged. Quick while nothing in it changes. A `thorough` look reads every byte."""
        with self._explained():
            with self._lock:
                now = self._stamp()
                is_quiet = self._watch.is_quiet() if self._is_watched else time.monotonic() < self._look_again_at
                if now != self._seen or not is_quiet:
                    self._seen = None  # in case the look fails
                    self._is_whole, self._seen = self._look(), now
                if not self._is_whole or now == self._rotten:
                    return None
            if thorough and time.monotonic() >= self._thorough_again_at:
                if not inventory.matches(self.folder, inventory.read(self.folder) or [], thorough=True):
                    self._rotten = now
                    return None
                self._thorough_again_at = time.monotonic() + _THOROUGH_EVERY_S
            return now

    def make_whole(self) -> Path:
        if self.edition() is None:
            with self._explained():
                self._work.mkdir(parents=True, exist_ok=True)
                with (self._work / f"{self.folder.name}.lock").open("w") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    self._look_again_at = 0
                    if self.edition() is None:
                        self._build_anew(lock.fileno())
        return self.folder

    def _stamp(self) -> Edition | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.stat(f"{self.folder}/{inventory.NAME}")
            return found.st_ino, found.st_mtime_ns
        return None

    def _look(self) -> bool:
        items = inventory.read(self.folder)
        folders = ["", *(item.path for item in items or () if stat.S_ISDIR(item.mode))]
        self._is_watched = False
        if items is not None and len(folders) <= _MAX_WATCHED_FOLDERS:
            self._watch.restart()
            for path in folders:
                self._watch.add(f"{self.folder}/{path}")
            self._is_watched = self._watch.is_quiet()
        self._look_again_at = time.monotonic() + _UNWATCHED_FOR_S
        return items is not None and inventory.matches(self.folder, items)

    def _build_anew(self, lock_fd: int) -> None:
        staging = self._work / f"{self.folder.name}.partial"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            staging.mkdir()
            staging.chmod(0o755)
            self._build(staging, lock_fd)
            items = inventory.write(staging)
            syscalls.syncfs(lock_fd)  # or a power cut could leave files that have their size but not their bytes
            _move_in(staging, self.folder, items)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise StorageFull(
                    f"The disk filled while building {self._label}. Free some, or set CLOCHE_CACHE."
                ) from error
            raise Unavailable(
                f"Cannot build {self._label} in {self.folder.parent}: {error.strerror or error}. "
                "Try again, or choose another CLOCHE_CACHE."
            ) from error


def _move_in(staging: Path, folder: Path, items: list[inventory.Item]) -> None:
    """A damaged folder is mended file by file, because sandboxes that are running have it mounted."""
    if not folder.is_dir():
        folder.unlink(missing_ok=True)
        staging.rename(folder)
        return
    for path, mode in (*((item.path, item.mode) for item in items), (inventory.NAME, 0)):
        place = folder / path
        is_folder = place.is_dir() and not place.is_symlink()
        if not stat.S_ISDIR(mode):
            if is_folder:
                shutil.rmtree(place)
            (staging / path).replace(place)
            continue
        if not is_folder:
            place.unlink(missing_ok=True)
            place.mkdir()
        place.chmod(stat.S_IMODE(mode))
