"""What tables a database has, for the model and for `doctor`. They are asked for as any query is."""

import json
import os
import threading
import time
from dataclasses import dataclass

from cloche.containers.grants.databases.workers import Unreachable, Workers
from cloche.containers.grants.request import Failure
from cloche.core.cancellation import Cancellation
from cloche.core.settings import Settings

MAX_TABLES = 2000
_TIMEOUT_S = 15
_FRESH_S, _FRESH_FAILURE_S = 300, 30
_POSTGRESQL = f"""
SELECT c.oid::regclass::text,
    concat_ws(', ',
        (SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
            '/* ' || left(col_description(c.oid, attnum), 200) || ' */'), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            AND has_column_privilege(c.oid, attnum, 'SELECT')),
        (SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY contype DESC, conname)
        FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'f'))),
    coalesce(left(obj_description(c.oid, 'pg_class'), 300), ''),
    has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
ORDER BY NOT pg_table_is_visible(c.oid), 1 LIMIT {MAX_TABLES}
"""
# A view's columns cannot be asked for with the rest, since one broken view would fail the query.
_SQLITE = f"""
SELECT m.name,
    CASE WHEN m.type = 'view' OR m.sql LIKE 'CREATE VIRTUAL%' THEN substr(m.sql, 1, 600) ELSE
        (SELECT group_concat(trim('"' || name || '" ' || type) || CASE WHEN pk THEN ' PRIMARY KEY' ELSE '' END, ', ')
        FROM pragma_table_info(m.name)) || coalesce(
        (SELECT ', ' || group_concat('FOREIGN KEY (' || "from" || ') REFERENCES ' || "table", ', ')
        FROM pragma_foreign_key_list(m.name)), '') END,
    '', 0
FROM sqlite_master m WHERE m.type IN ('table', 'view') AND m.name NOT LIKE 'sqlite!_%' ESCAPE '!'
ORDER BY 1 LIMIT {MAX_TABLES}
"""


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    comment: str
    is_writable: bool
    """Whether the role itself may write to it. A query never can, since its transaction is read-only."""


@dataclass(frozen=True)
class Schema:
    """With a `fault`, it could not be read. `cause` says more, for the operator alone."""

    dialect: str
    tables: tuple[Table, ...] = ()
    fault: str | None = None
    cause: str | None = None


class Schemas:
    def __init__(self, settings: Settings, workers: Workers) -> None:
        self._settings, self._workers = settings, workers
        self._locks = {name: threading.Lock() for name in settings.databases}
        self._known: dict[str, tuple[float, Schema]] = {}

    def of(self, name: str) -> Schema:
        with self._locks[name]:
            if name not in self._known or self._known[name][0] < time.monotonic():
                schema = self._read(name)
                self._known[name] = time.monotonic() + (_FRESH_FAILURE_S if schema.fault else _FRESH_S), schema
            return self._known[name][1]

    def _read(self, name: str) -> Schema:
        is_sqlite = os.environ.get(self._settings.databases[name].url_env, "").startswith("sqlite")
        dialect, query = ("SQLite", _SQLITE) if is_sqlite else ("PostgreSQL", _POSTGRESQL)
        try:
            _, *lines = b"".join(self._workers.run(name, query, None, Cancellation(), _TIMEOUT_S)).splitlines()
        except Failure as failure:
            return Schema(dialect, (), failure.message, failure.cause if isinstance(failure, Unreachable) else None)
        rows = [row for line in lines for row in zip(*(values for _, values in json.loads(line)), strict=True)]
        return Schema(dialect, tuple(Table(name, columns or "", note, bool(can)) for name, columns, note, can in rows))
