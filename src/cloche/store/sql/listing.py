"""Cursor paging over any table that has `seq` and `id`."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Row, Table, select

from cloche.core.errors import InvalidInput
from cloche.core.paging import MAX_PAGE, Page, Window
from cloche.store.sql.database import Database

T = TypeVar("T")
_REMEMBERED_CURSORS = 1024


class Listing:
    """Remembers where recent pages ended, so that a caller may delete rows while paging through them."""

    def __init__(self, database: Database, table: Table, order: str = "seq") -> None:
        self._database, self._table, self._order = database, table, table.c[order]
        self._cursors: dict[tuple[str, str], int] = {}
        self._lock = threading.Lock()

    def page(
        self,
        tenant: str,
        window: Window,
        convert: Callable[[Row[Any]], T],
        within: Sequence[ColumnElement[bool]] = (),
        only: Sequence[ColumnElement[bool]] = (),
    ) -> Page[T]:
        """The cursor's row must meet `within`; the page's rows must meet `only` too."""
        if not 1 <= window.limit <= MAX_PAGE:
            raise InvalidInput(f"limit is {window.limit}; it must be from 1 to {MAX_PAGE:,}.", param="limit")
        table, order, rising = self._table, self._order, window.order == "asc"
        within = [table.c.tenant == tenant, *within]
        query = select(table).where(*within, *only).order_by(order if rising else order.desc())
        with self._database.read() as connection:
            if window.after is not None:
                place = connection.scalar(select(order).where(*within, table.c.id == window.after))
                place = self._cursors.get((tenant, window.after)) if place is None else place
                if place is None:
                    raise InvalidInput(
                        f"after is {window.after[:80]!r}, which is not in this list. Use the last id of a page.",
                        param="after",
                    )
                query = query.where(order > place if rising else order < place)
            rows = connection.execute(query.limit(window.limit + 1)).all()
        if has_more := len(rows) > window.limit:
            rows = rows[:-1]
            self._remember(tenant, rows[-1].id, getattr(rows[-1], order.name))
        return Page([convert(row) for row in rows], has_more)

    def _remember(self, tenant: str, row_id: str, place: int) -> None:
        with self._lock:
            self._cursors[tenant, row_id] = place
            if len(self._cursors) > _REMEMBERED_CURSORS:
                del self._cursors[next(iter(self._cursors))]
