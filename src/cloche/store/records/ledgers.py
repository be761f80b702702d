"""What is known of a container's variables: which ones its caller expects, and the last snapshot of them."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam, select

from cloche.core.containers import Container
from cloche.core.executions import Notice, Variable
from cloche.store.blobs.blobs import Blob, Blobs
from cloche.store.sql import codec
from cloche.store.sql.database import Database
from cloche.store.sql.schema import ledgers

_BY_CONTAINER = select(ledgers).where(ledgers.c.container_id == bindparam("of"))
SNAPSHOT_VERSION = 2
"""Covers this record and the parts. It rises with `guest.snapshot.layout.VERSION`."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """`names` are the variables that the parts hold; `lost` are those that they could not, with the reason."""

    version: int = SNAPSHOT_VERSION
    parts: tuple[Blob, ...] = ()
    variables: tuple[Variable, ...] = ()
    names: tuple[str, ...] = ()
    lost: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


@dataclass(frozen=True)
class _Stamp:
    version: int


@dataclass(frozen=True)
class Unheard:
    """A notice that executions have carried from number `since` on. None of them is known to have been delivered."""

    notice: Notice
    since: int


@dataclass(frozen=True, kw_only=True)
class Ledger:
    names: tuple[str, ...] = ()
    """The variables that the caller expects to exist. A name leaves when code deletes it or a notice calls it lost."""
    settled: int = 0
    """The executions up to this number are in the snapshot, or a notice has said that they are not."""
    forgotten: tuple[str, ...] = ()
    """What the snapshot lists and must not bring back, or be reported for, again."""
    inherited: tuple[str, ...] = ()
    """The variables that a fork began with, if it was stored at revision 0001 and so lacks their history."""
    background: tuple[str, ...] | None = None
    """The words of the cells that left threads or processes at work. None once all that they did is stored."""
    notices: tuple[Notice, ...] = ()
    """Waiting for the next execution."""
    unheard: tuple[Unheard, ...] = ()


class Ledgers:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs
        insert = database.insert(ledgers)
        self._put = insert.on_conflict_do_update(index_elements=["container_id"], set_={"body": insert.excluded.body})

    def get(self, container_id: str) -> tuple[Ledger, Snapshot | None]:
        with self._database.read() as connection:
            row = connection.execute(_BY_CONTAINER, {"of": container_id}).first()
        if row is None:
            return Ledger(), None
        return codec.decode(row.body, Ledger), None if row.snapshot is None else _snapshot(row.snapshot)

    def put(self, connection: Connection, container: Container, ledger: Ledger) -> None:
        row = {"container_id": container.id, "tenant": container.tenant, "body": codec.encode(ledger)}
        connection.execute(self._put, row)

    def put_snapshot(self, connection: Connection, container: Container, snapshot: Snapshot | None) -> None:
        """Replaces the previous one. Call it after `put`."""
        body, holder = codec.encode(snapshot) if snapshot else None, f"snapshot:{container.id}"
        connection.execute(ledgers.update().where(ledgers.c.container_id == container.id).values(snapshot=body))
        self._blobs.release(connection, [holder])
        parts = {(holder, part.sha256) for part in snapshot.parts} if snapshot else ()
        self._blobs.hold(connection, container.tenant, parts, container.id)


def _snapshot(record: bytes) -> Snapshot:
    """Of a newer record only the version is read. One that cannot be read comes back with version 0."""
    try:
        version = codec.decode(record, _Stamp).version
        return Snapshot(version=version) if version > SNAPSHOT_VERSION else codec.decode(record, Snapshot)
    except ValueError:
        return Snapshot(version=0)
