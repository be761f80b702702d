"""Containers' rows, and their one owner. Taking a container raises its fence, and every later write checks it."""

import builtins
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Update, bindparam, func, or_, select
from sqlalchemy.exc import IntegrityError

from cloche.core.containers import NAMED, Container, ContainerSearch, State
from cloche.core.errors import Conflict, ContainerBusy, NotFound
from cloche.core.network import Network
from cloche.core.paging import Page, Window
from cloche.core.retention import Keep, Term
from cloche.core.skills import Skill
from cloche.store import access
from cloche.store.blobs.blobs import Blobs
from cloche.store.processes.owners import Owners
from cloche.store.records.usage import Usage
from cloche.store.sql import codec
from cloche.store.sql.database import Database, unindexed
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import containers

_c = containers.c
# Every cell runs these, and building one takes longer than running it.
_BY_ID = select(containers).where(_c.id == bindparam("of"), _c.tenant == bindparam("within"))
_FENCED = containers.update().where(_c.id == bindparam("of"), _c.fence == bindparam("held"))
_TAKE = (
    containers.update()
    .where(_c.id == bindparam("of"), _c.tenant == bindparam("within"))
    .where(_c.owner.is_not_distinct_from(bindparam("former", type_=_c.owner.type)))
    .values(fence=_c.fence + 1, handover=None, frozen=False)
    .returning(containers)
)


class Handover(StrEnum):
    """How far another process's request for a container has come."""

    ASKED = "asked"
    AGREED = "agreed"


class Dispossessed(ContainerBusy):
    """This process took itself for the owner, and is not. Nothing was written."""


class OwnedElsewhere(ContainerBusy):
    def __init__(self, container_id: str, owner: str, handover: Handover | None) -> None:
        super().__init__(
            f"Container {container_id} is busy in another cloche process that shares this home. "
            "Try again when its code has finished, or send the request to that server."
        )
        self.owner, self.handover = owner, handover


@dataclass(frozen=True)
class Ownership:
    """Ownership of a container, and its row as it was when taken."""

    container: Container
    fence: int
    executions: int
    history_bytes: int
    session_started_at: float | None
    session_active_at: float | None

    @property
    def is_first(self) -> bool:
        """Only an owner stores files or a ledger for a container, so its first owner has none to read."""
        return self.fence == 1


def no_such_container(container_id: str) -> NotFound:
    return NotFound(
        f"There is no container {container_id[:80]!r}. It may have been deleted, or have passed its retention.",
        param="container_id",
    )


def _alias_taken() -> Conflict:
    return Conflict(
        "Another container already has this alias. Use that one, or choose another alias.",
        code="alias_taken",
        param="alias",
    )


class ContainerRecords:
    def __init__(self, database: Database, owners: Owners, blobs: Blobs, usage: Usage) -> None:
        self._database, self._owners, self._blobs, self._usage = database, owners, blobs, usage
        self._by_age = Listing(database, containers)
        self._by_use = Listing(database, containers, order=("last_active_at", "seq"))
        self._insert = database.insert(containers).on_conflict_do_nothing(index_elements=["tenant", "user", "alias"])

    def add(self, container: Container) -> None:
        row = {name: value for name, value in vars(container).items() if name in _c}
        row |= {"user": container.user or "", "metadata": codec.encode(container.metadata), **_expiry(container)}
        row |= {name: codec.encode(row[name]) if row[name] else None for name in ("network", "skills")}
        row |= {"fence": 0, "frozen": False, "executions": 0, "history_bytes": 0}
        with self._database.write() as connection:
            if connection.scalar(self._insert.returning(_c.id), row) is None:
                raise _alias_taken()

    def get(self, tenant: str, container_id: str) -> Container:
        with self._database.read() as connection:
            return self._container(_row(connection, tenant, container_id))

    def by_alias(self, tenant: str, alias: str) -> Container | None:
        with self._database.read() as connection:
            row = connection.execute(
                select(containers).where(access.own(containers, tenant), _c.alias == alias)
            ).first()
        return self._container(row) if row else None

    def rename(self, container: Container, *, alias: str, name: str) -> None:
        """Does nothing if it has been renamed since it was read."""
        as_read = (_c.id == container.id, _c.alias == container.alias)
        try:
            with self._database.write() as connection:
                connection.execute(containers.update().where(*as_read).values(alias=alias, name=name))
        except IntegrityError:
            raise _alias_taken() from None

    def list(
        self,
        tenant: str,
        window: Window,
        search: ContainerSearch | None = None,
        *,
        among: Collection[str] | None = None,
        apart_from: Collection[str] = (),
    ) -> Page[Container]:
        """Only a container's owner knows its state and memory, so the caller sees to those, with these ids."""
        search = search or ContainerSearch()
        only = _conditions(search) + ([_c.id.not_in(apart_from)] if apart_from else [])
        listing = self._by_use if search.sort == "last_used" else self._by_age
        return listing.page(tenant, window, self._container, only=only, among=among)

    def owned(self, tenant: str, search: ContainerSearch) -> builtins.list[Container]:
        """Those that some process owns, as every awake one is. There are few, so the index of owners leads."""
        wanted = unindexed(access.listed(containers, tenant), *_conditions(search))
        with self._database.read() as connection:
            rows = connection.execute(select(containers).where(_c.owner > "", wanted)).all()
        return [self._container(row) for row in rows]

    def tenants(self) -> builtins.list[str]:
        with self._database.read() as connection:
            return sorted(connection.scalars(select(_c.tenant).distinct()))

    def runtime_ids(self) -> set[str]:
        """The runtimes that some container would wake on."""
        with self._database.read() as connection:
            return set(connection.scalars(select(_c.runtime_id).distinct()))

    def lock(self, connection: Connection, tenant: str, container_id: str) -> None:
        """Keep a container from being deleted until the transaction ends, without owning it."""
        _row(connection, tenant, container_id, lock="shared")

    def locked(self, connection: Connection, tenant: str, container_id: str) -> Container:
        """As it is now, and stays until the transaction ends."""
        return self._container(_row(connection, tenant, container_id, lock="exclusive"))

    def use(self, tenant: str, container_id: str, keep: Keep, *, automatic: bool = False) -> bool:
        """Count this moment as a use, by something that is kept for `keep`. False when the container is gone."""
        now = time.time()
        with self._database.write() as connection:
            try:
                old = self.locked(connection, tenant, container_id)
            except NotFound:
                return False
            if old.has_ended(now):
                return False
            new = replace(old, last_active_at=now, keep=old.keep.raised_to(keep))
            connection.execute(
                _named(container_id).values(last_active_at=now, automatic=automatic or old.automatic, **_expiry(new))
            )
        return True

    def end_at(self, tenant: str, container_id: str, moment: float | None) -> None:
        with self._database.write() as connection:
            changed = replace(self.locked(connection, tenant, container_id), ends_at=moment)
            connection.execute(_named(container_id).values(_expiry(changed)))

    def holder(self, tenant: str, container_id: str) -> tuple[str | None, int]:
        """Its owner, who may be dead, and its fence."""
        with self._database.read() as connection:
            row = _row(connection, tenant, container_id)
        return row.owner, row.fence

    def holders(self, tenant: str) -> builtins.list[str]:
        """The owner of each of a tenant's containers that has one, least recently used first."""
        query = select(_c.owner).where(_c.tenant == str(tenant), _c.owner.is_not(None)).order_by(_c.last_active_at)
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def take(self, tenant: str, container_id: str) -> Ownership:
        """Become the owner, unless a live process is: then raises `OwnedElsewhere`."""
        change = {"of": container_id, "within": str(tenant), "former": None, "owner": self._owners.id}
        with self._database.write(synced=False) as connection:
            while (row := connection.execute(_TAKE, change).first()) is None:
                row = _row(connection, tenant, container_id)
                if row.owner not in (None, self._owners.id) and self._owners.is_alive(row.owner):
                    raise OwnedElsewhere(container_id, row.owner, Handover(row.handover) if row.handover else None)
                change["former"] = row.owner
            if not access.admits(connection, containers, row, tenant):
                raise no_such_container(container_id)  # which undoes the change
        session = (row.session_started_at, row.session_active_at)
        return Ownership(self._container(row), row.fence, row.executions, row.history_bytes, *session)

    def fenced(self, connection: Connection, ownership: Ownership, **values: object) -> None:
        """Begin every transaction on a container with this. It also sets `values` in the row."""
        where = {"of": ownership.container.id, "held": ownership.fence}
        if not connection.execute(_FENCED, {**where, **(values or {"fence": ownership.fence})}).rowcount:
            raise Dispossessed(
                f"Another process took container {ownership.container.id}. This change was not stored. Try again."
            )

    def release(self, ownership: Ownership) -> None:
        with self._database.write(synced=False) as connection:
            self.fenced(connection, ownership, owner=None, handover=None, frozen=False, fence=ownership.fence + 1)

    def release_all(self, connection: Connection, owner: str) -> None:
        free = {"owner": None, "handover": None, "frozen": False, "fence": _c.fence + 1}
        connection.execute(containers.update().where(_c.owner == owner).values(free))

    def move_handover(self, container_id: str, owner: str, before: Handover | None, after: Handover | None) -> bool:
        """False when the container has another owner by now, or the request is not at `before`."""
        change = containers.update().where(_c.id == container_id, _c.owner == owner, _c.handover == before)
        with self._database.write(synced=False) as connection:
            return bool(connection.execute(change.values(handover=after)).rowcount)

    def asked_for(self) -> builtins.list[tuple[str, str]]:
        """Tenants and ids of this process's containers that another is waiting for."""
        query = select(_c.tenant, _c.id).where(_c.owner == self._owners.id, _c.handover == Handover.ASKED.value)
        with self._database.read() as connection:
            return [(row.tenant, row.id) for row in connection.execute(query)]

    def expired(self, now: float) -> builtins.list[Container]:
        """Those that are past their time, but for any that another live process owns: that one sees to them."""
        with self._database.read() as connection:
            query = select(containers).where(_c.due_at <= now).order_by(_c.due_at)
            due = [self._container(row) for row in connection.execute(query)]
        if used_since := [container for container in due if not container.has_expired(now)]:
            with self._database.write() as connection:
                for container in used_since:
                    unchanged = _c.ends_at.is_not_distinct_from(container.ends_at)
                    unchanged &= _c.keep_s.is_not_distinct_from(container.keep.seconds)
                    connection.execute(_named(container.id).where(unchanged).values(due_at=container.expires_at))
        return [container for container in due if container.has_expired(now) and container.state is State.STORED]

    def delete(self, ownership: Ownership) -> None:
        """Its other rows go with it. Its blobs go at the next collection, unless something else holds them."""
        with self._database.write() as connection:
            self.fenced(connection, ownership)
            self._blobs.release_kept(connection, ownership.container.id)
            remove = containers.delete().where(_c.id == ownership.container.id).returning(_c.history_bytes)
            history_bytes = connection.execute(remove).scalar_one()
            self._usage.grow(connection, ownership.container.tenant, -history_bytes)

    def _container(self, row: Row[Any]) -> Container:
        awake = row.owner not in (None, self._owners.id) and self._owners.is_alive(row.owner)
        return Container(
            id=row.id,
            tenant=row.tenant,
            user=row.user or None,
            name=row.name,
            alias=row.alias,
            runtime=row.runtime,
            runtime_id=row.runtime_id,
            memory_limit_bytes=row.memory_limit_bytes,
            created_at=row.created_at,
            last_active_at=row.last_active_at,
            state=(State.FROZEN if row.frozen else State.IDLE) if awake else State.STORED,
            metadata=codec.decode(row.metadata, dict[str, str]),
            keep=Keep(Term(row.term), row.keep_s),
            ends_at=row.ends_at,
            automatic=row.automatic,
            network=codec.decode(row.network, Network) if row.network else None,
            skills=codec.decode(row.skills, tuple[Skill, ...]) if row.skills else (),
        )


def _conditions(search: ContainerSearch) -> list[ColumnElement[bool]]:
    exact = ((_c.name, search.name), (_c.user, search.user), (_c.runtime, search.runtime))
    conditions = [column == value for column, value in exact if value is not None]
    if search.text:
        chosen_alias = func.replace(_c.alias, NAMED, "", type_=_c.alias.type)
        conditions.append(
            or_(*(each.icontains(search.text, autoescape=True) for each in (_c.name, chosen_alias, _c.id)))
        )
    return conditions


def _named(container_id: str) -> Update:
    return containers.update().where(_c.id == container_id)


def _expiry(container: Container) -> dict[str, object]:
    keep = container.keep
    return {
        "term": keep.term.value,
        "keep_s": keep.seconds,
        "ends_at": container.ends_at,
        "due_at": container.expires_at,
    }


def _row(
    connection: Connection, tenant: str, container_id: str, lock: Literal["shared", "exclusive"] | None = None
) -> Row[Any]:
    query = _BY_ID.with_for_update(read=lock == "shared") if lock else _BY_ID
    row = connection.execute(query, {"of": container_id, "within": str(tenant)}).first()
    if row is None or not access.admits(connection, containers, row, tenant):
        raise no_such_container(container_id)
    return row
