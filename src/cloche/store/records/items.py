"""Transcript items in order, under the conversation or answer that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select

from cloche.core.transcript import CodeRun, FunctionCall, FunctionResult, Item, Message
from cloche.store import access
from cloche.store.sql import codec
from cloche.store.sql.database import batches, unindexed
from cloche.store.sql.schema import items

_KINDS: dict[str, type[Item]] = {"message": Message, "run": CodeRun, "call": FunctionCall, "result": FunctionResult}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_GAP = "deleted"
"""The kind of a row that marks where a conversation's item was. It counts as `output`, so `read` passes it over."""
MAX_GAPS = 10_000


def append(connection: Connection, tenant: str, holder: str, new: Sequence[Item], *, output: bool = False) -> None:
    """A run is kept without its execution, which has a record of its own and goes with its container."""
    rows = [
        {
            "tenant": str(tenant),
            "holder": holder,
            "id": item.id,
            "output": output,
            "kind": _NAMES[type(item)],
            "body": codec.encode(replace(item, execution=None) if isinstance(item, CodeRun) else item),
        }
        for item in new
    ]
    if rows:
        connection.execute(items.insert(), rows)


def read(connection: Connection, tenant: str, holder: str, *, output: bool = False) -> tuple[Item, ...]:
    return tuple(map(decoded, connection.execute(_of(tenant, holder, output).order_by(items.c.seq))))


def read_last(connection: Connection, tenant: str, holder: str, count: int) -> tuple[Item, ...]:
    rows = connection.execute(_of(tenant, holder).order_by(items.c.seq.desc()).limit(count)).all()
    return tuple(map(decoded, reversed(rows)))


def read_from(connection: Connection, tenant: str, holder: str, item_id: str) -> tuple[Item, ...]:
    """That item and those after it. Nothing, if there is no such item."""
    named = (items.c.tenant == str(tenant), items.c.id == item_id, unindexed(items.c.holder == holder, ~items.c.output))
    start = select(func.min(items.c.seq)).where(*named).correlate(None).scalar_subquery()
    return tuple(
        map(decoded, connection.execute(_of(tenant, holder).where(items.c.seq >= start).order_by(items.c.seq)))
    )


def read_named(connection: Connection, tenant: str, ids: Mapping[str, Sequence[str]]) -> list[tuple[str, Item]]:
    """Takes ids by their holders. Returns those that exist, each with its holder, in the order in which they came."""
    wanted, places = {(holder, each) for holder in ids for each in ids[holder]}, {h: at for at, h in enumerate(ids)}
    theirs = unindexed(items.c.holder.in_(list(ids)), items.c.kind.in_(list(_KINDS)))
    rows: list[Row[Any]] = []
    for batch in batches(sorted({item_id for _, item_id in wanted})):
        query = select(items).where(access.visible(items, tenant), items.c.id.in_(batch), theirs)
        rows += (row for row in connection.execute(query) if (row.holder, row.id) in wanted)
    return [(row.holder, decoded(row)) for row in sorted(rows, key=lambda row: (places[row.holder], row.seq))]


def count(connection: Connection, tenant: str, holder: str) -> int:
    return connection.scalar(select(func.count()).where(_held(tenant, holder), ~items.c.output)) or 0


def find(connection: Connection, tenant: str, item_id: str) -> Item | None:
    """The first item with this id. Later ones are copies from a caller's replayed history."""
    named = (access.visible(items, tenant), items.c.id == item_id, items.c.kind != _GAP)
    query = select(items).where(*named).order_by(items.c.seq).limit(1)
    return next(map(decoded, connection.execute(query).all()), None)


def remove(connection: Connection, tenant: str, holder: str, *only: ColumnElement[bool]) -> bool:
    return bool(connection.execute(items.delete().where(_held(tenant, holder), *only)).rowcount)


def leave_gap(connection: Connection, tenant: str, conversation_id: str, item_id: str) -> bool:
    """Erase an item but for its id and place, from which a caller who deletes while paging goes on."""
    held = _held(tenant, conversation_id)
    erase = items.update().where(held, items.c.id == item_id, items.c.kind != _GAP)
    if not connection.execute(erase.values(kind=_GAP, output=True, body=b"")).rowcount:
        return False
    others = select(items.c.seq).where(held, items.c.kind == _GAP, items.c.id != item_id)
    surplus = connection.scalars(others.order_by(items.c.seq.desc()).offset(MAX_GAPS - 1)).all()
    if surplus:
        remove(connection, tenant, conversation_id, items.c.seq.in_(surplus))
    return True


def before_gap(connection: Connection, tenant: str, conversation_id: str, item_id: str) -> set[str] | None:
    """The ids of the items that came before a deleted one. None if no such item was deleted."""
    held = _held(tenant, conversation_id)
    place = connection.scalar(select(func.max(items.c.seq)).where(held, items.c.id == item_id, items.c.kind == _GAP))
    if place is None:
        return None
    return set(connection.scalars(select(items.c.id).where(held, items.c.seq < place, items.c.kind != _GAP)))


def _held(tenant: str, holder: str) -> ColumnElement[bool]:
    return (items.c.holder == holder) & (access.visible(items, tenant))


def _of(tenant: str, holder: str, output: bool = False) -> Select[str, bytes]:
    return select(items.c.kind, items.c.body).where(_held(tenant, holder), items.c.output == output)


def decoded(row: Row[*tuple[Any, ...]]) -> Item:
    item: Item = codec.decode(row.body, _KINDS[row.kind])
    return item
