"""A container's stored workspace, held in memory while it has an owner, and its way into a sandbox."""

import errno
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from cloche.containers import notices
from cloche.containers.files import paths
from cloche.core.containers import Container
from cloche.core.errors import Conflict, Damaged, NotFound, TooLarge, Unavailable
from cloche.core.executions import Notice
from cloche.core.sizes import format_size
from cloche.sandbox.interface import Entry, Kind, Scan, Workspace
from cloche.store.blobs.blobs import Blobs
from cloche.store.records.files import Kept, Revision

_FOLDER_MODE = 0o755


class Manifest:
    """`kept` mirrors the store. `seen` is how each path looked in the sandbox when it last matched `kept`.

    `unplaced` are paths that the sandbox has yet to be given, or to lose: a scan says nothing about those.
    """

    def __init__(self, container: Container, rows: list[Kept], disk_bytes: int) -> None:
        self.container_id, self.tenant, self.disk_bytes = container.id, container.tenant, disk_bytes
        self.kept = {kept.path: kept for kept in rows}
        self.size = sum(kept.size for kept in rows if kept.sha256)
        self.detach()

    def detach(self) -> None:
        """The next sandbox starts empty."""
        self.seen: dict[bytes, Entry] = {}
        self.agreed: Scan | None = None
        """A scan that matched `seen`. A workspace returns it again only while nothing has changed."""
        self.unplaced = set(self.kept)
        self.complete = True
        self.uploaded: dict[tuple[bytes, str | None], str | None] = {}
        """By path and digest, what a caller writes through the daemon, with its media type if the gate gave one."""

    def accept(self, revision: Revision, seen: Mapping[bytes, Entry]) -> None:
        """After the commit of a change that came from the sandbox."""
        self._revise(revision)
        for kept in revision.old:
            self.seen.pop(kept.path, None)
            self.unplaced.discard(kept.path)
        self.seen.update(seen)
        self.unplaced.difference_update(seen)

    def impose(self, revision: Revision) -> None:
        """After the commit of a change that came from a caller."""
        self._revise(revision)
        self.unplaced.update(kept.path for kept in (*revision.old, *revision.new))

    def _revise(self, revision: Revision) -> None:
        for kept in revision.old:
            del self.kept[kept.path]
            self.size -= kept.size if kept.sha256 else 0
        for kept in revision.new:
            self.kept[kept.path] = kept
            self.size += kept.size if kept.sha256 else 0

    def adding(self, file: Kept) -> Revision:
        """The change that puts a caller's file in, with any folders that it needs."""
        old, above = self.kept.get(file.path), paths.parents(file.path)
        blockers = [path for path in above if path in self.kept and self.kept[path].kind != Kind.FOLDER]
        if blockers or (old and old.kind == Kind.FOLDER):
            what = f"{paths.shown(blockers[0])} is not" if blockers else f"{paths.shown(file.path)} is"
            raise Conflict(f"{what} a folder. Give the file another name.", param="file")
        total = self.size + file.size - (old.size if old and old.sha256 else 0)
        if total > self.disk_bytes:
            raise TooLarge(
                f"The file would bring the container's files, with /tmp, to {format_size(total)}; the limit is "
                f"{format_size(self.disk_bytes)} (CLOCHE_DISK_LIMIT). Delete a file, or use another container.",
                param="file",
            )
        folders = [Kept(path, Kind.FOLDER, _FOLDER_MODE, 0, file.mtime_ns) for path in above if path not in self.kept]
        return Revision(old=[old] if old else [], new=[*folders, file])

    def place(self, workspace: Workspace, blobs: Blobs) -> tuple[list[Kept], list[Notice]]:
        """Bring the sandbox up to date. Returns the files whose bytes the store does not have, and what to tell."""
        missing, folders, failures = [], [], {}
        for path in sorted(self.unplaced):
            kept = self.kept.get(path)
            try:
                if kept is None or kept.kind != Kind.FOLDER:
                    self._remove(workspace, path)
                if kept:
                    self.seen[path] = self._put(workspace, blobs, kept)
                    folders += [kept] if kept.kind == Kind.FOLDER else []
                self.unplaced.discard(path)
            except (Damaged, NotFound):
                missing.append(self.kept[path])
                with suppress(OSError):  # a large one is found damaged only at its end
                    workspace.remove(path)
            except Unavailable:
                with suppress(OSError):
                    workspace.remove(path)
                raise
            except OSError as error:
                failures[paths.shown(path)] = error
                with suppress(OSError):  # half a file would be taken for a change
                    workspace.remove(path)
                if error.errno in (errno.ENOMEM, errno.EMFILE, errno.ENFILE):
                    # Variables that need the file would be lost if the container woke without it.
                    raise Unavailable(f"The machine is short of resources ({error.strerror}). Try again.") from error
        # Filling a folder needs the right to write to it, so its own mode comes last.
        for kept in reversed(folders):
            with suppress(OSError):
                self.seen[kept.path] = workspace.put(_entry(kept))
        told = [notices.files_lost([paths.shown(kept.path) for kept in missing])] if missing else []
        return missing, told + ([notices.files_not_placed(failures, next(iter(failures.values())))] if failures else [])

    def _remove(self, workspace: Workspace, path: bytes) -> None:
        if self.seen.pop(path, None):
            with suppress(FileNotFoundError):
                workspace.remove(path)

    def _put(self, workspace: Workspace, blobs: Blobs, kept: Kept) -> Entry:
        entry = _entry(kept)
        if entry.kind is not Kind.FILE:
            return workspace.put(replace(entry, mode=entry.mode | 0o700))
        if kept.sha256 is None:
            raise NotFound("Its bytes were never stored.")
        with blobs.open(self.tenant, kept.sha256) as content:
            return workspace.put(entry, content)


def _entry(kept: Kept) -> Entry:
    return Entry(kept.path, Kind(kept.kind), kept.mode, kept.size, kept.mtime_ns, kept.target)
