"""What the readers of a blob share: a size and a position."""

import io
import os


class Seekable(io.RawIOBase):
    """A seek only moves the position. A subclass's `readinto` reads from there."""

    _position: int
    _size: int

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position
