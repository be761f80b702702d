"""Each container's workspace as a manifest, one row for each path, and the versions of files that callers see."""

import builtins
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select, true

from cloche.core.containers import Container
from cloche.core.errors import NotFound
from cloche.core.files import ContainerFile
from cloche.core.paging import Page, Window
from cloche.core.verdicts import ArtifactVerdict
from cloche.store import access
from cloche.store.blobs.blobs import Blobs
from cloche.store.sql.database import Database, batches
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import entries, files

_CURRENT = files.c.current == true()
_UPLOADED = files.c.source == "user"


@dataclass(frozen=True)
class Kept:
    """One path of a workspace. A file without `sha256` existed, but its bytes could not be stored.

    `file_id` is its current version; files that are not offered to callers have none.
    """

    path: bytes
    kind: str
    mode: int
    size: int = 0
    mtime_ns: int = 0
    target: bytes = b""
    sha256: str | None = None
    file_id: str | None = None


@dataclass
class Revision:
    """A change to a manifest. `old` are rows that go or are replaced; `versions` are the new rows' new files."""

    old: builtins.list[Kept] = field(default_factory=list)
    new: builtins.list[Kept] = field(default_factory=list)
    versions: builtins.list[ContainerFile] = field(default_factory=list)

    def steps(self) -> Iterator["Revision"]:
        """The same change, a batch of paths at a time. Removals come last, so that no step loses a file that moved."""
        old, versions = {kept.path: kept for kept in self.old}, {file.id: file for file in self.versions}
        for new in batches(sorted(self.new, key=lambda kept: kept.path)):
            replaced = [old.pop(kept.path) for kept in new if kept.path in old]
            yield Revision(replaced, list(new), [versions[kept.file_id] for kept in new if kept.file_id in versions])
        for gone in batches(sorted(old, reverse=True)):
            yield Revision([old[path] for path in gone])


class FileRecords:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs
        self._listing = Listing(database, files)
        kept = (entries.c[name] for name in Kept.__dataclass_fields__)
        self._manifest = select(*kept).where(entries.c.container_id == bindparam("of"))

    def manifest(self, container_id: str) -> builtins.list[Kept]:
        with self._database.read() as connection:
            return [Kept(*row) for row in connection.execute(self._manifest, {"of": container_id})]

    def revise(self, connection: Connection, container: Container, revision: Revision) -> None:
        """The work is in proportion to the change, not to the workspace."""
        place = {"container_id": container.id, "tenant": container.tenant}
        for batch in batches([_key(kept) for kept in revision.old]):
            connection.execute(entries.delete().where(entries.c.container_id == container.id, entries.c.key.in_(batch)))
        self._blobs.release(connection, [_holder(container, kept) for kept in revision.old if kept.sha256])
        superseded = {kept.file_id for kept in revision.old} - {kept.file_id for kept in revision.new} - {None}
        for batch in batches(list(superseded)):
            connection.execute(files.update().where(files.c.id.in_(batch)).values(current=False))
        if revision.new:
            connection.execute(entries.insert(), [vars(kept) | place | {"key": _key(kept)} for kept in revision.new])
        if revision.versions:
            connection.execute(files.insert(), [vars(file) | place | {"current": True} for file in revision.versions])
        # A blocked version is never served, so only the manifest holds it, and only while it is current.
        served = [file for file in revision.versions if file.verdict is ArtifactVerdict.ACCEPTED]
        wanted = [(file.id, file.sha256) for file in served if file.sha256]
        wanted += [(_holder(container, kept), kept.sha256) for kept in revision.new if kept.sha256]
        self._blobs.hold(connection, container.tenant, wanted, container.id)

    def add_loose(self, connection: Connection, tenant: str, file: ContainerFile) -> None:
        """A version that can be downloaded but is not in the workspace."""
        connection.execute(files.insert(), vars(file) | {"tenant": str(tenant), "current": False})
        if file.sha256 and file.verdict is ArtifactVerdict.ACCEPTED:
            self._blobs.hold(connection, tenant, [(file.id, file.sha256)], file.container_id)

    def block(self, connection: Connection, tenant: str, file_ids: Sequence[str], verdict: ArtifactVerdict) -> None:
        for batch in batches(file_ids):
            named = (access.visible(files, tenant), files.c.id.in_(batch))
            connection.execute(files.update().where(*named).values(verdict=verdict.value))
        self._blobs.release(connection, file_ids)

    def remove(self, connection: Connection, file_ids: Sequence[str]) -> None:
        for batch in batches(file_ids):
            connection.execute(files.delete().where(files.c.id.in_(batch)))
        self._blobs.release(connection, file_ids)

    def get(self, tenant: str, file_id: str) -> ContainerFile:
        if found := self._find(access.visible(files, tenant), files.c.id == file_id):
            return found[0]
        raise no_such_file(file_id)

    def versions(self, container_id: str, path: str) -> builtins.list[ContainerFile]:
        return self._find(files.c.container_id == container_id, files.c.path == path)

    def superseded(self, container_id: str, path: str) -> builtins.list[ContainerFile]:
        """The versions at this path or below it that are not current."""
        # LIKE would ignore case in SQLite.
        below = func.substr(files.c.path, 1, len(path) + 1) == f"{path}/"
        return self._find(files.c.container_id == container_id, ~_CURRENT, (files.c.path == path) | below)

    def history(self, container_id: str) -> builtins.list[ContainerFile]:
        """Every version that has not been deleted, oldest first."""
        return self._find(files.c.container_id == container_id)

    def given(self, container_id: str, *, or_until: float = 0) -> builtins.list[ContainerFile]:
        """Oldest first, the versions that callers put there, and any that were made by that time."""
        return self._find(files.c.container_id == container_id, _UPLOADED | (files.c.created_at <= or_until))

    def history_of_uploads(self, container_id: str) -> builtins.list[ContainerFile]:
        """Oldest first, every version at the paths where a caller's file is now."""
        its_own = files.c.container_id == container_id
        paths = select(files.c.path).where(its_own, _CURRENT, _UPLOADED).correlate(None)
        return self._find(its_own, files.c.path.in_(paths))

    def at(self, tenant: str, container_id: str, path: str) -> ContainerFile | None:
        within = (files.c.container_id == container_id, access.visible(files, tenant))
        return next(iter(self._find(*within, _CURRENT, files.c.path == path)), None)

    def current(self, container_id: str) -> builtins.list[ContainerFile]:
        return self._find(files.c.container_id == container_id, _CURRENT)

    def uploaded_bytes(self, container_id: str, except_path: str) -> int:
        which = (files.c.container_id == container_id, _CURRENT, _UPLOADED, files.c.path != except_path)
        with self._database.read() as connection:
            return int(connection.scalar(select(func.sum(files.c.bytes)).where(*which)) or 0)

    def list(self, tenant: str, container_id: str, window: Window) -> Page[ContainerFile]:
        return self._listing.page(
            tenant, window, _file, [files.c.container_id == container_id], [_CURRENT], with_shared=True
        )

    def _find(self, *where: ColumnElement[bool]) -> builtins.list[ContainerFile]:
        with self._database.read() as connection:
            return [_file(row) for row in connection.execute(select(files).where(*where).order_by(files.c.seq))]


def no_such_file(name: str) -> NotFound:
    return NotFound(f"There is no file {name[:200]!r}. List the container's files to see them.", param="file_id")


def _key(kept: Kept) -> str:
    return hashlib.sha256(kept.path).hexdigest()[:32]


def _holder(container: Container, kept: Kept) -> str:
    return f"{container.id}:{_key(kept)}"


def _file(row: Row[Any]) -> ContainerFile:
    values = {name: getattr(row, name) for name in ContainerFile.__dataclass_fields__}
    values["verdict"] = ArtifactVerdict(row.verdict)
    return ContainerFile(**values)
