"""Reads a blob while hashing it, so that no reader takes damaged bytes for the whole of it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from cloche.core.errors import Damaged, Unavailable
from cloche.core.sizes import MIB
from cloche.store.blobs.seekable import Seekable


class Checked(Seekable):
    """Read in order, it raises `Damaged` in place of its last bytes. Any other read has all of it checked first.

    A disk that fails is `Unavailable`, not `Damaged`: the bytes may be whole when it is back.
    """

    def __init__(self, stored: BinaryIO, sha256: str, size: int) -> None:
        self._stored, self._sha256, self._size = stored, sha256, size
        self._digest, self._hashed, self._position, self._is_whole = hashlib.sha256(), 0, 0, False

    def readinto(self, buffer: Any) -> int:
        with reading():
            if self._position != self._hashed:
                while not self._is_whole:
                    self._hash_next(MIB)
            if self._is_whole:
                self._stored.seek(self._position)
                data = self._stored.read(len(buffer))
            else:
                data = self._hash_next(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _hash_next(self, count: int) -> bytes:
        data = self._stored.read(count)
        self._digest.update(data)
        self._hashed += len(data)
        if self._hashed >= self._size or not data:
            if self._hashed != self._size or self._stored.read(1) or self._digest.hexdigest() != self._sha256:
                raise damaged(self._sha256)
            self._is_whole = True
        return data

    def close(self) -> None:
        self._stored.close()
        super().close()


def damaged(sha256: str) -> Damaged:
    return Damaged(
        f"The stored file with SHA-256 {sha256} is damaged, so it is not given out. Storing the same bytes again "
        "mends it: upload it, or make it, again."
    )


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unavailable(f"A stored file cannot be read: {error.strerror}. Try again, or check the disk.") from error
