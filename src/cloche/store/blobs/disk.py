"""Where the bytes of blobs lie, under the key `tenant/name`. By default they are files in the home."""

import filecmp
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar
from urllib.parse import quote

from cloche.store.blobs.space import writing_to

T = TypeVar("T")


def name_of(sha256: str, edition: str | None) -> str:
    return f"{sha256}.{edition}" if edition else sha256


def key_of(tenant: str, name: str) -> str:
    folder = quote(tenant, safe="", errors="surrogatepass")
    return f"{folder if folder.strip('.') else '%' + folder}/{quote(name, safe='')}"


class BlobStorage(Protocol):
    width: int
    """How many blobs are best moved at once."""

    def put(self, tenant: str, name: str, source: Path) -> None:
        """Store a local file whole, or not at all. It may be moved away."""

    def open(self, tenant: str, name: str) -> BinaryIO:
        """Raises `FileNotFoundError` when there is no such blob."""

    def remove(self, tenant: str, name: str) -> None:
        """A blob that is already gone is no error."""

    def check(self) -> None:
        """Raise `Unavailable` if it is away, before code runs whose files could not be stored. Must be quick."""

    def close(self) -> None: ...


def side_by_side(storage: BlobStorage, work: Callable[[T], None], items: Sequence[T]) -> None:
    """Once Python is exiting it starts no thread, and they go one by one."""
    left = dict(enumerate(items))

    def do(index: int) -> None:
        work(left[index])
        del left[index]

    if (width := min(storage.width, len(items))) > 1:
        with suppress(RuntimeError):
            from concurrent.futures import ThreadPoolExecutor  # slow to import

            with ThreadPoolExecutor(width) as pool:
                list(pool.map(do, range(len(items))))
    for index in list(left):
        do(index)


class DiskStorage:
    width = 1

    def __init__(self, folder: Path, *, survive_power_loss: bool) -> None:
        self._folder, self._sync = folder, survive_power_loss
        folder.mkdir(mode=0o700, exist_ok=True)

    def _path(self, tenant: str, name: str) -> Path:
        return self._folder / key_of(tenant, name)

    def put(self, tenant: str, name: str, source: Path) -> None:
        path = self._path(tenant, name)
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

    def open(self, tenant: str, name: str) -> BinaryIO:
        return self._path(tenant, name).open("rb")

    def remove(self, tenant: str, name: str) -> None:
        with writing_to(self._folder):
            self._path(tenant, name).unlink(missing_ok=True)

    def check(self) -> None:
        """A local folder is never away."""

    def close(self) -> None:
        """Nothing is held open."""
