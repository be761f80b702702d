"""The joins in a duckdb query. duckdb's own parser finds them, and each side's keys are fetched and matched again."""

import functools
import json
import re
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from cloche.guest.observing import hooks
from cloche.guest.observing.events import Event, Finding, Measure, clipped, unchecked
from cloche.guest.observing.watchers import joins

Node = dict[str, Any]

MAX_QUERY_S = 2
"""Fetching the keys of one query's joins is given up after this long."""
_MAX_SQL_CHARS = 20_000
_MAX_JOINS = 8
_KEPT = {"INNER": (False, False), "LEFT": (True, False), "RIGHT": (False, True), "FULL": (True, True)}
_KEPT["OUTER"] = _KEPT["FULL"]
_AGGREGATES = {"sum": "sum", "avg": "mean", "mean": "mean", "count": "count", "count_star": "count", "max": "max"}
_AGGREGATES |= {"min": "min", "median": "median", "stddev": "std"}
_MAY_JOIN = re.compile(r"\bjoin\b|\bfrom\b[^()]*,", re.IGNORECASE)
_HAS_EFFECTS = re.compile(r"\b(?:nextval|random|uuid\w*|gen_random_uuid|setseed)\s*\(|/dev/", re.IGNORECASE)
_STORING = re.compile(r"^\s*create\b.*?\bas\b(?=[\s(]*(?:select|with|from)\b)", re.IGNORECASE | re.DOTALL)
_CALL = compile("__call(*__args, **__kwargs)", "", "eval")


def install(duckdb: Any) -> None:
    for owner in (duckdb, duckdb.DuckDBPyConnection):
        for name in ("sql", "query", "execute"):
            _watch(duckdb, owner, name)
    hooks.watch(duckdb.DuckDBPyRelation, "join", after=_of_relations)


def _watch(duckdb: Any, owner: Any, name: str) -> None:
    """duckdb finds frames among its caller's variables, so `hooks.watch` would hide them from it."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        if site := hooks.log.site_of(caller, ()):
            hooks.look(site, functools.partial(_of_query, duckdb, owner is duckdb, caller), args, kwargs)
        try:
            return _call_from(caller, original, *args, **kwargs)
        except BaseException as error:
            for _ in range(3):  # this frame, `_call_from`, and the one that it makes
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    functools.update_wrapper(wrapper, original)
    if owner is duckdb:
        wrapper.__module__, wrapper.__qualname__ = "duckdb", name
    wrapper.__name__ = name
    setattr(owner, name, wrapper)


def _call_from(caller: FrameType, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """From a frame with the caller's variables, file and line."""
    code = _CALL.replace(co_filename=caller.f_code.co_filename, co_firstlineno=caller.f_lineno)
    own = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)
    return eval(code, caller.f_globals, own | {"__call": function, "__args": args, "__kwargs": kwargs})


def _of_query(duckdb: Any, by_module: bool, caller: FrameType, *args: Any, **kwargs: Any) -> Event | None:
    connection, *rest = (kwargs.get("connection") or duckdb.default_connection(), *args) if by_module else args
    sql = rest[0] if rest else kwargs.get("query")
    if not isinstance(sql, str) or len(sql) > _MAX_SQL_CHARS or not _MAY_JOIN.search(sql) or _HAS_EFFECTS.search(sql):
        return None
    with duckdb.connect() as parser:
        query = _Query(connection, parser, caller)
        statement = query.parsed(_STORING.sub("", sql))
        found = list(_joins_in(statement, {"map": []}))[:_MAX_JOINS]
        # A failure, or the interrupt below, would abort the user's transaction.
        if not found or query.fetch("select txid_current()").equals(query.fetch("select txid_current()")):
            return None
        timer = threading.Timer(MAX_QUERY_S, connection.interrupt)
        timer.start()
        event = Event("joined", measures=list(_measures(statement)))
        try:
            for join, select, tables in found:
                query.check(event, join, select, tables)
        except duckdb.InterruptException:
            event.findings.append(unchecked("large_join"))
        finally:
            timer.cancel()
            timer.join()
    return event


class _Query:
    def __init__(self, connection: Any, parser: Any, caller: FrameType) -> None:
        self._connection, self._parser, self._caller = connection, parser, caller

    def parsed(self, sql: str) -> Node:
        document = json.loads(self._parser.execute("select json_serialize_sql(?)", [sql]).fetchall()[0][0])
        return dict(document["statements"][-1]["node"])

    def fetch(self, sql: str) -> Any:
        return _call_from(self._caller, type(self._connection).sql.__wrapped__, self._connection, sql).df()

    def _select(self, table: Node, tables: Node, columns: list[Node] | None, rows: int) -> Any:
        node = self.parsed(f"select * from t limit {rows}") | {"from_table": table, "cte_map": tables}
        node["select_list"] = columns or node["select_list"]
        document = json.dumps({"error": False, "statements": [{"node": node, "named_param_map": []}]})
        return self.fetch(self._parser.execute("select json_deserialize_sql(?)", [document]).fetchall()[0][0])

    def check(self, event: Event, join: Node, select: Node, tables: Node) -> None:
        sides = [join["left"], join["right"]]
        heads = [self._select(side, tables, None, 0) for side in sides]
        if not (pairs := self._keys(join, select, heads)):
            return
        keys = [
            self._select(side, tables, [pair[at] for pair in pairs], joins.MAX_KEYED_ROWS + 1)
            for at, side in enumerate(sides)
        ]
        if max(map(len, keys)) > joins.MAX_KEYED_ROWS:
            event.findings.append(unchecked("large_join"))
            return
        counts = joins.by_keys(keys[0], keys[1], _KEPT[join["join_type"]])
        event.rows_in, event.rows_out = len(keys[0]), joins.rows_joined(counts)
        named = [name for pair in pairs for name in _columns_in(list(pair))]
        for side, table, head in zip(counts, sides, heads, strict=True):
            side |= joins.described(head.columns, [kind.kind in "iuf" for kind in head.dtypes], (), named, "")
            side |= {"table": _name_of(table), "gaps": _is_narrowed(table, tables)}
        filtered = _columns_in(select.get("where_clause")) if join["condition"] or join["using_columns"] else []
        event.findings += [finding | {"tested": filtered} for finding in joins.finding_of(counts)]

    def _keys(self, join: Node, select: Node, heads: list[Any]) -> list[tuple[Node, Node]]:
        """What is compared, as (left, right). Empty unless the join is on equalities alone."""
        shared = [name for name in heads[0] if name in heads[1]] if join["ref_type"] == "NATURAL" else []
        if names := join["using_columns"] or shared:
            quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
            return [(column, column) for column in self.parsed(f"select {quoted}")["select_list"]]
        condition = join["condition"] or select.get("where_clause")
        terms = condition["children"] if condition and condition["type"] == "CONJUNCTION_AND" else [condition]
        pairs = []
        for term in filter(None, terms):
            ends = [term["left"], term["right"]] if term["type"] == "COMPARE_EQUAL" else []
            places = [_side_of(end, join, heads) for end in ends]
            if places in ([0, 1], [1, 0]):
                pairs.append((ends[places.index(0)], ends[places.index(1)]))
            elif join["condition"]:
                return []
        return pairs


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _joins_in(tree: Any, tables: Node, select: Node | None = None) -> Iterator[tuple[Node, Node, Node]]:
    """Innermost first, each with its SELECT and the common tables that it can see."""
    if isinstance(tree, dict) and "cte_map" in tree:
        known = {entry["key"]: entry for entry in (*tables["map"], *tree["cte_map"]["map"])}
        tables, select = {"map": list(known.values())}, tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _joins_in(child, tables, select)
    if select and isinstance(tree, dict) and tree.get("type") == "JOIN" and tree["join_type"] in _KEPT:
        is_own = _name_of(tree["left"]) and _name_of(tree["left"]) == _name_of(tree["right"])
        if tree["ref_type"] in ("REGULAR", "NATURAL", "CROSS") and not is_own:
            yield tree, select, tables


def _references(tree: Any) -> list[list[str]]:
    return [node["column_names"] for node in _nodes(tree) if node.get("type") == "COLUMN_REF"]


def _columns_in(tree: Any) -> list[str]:
    return [clipped(path[-1]) for path in _references(tree)]


def _side_of(expression: Node, join: Node, heads: list[Any]) -> int | None:
    if not (paths := _references(expression)):
        return None
    *table, column = (part.lower() for part in paths[0])
    for at, side in enumerate((join["left"], join["right"])):
        aliases = {(node.get("alias") or node.get("table_name") or "").lower() for node in _tables_of(side)}
        aliases |= {alias.rpartition("/")[2].partition(".")[0] for alias in aliases}
        if table[-1] in aliases if table else column in map(str.lower, heads[at]):
            return at
    return None


def _tables_of(side: Node) -> list[Node]:
    return [*_tables_of(side["left"]), *_tables_of(side["right"])] if side["type"] == "JOIN" else [side]


def _name_of(table: Node) -> str:
    if table["type"] == "TABLE_FUNCTION":
        return next(iter(re.findall(r'"([^"]+\.\w+)"', json.dumps(table))), "")
    return clipped(table.get("table_name"))


def _is_narrowed(table: Node, tables: Node) -> bool:
    common = [entry for entry in tables["map"] if entry["key"] == table.get("table_name")]
    return any(node.get("where_clause") or node.get("having") or node.get("limit") for node in _nodes([table, common]))


def _measures(statement: Node) -> Iterator[Measure]:
    """One for each aggregate, named by all the columns in it."""
    for node in _nodes(statement):
        if statistic := _AGGREGATES.get(node.get("function_name", "")):
            yield Measure("\0".join(_columns_in(node)), "nunique" if node.get("distinct") else statistic)


def _of_relations(result: Any, left: Any, other_rel: Any, condition: Any, how: str = "inner") -> Event | None:
    """For a condition that is a column's name, or one equality."""
    found = re.fullmatch(r"\s*(?:(\w+)\.)?(\w+)\s*(?:=\s*(?:\w+\.)?(\w+)\s*)?", condition)
    if not found or how.upper() not in _KEPT:
        return None
    names = [found[2], found[3] or found[2]]
    names = names[::-1] if found[1] == other_rel.alias or names[0] not in left.columns else names
    sides = (left, other_rel)
    keys = [side.project(name).limit(joins.MAX_KEYED_ROWS + 1).df() for side, name in zip(sides, names, strict=True)]
    if max(map(len, keys)) > joins.MAX_KEYED_ROWS:
        return Event("joined", findings=[unchecked("large_join")])
    counts: list[Finding] = joins.by_keys(keys[0], keys[1], _KEPT[how.upper()])
    for counted, side in zip(counts, sides, strict=True):
        head = side.limit(0).df()
        counted |= joins.described(head.columns, [kind.kind in "iuf" for kind in head.dtypes], (), names, "")
    return Event("joined", len(keys[0]), joins.rows_joined(counts), joins.finding_of(counts))
