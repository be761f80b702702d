"""The state of duckdb's default connection. Settings and variables are kept, and the rest is named.

It is asked only in the forked copy, while being pickled: a query may hang, and it ends the one before it.
"""

import functools
import sys
from typing import Any

from cloche.guest.snapshot import mentions
from cloche.guest.snapshot.graph import Item
from cloche.guest.snapshot.layout import Role
from cloche.guest.snapshot.recipes import Unsavable, WhenPickled

_CATALOGUE = {
    "tables": "duckdb_tables() where not internal",
    "views and registered frames": "duckdb_views() where not internal",
    "macros": "duckdb_functions() where not internal",
    "types": "duckdb_types() where not internal",
    "sequences": "duckdb_sequences()",
    "schemas": "duckdb_schemas() where not internal and schema_name <> 'main'",
    "attached databases": "duckdb_databases() where not internal and (database_name <> 'memory' or path is not null)",
    "prepared statements": "duckdb_prepared_statements()",
    "secrets": "duckdb_secrets()",
}
_SETTINGS = "select name, value from duckdb_settings()"
_VARIABLES = "select name, value, type from duckdb_variables() order by name"
_LOCKS = ("enable_external_access", "lock_configuration")  # once set, they refuse other settings


def items() -> list[Item]:
    if (duckdb := sys.modules.get("duckdb")) is None or not hasattr(duckdb, "default_connection"):
        return []
    fresh = functools.cache(duckdb.connect)
    unkept = functools.cache(lambda: _unkept(duckdb, fresh))

    def check() -> None:
        if unkept():
            raise Unsavable(f"its {', '.join(unkept())} are not saved")

    def read() -> tuple[dict[str, str], list[Any]]:
        usual = dict(fresh().execute(_SETTINGS).fetchall())
        now = duckdb.execute(_SETTINGS).fetchall()
        changed = {name: value for name, value in now if usual.get(name, value) != value}
        return changed, _variables(duckdb)

    return [
        Item(["duckdb default connection"], (bool, WhenPickled(check)), Role.LATE),
        Item(["duckdb settings and variables"], (restore, WhenPickled(read)), Role.LATE),
    ]


def _variables(duckdb: Any) -> list[tuple[str, str | None, str]]:
    """Each value is listed as text, so a null has to be told from the word."""
    return [
        (name, None if duckdb.execute(f"select getvariable({_literal(name)}) is null").fetchall()[0][0] else text, kind)
        for name, text, kind in duckdb.execute(_VARIABLES).fetchall()
    ]


def _unkept(duckdb: Any, fresh: Any) -> list[str]:
    found = ["rows that were not yet fetched"] if _has_unread_rows(duckdb.default_connection()) else []
    found += [what for what, rows in _CATALOGUE.items() if duckdb.execute(f"select 1 from {rows} limit 1").fetchall()]
    if duckdb.execute("select txid_current()").fetchall() == duckdb.execute("select txid_current()").fetchall():
        found.append("uncommitted changes")
    if "create_function" in mentions.words:  # these are listed as duckdb's own
        query = "select distinct function_name from duckdb_functions() where function_type = 'scalar'"
        if set(duckdb.execute(query).fetchall()) - set(fresh().execute(query).fetchall()):
            found.append("functions")
    if "setseed" in mentions.words or "SETSEED" in mentions.words:
        found.append("random numbers")
    return found


def _has_unread_rows(connection: Any) -> bool:
    """A statement that is no query leaves a count, which nobody waits for."""
    columns = [column[0] for column in connection.description or ()]
    try:
        return columns not in ([], ["Count"], ["Success"]) and connection.fetchone() is not None
    except sys.modules["duckdb"].Error:  # the result is closed
        return False


def restore(state: tuple[dict[str, str], list[tuple[str, str | None, str]]]) -> None:
    settings, variables = state
    if not settings and not variables:
        return
    import duckdb

    for name, value, kind in variables:
        quoted = name.replace('"', '""')
        duckdb.execute(f'set variable "{quoted}" = cast({_literal(value)} as {kind})')
    refused = []
    for name in sorted(settings, key=lambda name: (name in _LOCKS, name)):
        try:
            duckdb.execute(f"set {name} = {_literal(settings[name])}")
        except duckdb.Error:
            refused.append(name)
    refused += [row[0] for row in set(variables).difference(_variables(duckdb))]
    if refused:
        raise Unsavable(f"duckdb did not take back {', '.join(refused)}")


def _literal(text: str | None) -> str:
    return "null" if text is None else "'" + text.replace("'", "''") + "'"
