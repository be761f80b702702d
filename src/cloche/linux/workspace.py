"""A workspace that its supervisor reaches through one descriptor, while hostile code rearranges what is in it."""

import contextlib
import errno
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import BinaryIO

from cloche.linux import syscalls
from cloche.linux.watching import Watch

MAX_PATH_BYTES = 2048
MAX_DEPTH = 64
# The kernel stamps files from a coarse clock, so a file changed this recently may change again under the same stamp.
_CLOCK_TICK_NS = 25_000_000
# With fewer entries than this, a scan costs too little to be worth an inotify instance.
_WORTH_WATCHING = 16
_COPY_BYTES = 2**20
_FOLDER = os.O_RDONLY | os.O_DIRECTORY


class Kind(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"


@dataclass(frozen=True)
class Entry:
    """One thing in the workspace. `path` is relative to it, or absolute for a folder that is kept beside it.

    Pipes, sockets and devices are not listed.
    A file whose `stamp` equals that of an earlier scan has not changed. None means: read it to find out.
    """

    path: bytes
    kind: Kind
    mode: int
    size: int = 0
    mtime_ns: int = 0
    target: bytes = b""
    stamp: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Scan:
    """Parents come before their children. `complete` is false when some paths were too deep or too long to list."""

    entries: list[Entry]
    complete: bool = True


class Folder:
    """Takes over `fd`, and those of the folders `beside` it, by their absolute paths. A scan leaves out `unlisted`.

    What it creates belongs to the folder's owner, who is the sandbox's user.
    """

    def __init__(self, fd: int, beside: Mapping[bytes, int], unlisted: bytes) -> None:
        self._roots = {b"": fd, **beside}
        self._unlisted = unlisted
        status = os.fstat(fd)
        self._owner = (status.st_uid, status.st_gid)
        self._watch = Watch()
        self._last = Scan([])
        self._settled = False

    def used_bytes(self) -> int:
        status = os.fstatvfs(self._roots[b""])
        return (status.f_blocks - status.f_bfree) * status.f_frsize

    def scan(self) -> Scan:
        """The very same object as last time, when nothing has changed."""
        if not (self._settled and self._watch.is_quiet()):
            if len(self._last.entries) >= _WORTH_WATCHING:
                self._watch.restart()
            else:
                self._watch.close()
            self._last = self._walk()
            self._settled = all(entry.stamp or entry.kind is not Kind.FILE for entry in self._last.entries)
            self._settled &= self._last.complete
        return self._last

    def _walk(self) -> Scan:
        entries: list[Entry] = []
        complete = True
        settled_ns = time.time_ns() - _CLOCK_TICK_NS
        folders = list(self._roots)
        for folder in folders:
            try:
                found = self._list(folder, settled_ns)
            except (FileNotFoundError, NotADirectoryError):
                continue  # removed or replaced since its parent was listed
            except OSError:
                complete = False
                continue
            for entry in found:
                if entry.path == self._unlisted:
                    continue
                if len(entry.path) > MAX_PATH_BYTES or entry.path.count(b"/") >= MAX_DEPTH:
                    complete = False
                    continue
                entries.append(entry)
                if entry.kind is Kind.FOLDER:
                    folders.append(entry.path)
        return Scan(entries, complete)

    @contextlib.contextmanager
    def open(self, path: bytes) -> Iterator[BinaryIO]:
        with self._opened(path, os.O_RDONLY | os.O_NONBLOCK) as fd:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise OSError(errno.EINVAL, "Not a regular file", os.fsdecode(path))
            with open(fd, "rb", closefd=False) as file:
                yield file

    def put(self, entry: Entry, content: BinaryIO | None = None) -> Entry:
        if entry.kind is Kind.FOLDER:
            self._make_folders(entry.path)
            with self._opened(entry.path, _FOLDER) as fd:
                os.fchmod(fd, entry.mode & 0o777)
        elif entry.kind is Kind.LINK:
            with self._vacated(entry.path) as (folder, name), self._as_owner():
                os.symlink(entry.target, name, dir_fd=folder)
        else:
            with self.create(entry) as file:
                if content:
                    shutil.copyfileobj(content, file, _COPY_BYTES)
                return self.settle(entry, file)
        return entry

    @contextlib.contextmanager
    def create(self, entry: Entry) -> Iterator[BinaryIO]:
        """An empty file to fill and `settle`. It is removed again if the block fails."""
        with self._vacated(entry.path) as (folder, name):
            with self._as_owner():
                fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW, 0o600, dir_fd=folder)
            try:
                with open(fd, "wb") as file:
                    yield file
            except BaseException:
                _remove(folder, name)
                raise

    def settle(self, entry: Entry, file: BinaryIO) -> Entry:
        file.flush()
        os.fchmod(file.fileno(), entry.mode & 0o777)
        # Dated in the past, any later write shows in the stamp, however coarse the clock.
        mtime_ns = min(entry.mtime_ns or time.time_ns(), time.time_ns() - _CLOCK_TICK_NS)
        os.utime(file.fileno(), ns=(mtime_ns, mtime_ns))
        return _file_entry(entry.path, os.fstat(file.fileno()), settled=True)

    def remove(self, path: bytes) -> None:
        parent, _, name = path.rpartition(b"/")
        with contextlib.suppress(FileNotFoundError), self._writable(parent) as folder:
            _remove(folder, name)

    def close(self) -> None:
        self._watch.close()
        roots, self._roots = self._roots, dict.fromkeys(self._roots, -1)
        for fd in roots.values():
            if fd >= 0:
                os.close(fd)

    def _split(self, path: bytes) -> tuple[bytes, bytes]:
        """The root that a path lies in, and the rest of it."""
        for root in self._roots:
            if root and (path == root or path.startswith(root + b"/")):
                return root, path[len(root) + 1 :]
        return b"", path

    def _list(self, folder: bytes, settled_ns: int) -> list[Entry]:
        names = None
        if (root := self._roots.get(folder)) is not None:
            self._watch.add(root)
            if not (names := os.listdir(root)):  # as the scratch folders mostly are
                return []
        entries = []
        prefix = folder + b"/" if folder else b""
        with self._opened(folder, _FOLDER) as fd:
            if names is None:
                self._watch.add(fd)
                names = os.listdir(fd)
            for name in sorted(map(os.fsencode, names)):
                try:
                    status = os.stat(name, dir_fd=fd, follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode):
                        entries.append(_file_entry(prefix + name, status, status.st_ctime_ns < settled_ns))
                    elif stat.S_ISDIR(status.st_mode):
                        entries.append(Entry(prefix + name, Kind.FOLDER, status.st_mode & 0o777))
                    elif stat.S_ISLNK(status.st_mode):
                        entries.append(Entry(prefix + name, Kind.LINK, 0o777, target=os.readlink(name, dir_fd=fd)))
                except FileNotFoundError:
                    continue
        return entries

    @contextlib.contextmanager
    def _vacated(self, path: bytes) -> Iterator[tuple[int, bytes]]:
        """The path's folder, which now exists, and its name, which is now free."""
        parent, _, name = path.rpartition(b"/")
        self._make_folders(parent)
        with self._writable(parent) as folder:
            _remove(folder, name)
            yield folder, name

    def _make_folders(self, path: bytes) -> None:
        parent, rest = self._split(path)
        for name in rest.split(b"/") if rest else ():
            with self._writable(parent) as folder:
                if not _is_folder(folder, name):
                    _remove(folder, name)
                    with self._as_owner():
                        os.mkdir(name, 0o755, dir_fd=folder)
            parent = os.path.join(parent, name)

    def _writable(self, path: bytes) -> contextlib.AbstractContextManager[int]:
        return self._opened(path, _FOLDER, stat.S_IRWXU)

    @contextlib.contextmanager
    def _opened(self, path: bytes, flags: int, needed: int = 0) -> Iterator[int]:
        """Code may have taken its own permissions away. Unless the host is root, they are lent back for a while."""
        root, rest = self._split(path)
        with contextlib.ExitStack() as stack:
            try:
                fd = syscalls.open_beneath(self._roots[root], rest or b".", flags)
            except PermissionError:
                fd = self._open_by_lending(stack, self._roots[root], rest, flags)
            stack.callback(os.close, fd)
            if flags & os.O_DIRECTORY:
                _lend(stack, fd, needed | stat.S_IXUSR)
            yield fd

    def _open_by_lending(self, stack: contextlib.ExitStack, fd: int, path: bytes, flags: int) -> int:
        for name in path.split(b"/") if path else ():
            _lend(stack, fd, stat.S_IXUSR)
            fd = syscalls.open_beneath(fd, name, os.O_PATH)
            stack.callback(os.close, fd)
        _lend(stack, fd, stat.S_IRUSR)
        return os.open(f"/proc/self/fd/{fd}", flags)

    @contextlib.contextmanager
    def _as_owner(self) -> Iterator[None]:
        """The file system cannot even record a root host as a file's owner."""
        syscalls.set_file_owner(*self._owner)
        try:
            yield
        finally:
            syscalls.set_file_owner(os.geteuid(), os.getegid())


def _lend(stack: contextlib.ExitStack, fd: int, bits: int) -> None:
    mode = stat.S_IMODE(os.fstat(fd).st_mode)
    if mode & bits != bits:
        os.chmod(f"/proc/self/fd/{fd}", mode | bits)
        stack.callback(os.chmod, f"/proc/self/fd/{fd}", mode)


def _file_entry(path: bytes, status: os.stat_result, settled: bool) -> Entry:
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if settled else None
    return Entry(path, Kind.FILE, status.st_mode & 0o777, status.st_size, status.st_mtime_ns, stamp=stamp)


def _is_folder(folder: int, name: bytes) -> bool:
    if name in (b"", b".", b".."):
        raise OSError(errno.EINVAL, "Not a name in the workspace", os.fsdecode(name))
    try:
        return stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
    except FileNotFoundError:
        return False


def _remove(folder: int, name: bytes) -> None:
    if _is_folder(folder, name):
        try:
            shutil.rmtree(os.fsdecode(name), dir_fd=folder)
        except RecursionError:
            raise OSError(errno.ELOOP, "Too deeply nested to remove", os.fsdecode(name)) from None
    else:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)
