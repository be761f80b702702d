"""Finds what changed in a sandbox's workspace by the host's own scan, and hashes, judges and stages it."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from cloche.containers import notices
from cloche.containers.files import paths
from cloche.containers.files.manifest import Manifest
from cloche.containers.files.originals import Originals
from cloche.core.errors import StorageFull
from cloche.core.executions import Notice
from cloche.core.files import UNKNOWN_MEDIA_TYPE, WORKSPACE, ContainerFile
from cloche.core.ids import new_id
from cloche.core.policy import Policy
from cloche.core.sizes import MIB
from cloche.core.verdicts import ArtifactVerdict
from cloche.guard.caveats.lineage import Flaw
from cloche.guard.outputs.quarantine import MAX_FILE_WARNINGS, judge_file, warnings_about
from cloche.sandbox.interface import Entry, Kind, Scan, Workspace
from cloche.store.blobs.blobs import CHUNK_BYTES, Blob, Staging
from cloche.store.records.files import Kept, Revision
from cloche.store.store import Store

# A sparse file up to this size is read and stored anyway, since reading its holes is cheap.
_MAX_HOLLOW_BYTES = 128 * MIB
# Each archive is capped, but a cell can write thousands that each unpack a thousandfold, and the host pays for that.
MAX_JUDGING_S = 30
_MORE_FORMULAS = Notice("formula_cells", "More of the saved files have text that a spreadsheet would run as formulas.")
_NOT_JUDGED = Notice(
    "files_not_judged", "Checking this cell's files took too long, so the rest are blocked. Write fewer at a time."
)


@dataclass(frozen=True)
class _Refusal:
    verdict: ArtifactVerdict
    why: str


_OVER_BUDGET = _Refusal(ArtifactVerdict.OVERSIZED, "The files' sizes add up to more than CLOCHE_DISK_LIMIT.")
_HOLLOW = _Refusal(ArtifactVerdict.OVERSIZED, "Large files that are nearly all holes are not read.")
_UNREADABLE = _Refusal(ArtifactVerdict.HASH_UNBOUND, "They could not be read.")
_OVER_QUOTA = _Refusal(
    ArtifactVerdict.HASH_UNBOUND, "They do not fit in CLOCHE_MAX_STORED_BYTES. Delete containers or files."
)


@dataclass
class Changes:
    """`no_room` says why files that should have been stored were not. They are tried again at the next scan."""

    revision: Revision = field(default_factory=Revision)
    seen: dict[bytes, Entry] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    no_room: str | None = None
    complete: bool = True


def find_changes(manifest: Manifest, workspace: Workspace, store: Store, staging: Staging, policy: Policy) -> Changes:
    """The changed files' bytes are published in `staging`. Commit the revision, then `manifest.accept` it."""
    try:
        scan = workspace.scan()
    except OSError:
        return Changes(notices=[notices.WORKSPACE_UNREAD])
    if scan is manifest.agreed:
        return Changes()
    seen = manifest.seen
    changed = [e for e in scan.entries if seen.get(e.path) != e or (e.stamp is None and e.kind is Kind.FILE)]
    changes = Changes()
    if changed or len(scan.entries) != len(seen):
        gone = _gone(manifest, workspace, scan)
        originals = Originals(store, manifest.tenant, manifest.container_id, policy)
        reader = _Reader(manifest, workspace, staging, policy, originals, store.blobs.room_bytes(manifest.tenant))
        changes = reader.read(changed, gone)
        try:
            staging.publish()
        except StorageFull as error:
            staging.discard()
            changes = _Reader(manifest, workspace, staging, policy, originals, None, error.message).read(changed, gone)
    elif scan.complete:
        manifest.agreed = scan
    changes.complete = scan.complete
    if manifest.complete and not scan.complete:
        changes.notices.append(notices.SCAN_INCOMPLETE)
    return changes


def _gone(manifest: Manifest, workspace: Workspace, scan: Scan) -> list[Kept]:
    """A scan that failed in part proves nothing about what it did not list, so then each path is asked for."""
    kinds = {entry.path: entry.kind for entry in scan.entries}

    def is_absent(path: bytes) -> bool:
        if any(kinds.get(parent, Kind.FOLDER) is not Kind.FOLDER for parent in paths.parents(path)):
            return True
        try:
            with workspace.open(path):
                return False
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    unlisted = (kept for path, kept in manifest.kept.items() if path not in kinds and path not in manifest.unplaced)
    return [kept for kept in unlisted if scan.complete or is_absent(kept.path)]


@dataclass
class _Reader:
    manifest: Manifest
    workspace: Workspace
    staging: Staging
    policy: Policy
    originals: Originals
    room_bytes: int | None
    full: str | None = None
    judging_s: float = 0
    changes: Changes = field(default_factory=Changes)
    refused: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def read(self, changed: list[Entry], gone: list[Kept]) -> Changes:
        """Sizes are charged before a byte is read, smallest first: a 1 MiB disk can hold a 1 TiB sparse file."""
        known = self.manifest.kept
        leaving = [*gone, *(known[entry.path] for entry in changed if entry.path in known)]
        budget = self.manifest.disk_bytes - self.manifest.size + sum(kept.size for kept in leaving if kept.sha256)
        self.changes.revision.old += gone
        for entry in sorted(changed, key=lambda entry: (paths.is_scratch(entry.path), entry.size)):
            old = known.get(entry.path)
            if entry.kind is Kind.FILE:
                new = self._file(entry, old, budget)
                budget -= new.size if new and new.sha256 else 0
            else:
                new = _kept(entry)
            if new is None:
                continue
            # A file that could not be stored is looked at again next time.
            self.changes.seen[entry.path] = entry if new.sha256 or entry.kind is not Kind.FILE else _unstamped(entry)
            if new != old:
                self.changes.revision.new.append(new)
                self.changes.revision.old += [old] if old else []
        self.changes.revision.versions.sort(key=lambda file: file.path)
        self.changes.notices += [notices.files_not_kept(names, why) for why, names in self.refused.items()]
        return self.changes

    def _file(self, entry: Entry, old: Kept | None, budget: int) -> Kept | None:
        """None when the file vanished since the scan."""
        before = self.manifest.seen.get(entry.path)
        alike = before is not None and (before.kind, before.size, before.mtime_ns) == _look(entry)
        try:
            if old and old.sha256 and alike and self._digest(entry) == old.sha256:
                return replace(old, mode=entry.mode)
            staged = _OVER_BUDGET if entry.size > budget else self._stage(entry)
        except FileNotFoundError:
            return None
        except OSError:
            staged = _UNREADABLE
        if isinstance(staged, Blob):
            return self._version(replace(_kept(entry), size=staged.size, sha256=staged.sha256), staged)
        if old and not old.sha256 and alike:
            return old
        self.refused[staged.why].append(paths.shown(entry.path))
        return self._version(_kept(entry), staged)

    def _digest(self, entry: Entry) -> str:
        digest = hashlib.sha256()
        with self.workspace.open(entry.path) as content:
            for chunk in _bounded(content, entry.size):
                digest.update(chunk)
        return digest.hexdigest()

    def _stage(self, entry: Entry) -> Blob | _Refusal:
        with self.workspace.open(entry.path) as content:
            if _is_hollow(content, entry.size):
                return _HOLLOW
            if self.room_bytes is not None and entry.size > self.room_bytes:
                self.changes.no_room = _OVER_QUOTA.why
                return _OVER_QUOTA
            try:
                if not self.full:
                    blob = self.staging.add(_bounded(content, entry.size), entry.size)
                    self.room_bytes = self.room_bytes and self.room_bytes - blob.size
                    return blob
            except StorageFull as error:
                self.full = error.message
        self.changes.no_room = self.full
        return _Refusal(ArtifactVerdict.HASH_UNBOUND, self.full)

    def _version(self, kept: Kept, staged: Blob | _Refusal) -> Kept:
        if not paths.is_offered(kept.path):
            return kept
        path = paths.shown(kept.path)
        if uploaded_as := self.manifest.uploaded.get((kept.path, kept.sha256)):
            verdict, media_type = ArtifactVerdict.ACCEPTED, uploaded_as
        elif isinstance(staged, Blob):
            verdict, media_type = self._judge(path, staged)
        else:
            verdict, media_type = staged.verdict, UNKNOWN_MEDIA_TYPE
        file = ContainerFile(
            id=new_id("cfile_"),
            container_id=self.manifest.container_id,
            path=path,
            bytes=kept.size,
            media_type=media_type,
            sha256=kept.sha256,
            verdict=verdict,
            source="user" if (kept.path, kept.sha256) in self.manifest.uploaded else "assistant",
            created_at=time.time(),
        )
        self.changes.revision.versions.append(file)
        return replace(kept, file_id=file.id)

    def _judge(self, path: str, blob: Blob) -> tuple[ArtifactVerdict, str]:
        """The stored copy is judged, for that is what will be served."""
        told, started_s = self.changes.notices, time.thread_time()
        if self.judging_s > MAX_JUDGING_S:
            told += [] if _NOT_JUDGED in told else [_NOT_JUDGED]
            return ArtifactVerdict.OVERSIZED, UNKNOWN_MEDIA_TYPE
        with self.staging.open(blob) as content:
            verdict, media_type = judge_file(
                path.rpartition("/")[2], content, blob.size, self.policy, self.originals.had_macros
            )
            if _MORE_FORMULAS not in told and (warnings := warnings_about(path, content, blob.size, media_type)):
                told += warnings if len(told) < MAX_FILE_WARNINGS else [_MORE_FORMULAS]
            self.changes.flaws += self.originals.flaws_of(path.removeprefix(f"{WORKSPACE}/"), media_type, content)
        self.judging_s += time.thread_time() - started_s
        return verdict, media_type


def _kept(entry: Entry) -> Kept:
    size = entry.size if entry.kind is Kind.FILE else 0
    mtime_ns = max(-(2**63), min(entry.mtime_ns, 2**63 - 1))  # code can set a time that no column holds
    return Kept(entry.path, entry.kind.value, entry.mode, size, mtime_ns, entry.target)


def _look(entry: Entry) -> tuple[Kind, int, int]:
    return entry.kind, entry.size, entry.mtime_ns


def _unstamped(entry: Entry) -> Entry:
    return replace(entry, stamp=None)


def _bounded(content: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0 and (chunk := content.read(min(size, CHUNK_BYTES))):
        size -= len(chunk)
        yield chunk


def _is_hollow(content: BinaryIO, size: int) -> bool:
    if size <= _MAX_HOLLOW_BYTES:
        return False
    try:
        return os.fstat(content.fileno()).st_blocks * 512 < size // 100
    except OSError:  # a tier that streams its files: the budget alone holds
        return False
