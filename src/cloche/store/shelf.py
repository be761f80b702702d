"""Where the bytes of blobs lie, under the key `tenant/sha256`. By default they are files in the home."""

import filecmp
import os
from pathlib import Path
from typing import BinaryIO, Protocol
from urllib.parse import quote

from cloche.store.space import writing_to


def key_of(tenant: str, sha256: str) -> str:
    name = quote(tenant, safe="", errors="surrogatepass")
    return f"{name if name.strip('.') else '%' + name}/{quote(sha256, safe='')}"


class Shelf(Protocol):
    width: int
    """How many blobs are best moved at once."""

    def put(self, tenant: str, sha256: str, source: Path) -> None:
        """Store a local file whole, or not at all. It may be moved away."""

    def open(self, tenant: str, sha256: str) -> BinaryIO:
        """Raises `FileNotFoundError` when there is no such blob."""

    def remove(self, tenant: str, sha256: str) -> None:
        """A blob that is already gone is no error."""

    def check(self) -> None:
        """Raise `Unavailable` if the shelf is away, before code runs whose files could not be stored. Must be quick."""

    def close(self) -> None: ...


class FileShelf:
    width = 1

    def __init__(self, folder: Path, *, survive_power_loss: bool) -> None:
        self._folder, self._sync = folder, survive_power_loss
        folder.mkdir(exist_ok=True)

    def _path(self, tenant: str, sha256: str) -> Path:
        return self._folder / key_of(tenant, sha256)

    def put(self, tenant: str, sha256: str, source: Path) -> None:
        path = self._path(tenant, sha256)
        with writing_to(self._folder):
            # An intact copy is left alone, for it may be safely on disk already. A damaged one is mended.
            if not (path.exists() and filecmp.cmp(source, path, shallow=False)):
                path.parent.mkdir(exist_ok=True)
                self._flush(source)
                source.replace(path)
            self._flush(path, path.parent, self._folder)

    def _flush(self, *paths: Path) -> None:
        for path in paths if self._sync else ():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def open(self, tenant: str, sha256: str) -> BinaryIO:
        return self._path(tenant, sha256).open("rb")

    def remove(self, tenant: str, sha256: str) -> None:
        with writing_to(self._folder):
            self._path(tenant, sha256).unlink(missing_ok=True)

    def check(self) -> None:
        """A local folder is never away."""

    def close(self) -> None:
        """Nothing is held open."""
