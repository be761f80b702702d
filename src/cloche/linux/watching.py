"""Tells whether anything has happened in some folders, at a cost that does not depend on what they hold."""

import os

from cloche.linux import syscalls
from cloche.linux.pipes import read_some

# Content or attributes changed, or a name appeared, moved or went. Reading raises none of these.
_ANY_CHANGE = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200


class Watch:
    """A user has few inotify instances and watches. Where they run out, it simply always reports a change."""

    def __init__(self) -> None:
        self._fd = -1
        self._sure = False

    def restart(self) -> None:
        """Forget what has happened. Each folder must now be added, before it is listed."""
        try:
            self._fd = self._fd if self._fd >= 0 else syscalls.inotify_open()
            self._sure = True
            for _ in range(16):  # the kernel's queue is smaller than this, unless code is filling it right now
                if not read_some(self._fd):
                    return
        except OSError:
            pass
        self._sure = False

    def add(self, folder: int | str) -> None:
        path = folder if isinstance(folder, str) else f"/proc/self/fd/{folder}"
        try:
            if self._sure:
                syscalls.inotify_add(self._fd, path, _ANY_CHANGE)
        except OSError:
            self._sure = False

    def is_quiet(self) -> bool:
        self._sure = self._sure and read_some(self._fd) is None
        return self._sure

    def close(self) -> None:
        fd, self._fd, self._sure = self._fd, -1, False
        if fd >= 0:
            os.close(fd)
