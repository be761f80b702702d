"""Watches folders with inotify, and holds what happened in them until the host asks."""

import contextlib
import errno
import os
import struct
from collections.abc import Callable

from cloche.guest.daemon import files
from cloche.guest.daemon.answers import NotYet
from cloche.linux import syscalls
from cloche.linux.pipes import read_some
from cloche.linux.workspace import MAX_DEPTH
from cloche.protocol.daemon import MAX_EVENTS, MAX_WATCHERS

_KINDS = {0x2: "write", 0x4: "chmod", 0x40: "rename", 0x80: "create", 0x100: "create", 0x200: "remove"}
_OVERFLOW, _WATCH_ENDED, _ONLY_FOLDERS, _IS_FOLDER = 0x4000, 0x8000, 0x1000000, 0x40000000
_EVENT = struct.Struct("iIII")
_MAX_FOLDERS = 2000


class _Watcher:
    def __init__(self, root: str, recursive: bool) -> None:
        self.root, self._recursive = root, recursive
        self.fd = syscalls.inotify_open()
        self.events: list[tuple[str, str]] = []
        self.fault: OSError | None = None
        self._folders: dict[int, str] = {}

    def add(self, folder: str) -> list[str]:
        """Returns what is in it already, if the folders below count too."""
        self._add_one(folder)
        inside = []
        for path in files.below(folder, MAX_DEPTH) if self._recursive else ():
            if os.path.isdir(path) and not os.path.islink(path):
                self._add_one(path)
            inside.append(path)
        return inside

    def _add_one(self, folder: str) -> None:
        if len(self._folders) >= _MAX_FOLDERS:
            raise OSError(errno.EFBIG, f"One watcher can have {_MAX_FOLDERS:,} folders. Watch less at once")
        self._folders[syscalls.inotify_add(self.fd, folder, sum(_KINDS) | _ONLY_FOLDERS)] = folder

    def read(self) -> None:
        data, start = read_some(self.fd) or b"", 0
        while start < len(data) and not self.fault:
            number, mask, _, size = _EVENT.unpack_from(data, start)
            start += _EVENT.size + size
            name = os.fsdecode(data[start - size : start].rstrip(b"\0"))
            if mask & _OVERFLOW or len(self.events) >= MAX_EVENTS:
                self.fault = OSError(errno.EFBIG, f"More than {MAX_EVENTS:,} events went unread. Watch it again")
            elif mask & _WATCH_ENDED:
                self._folders.pop(number, None)
            elif name and number in self._folders and (kind := _KINDS.get(mask & ~_IS_FOLDER)):
                self._note(kind, os.path.join(self._folders[number], name), bool(mask & _IS_FOLDER))

    def _note(self, kind: str, path: str, is_folder: bool) -> None:
        if self.events[-1:] != [(kind, path)]:
            self.events.append((kind, path))
        if kind == "create" and is_folder and self._recursive:
            try:
                self.events += [("create", each) for each in self.add(path)[:MAX_EVENTS]]
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                    self.fault = error


class Watchers:
    def __init__(self) -> None:
        self._watchers: dict[str, _Watcher] = {}

    def handlers(self) -> dict[str, Callable[..., object]]:
        return {"watch": self.watch, "changes": self.changes, "unwatch": self.unwatch}

    def descriptors(self) -> list[int]:
        return [watcher.fd for watcher in self._watchers.values()]

    def move(self) -> None:
        for watcher in self._watchers.values():
            watcher.read()

    def watch(self, id: str, path: str, recursive: bool) -> None:
        if len(self._watchers) >= MAX_WATCHERS:
            raise OSError(errno.EAGAIN, f"This sandbox has {MAX_WATCHERS} watchers already. Stop one")
        os.scandir(path).close()  # its errors name the path
        watcher = self._watchers[id] = _Watcher(path, recursive)
        try:
            watcher.add(path)
        except OSError:
            self.unwatch(id)
            raise

    def changes(self, id: str, with_entries: bool) -> list[dict[str, object]]:
        if (watcher := self._watchers.get(id)) is None:
            raise OSError(errno.ESRCH, "There is no such watcher. One ends when its sandbox is paused")
        if not watcher.events:
            if watcher.fault:
                self.unwatch(id)
                raise watcher.fault
            raise NotYet
        events, watcher.events = watcher.events, []
        changes: list[dict[str, object]] = []
        for kind, path in events:
            changes.append({"kind": kind, "name": os.path.relpath(path, watcher.root)})
            if with_entries and kind not in ("remove", "rename"):
                with contextlib.suppress(OSError):
                    changes[-1]["entry"] = files.describe(path)
        return changes

    def unwatch(self, id: str) -> None:
        if watcher := self._watchers.pop(id, None):
            os.close(watcher.fd)
