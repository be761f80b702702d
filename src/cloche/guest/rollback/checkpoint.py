"""Notes what lies outside the interpreter's memory before a cell, and deals with its changes after a rollback."""

import contextlib
import ctypes
import gc
import io
import logging
import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from time import sleep, time_ns  # bound now: a cell may replace the module's with a mock
from typing import Any

from cloche.guest.libraries.mappings import WatchedMap, touch_written_files
from cloche.guest.rollback import databases, locks, shared_memory
from cloche.guest.rollback.files import Inode, OpenFile
from cloche.guest.rollback.holders import holders_of

# The kernel stamps files from a clock that may tick only every 10 ms.
_TICK_NS = 12_000_000
# These keep a path and no descriptor, and write all that they remember to it when they are closed.
_WRITERS_BY_PATH = (("dbm.dumb", "_Database", "_datfile"), ("xlsxwriter.workbook", "Workbook", "filename"))

_never_finalised: list[object] = []
"""Collecting one of these would write its stale state, or remove a file by its name."""


@dataclass
class Losses:
    """`names` have their reasons. `is_complete` is false when a library's own code held something that moved on."""

    names: dict[str, str] = field(default_factory=dict)
    is_complete: bool = True


class Checkpoint:
    def __init__(self, descriptors: Mapping[int, os.stat_result]) -> None:
        kinds = (stat.S_IFREG, stat.S_IFDIR)
        noted = (OpenFile.note(fd, st) for fd, st in descriptors.items() if stat.S_IFMT(st.st_mode) in kinds)
        self._files = [file for file in noted if file]
        self._areas = shared_memory.note()
        self._time_ns = time_ns()
        self.has_files = any(file.can_change for file in self._files)

    def finish_in_standby(self) -> None:
        """With `has_files`, the next cell must wait for this."""
        self._files = [file.seen_from_standby() for file in self._files]

    def wait_for_clock(self) -> None:
        """Lets the kernel's clock tick before the next cell, so that any write by that cell changes a file's time."""
        times = [file.mtime_ns for file in self._files if file.mtime_ns <= self._time_ns]
        times += [self._time_ns for module, _, _ in _WRITERS_BY_PATH if module in sys.modules]
        if (left_ns := max(times, default=0) + _TICK_NS - time_ns()) > 0:
            sleep(min(left_ns, _TICK_NS) / 1e9)

    def recover(self, namespace: dict[str, Any], *, had_threads: bool) -> Losses:
        """In the standby that takes over. A lost thread may have been inside SQLite, which then cannot be asked."""
        files = [file for file in self._files if file.is_open()]
        changed_areas, changed = self._find_changes(files)
        touch_written_files()
        objects = gc.get_objects()
        connections = databases.connections(objects) if changed and not had_threads else {}
        closing = _widen_to_databases(changed, files, connections)
        moved = [file for file in files if file.inode in changed]
        for file in files:
            locks.release(file.fd)
        for file in moved:
            file.cut_off()

        stale = {id(each): (each, path) for each, path in self._holders_of_paths(objects)}
        stale |= {id(each): (each, path) for path in closing for each in connections[path]}
        unclaimed = {file.fd: file for file in moved if _database_of(file.path) not in closing}
        if closing:
            databases.close([each for path in closing for each in connections[path]], closing, objects)
        stale |= {id(each): (each, path) for each, path in _close_files(objects, moved, unclaimed)}
        maps = list(_stale_maps(objects, changed, changed_areas)) if changed else []
        stale |= {id(each): (each, changed[inode]) for each, inode in maps}
        del objects

        # Python's map of a file has one descriptor of its own. Any other is held by code that cannot be seen into.
        mapped = Counter(inode for _, inode in maps)
        unseen = {*(Counter(file.inode for file in unclaimed.values()) - mapped)}
        unseen |= {area.inode for area in changed_areas} - mapped.keys()
        # Last, because closing any descriptor of a file drops this process's locks on it.
        for file in files:
            try:
                if file.inode not in changed:
                    file.put_back()
            except OSError:
                changed[file.inode] = file.path
                unseen.add(file.inode)
        return Losses(_unbind(stale, [changed[inode] for inode in unseen], namespace), is_complete=not unseen)

    def _find_changes(self, files: list[OpenFile]) -> tuple[list[shared_memory.Area], dict[Inode, str]]:
        """The shared memory that could not be put back, and the path of each file that has moved on."""
        changed_areas = [area for area in self._areas if not area.put_back()]
        changed = {area.inode: area.path for area in changed_areas}
        compared_bytes = {area.inode: area.size for area in self._areas}
        known_locks = {file.inode for file in files if file.held_locks}
        for file in files:
            has_unknown_lock = file.is_locked and file.inode not in known_locks
            if has_unknown_lock or file.has_changed(only_in_size=compared_bytes.get(file.inode, -1) >= file.size):
                changed[file.inode] = file.path
        return changed_areas, changed

    def _holders_of_paths(self, objects: list[Any]) -> Iterator[tuple[object, str]]:
        for folder in _instances(objects, "tempfile", "TemporaryDirectory"):
            if "_finalizer" in vars(folder) and not os.path.isdir(folder.name) and folder._finalizer.detach():
                yield folder, folder.name
        for module, kind, attribute in _WRITERS_BY_PATH:
            for writer in _instances(objects, module, kind):
                with contextlib.suppress(AttributeError, OSError, TypeError):  # it is closed, or has no path yet
                    if os.stat(path := getattr(writer, attribute)).st_mtime_ns > self._time_ns:
                        yield writer, os.fsdecode(path)


def _instances(objects: list[Any], module: str, name: str) -> list[Any]:
    kind = getattr(sys.modules.get(module), name, None)
    return [each for each in objects if issubclass(type(each), kind)] if isinstance(kind, type) else []


def _database_of(path: str) -> str:
    return next((path.removesuffix(ending) for ending in databases.SIDE_FILES if path.endswith(ending)), path)


def _widen_to_databases(
    changed: dict[Inode, str], files: list[OpenFile], connections: dict[str, list[Any]]
) -> set[str]:
    """The databases whose connections must close. All their files, and those attached to them, count as changed."""
    closing: set[str] = set()
    while True:
        paths = {_database_of(file.path) for file in files if file.inode in changed} & connections.keys()
        stale = {id(each) for path in paths for each in connections[path]}
        paths |= {path for path, users in connections.items() if path and not stale.isdisjoint(map(id, users))}
        if paths <= closing:
            return closing
        closing |= paths
        changed.update({file.inode: file.path for file in files if _database_of(file.path) in closing})


def _close_files(
    objects: list[Any], moved: list[OpenFile], unclaimed: dict[int, OpenFile]
) -> Iterator[tuple[object, str]]:
    """Closing the lowest layer drops what the buffers above it hold, and makes each of them raise when used."""
    paths = {file.fd: file.path for file in moved}
    raws = [each for each in _instances(objects, "io", "FileIO") if not each.closed] if moved else []
    logs = {}
    for handler in _instances(objects, logging.__name__, "FileHandler") if moved else ():
        logs[id(getattr(getattr(vars(handler).get("stream"), "buffer", None), "raw", None))] = handler
    for raw, fd in [(raw, raw.fileno()) for raw in raws if raw.fileno() in paths]:
        unclaimed.pop(fd, None)
        with contextlib.suppress(OSError):  # a second object on the same descriptor
            io.FileIO.close(raw)
        if handler := logs.get(id(raw)):  # it holds nothing back, and opens its file again when it next writes
            handler.stream, handler.mode = None, "a"
        else:
            yield raw, paths[fd]


def _stale_maps(
    objects: list[Any], changed: dict[Inode, str], areas: list[shared_memory.Area]
) -> Iterator[tuple[object, Inode]]:
    """The maps that show what the failed cell wrote. They need no closing, since a map has no buffer to flush."""
    for each in objects:
        if issubclass(type(each), WatchedMap) and not each.closed:
            inode = each.inode
            if inode is None:
                with contextlib.suppress(TypeError):  # it is read-only
                    address = ctypes.addressof(ctypes.c_char.from_buffer(each))
                    inode = next((area.inode for area in areas if area.start <= address < area.start + area.size), None)
            if inode in changed:
                yield each, inode


def _unbind(stale: dict[int, tuple[object, str]], unseen: list[str], namespace: dict[str, Any]) -> dict[str, str]:
    """Removes the variables that hold stale objects, and names them. A file that none holds is named by its path."""
    holders = holders_of(stale.keys(), namespace) if stale else {}
    writers = {key: each for key, (each, _) in stale.items() if not issubclass(type(each), WatchedMap)}
    values = {name: namespace.pop(name) for name in holders}
    _never_finalised.extend([*writers.values(), *(values[name] for name in holders if holders[name] & writers.keys())])
    paths = {name: sorted(stale[key][1] for key in held) for name, held in holders.items()}
    unheld = {*unseen, *(path for _, path in stale.values())}.difference(*paths.values())
    lost = {name: f"it holds {_shown(held[0])}" for name, held in paths.items()}
    return lost | {_shown(path): "it was open" for path in sorted(unheld)}


def _shown(path: str) -> str:
    if not path or path.startswith(("/dev/zero", "/dev/shm/pym-")):
        return "shared memory"
    return os.fsencode(path.removesuffix(" (deleted)")).decode(errors="backslashreplace")
