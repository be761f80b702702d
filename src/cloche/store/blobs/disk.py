"""Where the bytes of blobs lie, under the key `tenant/name`. By default they are files in the home."""

import filecmp
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar
from urllib.parse import quote

from cloche.core.errors import Unavailable
from cloche.core.sizes import MIB
from cloche.core.syncing import sync
from cloche.store.blobs.space import writing_to

T = TypeVar("T")
_PIECE_BYTES = 8 * MIB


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

    def settle(self, tenants: Iterable[str]) -> None:
        """Make these tenants' puts and removals outlast a power cut. Call it before a commit that relies on them."""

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
    def __init__(self, folder: Path, *, survive_power_loss: bool) -> None:
        self._folder, self._survive_power_loss = folder, survive_power_loss
        self.width = 8 if survive_power_loss else 1  # syncs that wait together share one write of the disk's journal
        self._settled: set[Path] = set()
        folder.mkdir(mode=0o700, exist_ok=True)

    def _path(self, tenant: str, name: str) -> Path:
        return self._folder / key_of(tenant, name)

    def put(self, tenant: str, name: str, source: Path) -> None:
        path = self._path(tenant, name)
        with writing_to(self._folder):
            # An intact copy is left alone, for it may be safely on disk already. A damaged one is mended.
            if path.exists() and filecmp.cmp(source, path, shallow=False):
                self._sync(path)
            else:
                path.parent.mkdir(exist_ok=True)
                self._write_out(source)
                self._sync(source)  # first, because it may replace a copy that another process has just committed
                source.replace(path)

    def settle(self, tenants: Iterable[str]) -> None:
        with writing_to(self._folder):
            for folder in filter(Path.exists, {self._path(tenant, "blob").parent for tenant in tenants}):
                self._sync(folder)
                if folder not in self._settled:  # it may be new, and so may the folder that it is in
                    self._sync(self._folder)
                    self._sync(self._folder.parent)
                    self._settled.add(folder)

    def _write_out(self, path: Path) -> None:
        """A piece at a time, since another tenant's commit waits for all that is queued for the disk."""
        if self._survive_power_loss and sys.platform == "linux" and (size := path.stat().st_size) > _PIECE_BYTES:
            from cloche.linux.syscalls import write_out

            with path.open("rb") as file:
                for offset in range(0, size, _PIECE_BYTES):
                    write_out(file.fileno(), offset, _PIECE_BYTES)

    def _sync(self, path: Path) -> None:
        if self._survive_power_loss:
            sync(path)

    def open(self, tenant: str, name: str) -> BinaryIO:
        try:
            return self._path(tenant, name).open("rb")
        except FileNotFoundError:
            self.check()
            raise

    def remove(self, tenant: str, name: str) -> None:
        with writing_to(self._folder):
            self._path(tenant, name).unlink(missing_ok=True)

    def check(self) -> None:
        if not self._folder.is_dir():
            raise Unavailable(f"{self._folder} is gone. Put it back, or mount its disk again.")

    def close(self) -> None:
        """Nothing is held open."""
