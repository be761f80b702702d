"""Which of the processes that share a store are alive. On one machine, each holds a lock on a file of its own."""

import fcntl
import os
import shutil
from pathlib import Path
from typing import Protocol

from cloche.core.ids import new_id


class Owners(Protocol):
    id: str
    """This process, as it appears in a container's row."""
    scratch: Path
    """A local folder of this process, removed after it."""

    def start(self) -> None:
        """Call once the store is ready."""

    def is_alive(self, owner: str) -> bool: ...

    def dead(self) -> list[str]:
        """Owners that ended without cleaning up."""

    def forget(self, owner: str) -> None:
        """Call once all that a dead owner held has been let go."""

    def close(self) -> None: ...


class LocalOwners:
    """The kernel drops a lock when its process dies, however it dies, so there is no lease to wait out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)
        while not self._enrol():
            pass

    def start(self) -> None:
        """A lock needs no renewing."""

    def _enrol(self) -> bool:
        self.id = new_id("owner_")
        self.scratch = self._folder / self.id
        self.scratch.mkdir()
        try:
            self._lock = os.open(self.scratch, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            return False
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        # Until it was locked, another process could take the folder for a dead owner's and remove it.
        if self.scratch.exists():
            return True
        os.close(self._lock)
        return False

    def is_alive(self, owner: str) -> bool:
        return owner == self.id or self._probe(owner, remove=False)

    def dead(self) -> list[str]:
        return [owner for owner in os.listdir(self._folder) if not self.is_alive(owner)]

    def forget(self, owner: str) -> None:
        self._probe(owner, remove=True)

    def _probe(self, owner: str, *, remove: bool) -> bool:
        try:
            descriptor = os.open(self._folder / owner, os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if remove:
                shutil.rmtree(self._folder / owner, ignore_errors=True)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def close(self) -> None:
        os.close(self._lock)
