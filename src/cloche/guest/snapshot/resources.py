"""Decides about objects that stand for something outside themselves: brought back exactly, or refused by name."""

import ast
import collections
import gc
import io
import itertools
import logging
import os
import re
import threading
import weakref
from types import MappingProxyType
from typing import Any

from cloche.guest.snapshot import instances, iterators, leftovers, mentions
from cloche.guest.snapshot.recipes import Recipe, Reducer, Unsavable, afterwards, left_out

_SQLITE_PRAGMAS = ("foreign_keys", "recursive_triggers", "query_only", "ignore_check_constraints", "automatic_index")
_SQLITE_TRAITS = (
    "pragma database_list",
    "select * from temp.sqlite_master",
    "select name, narg from pragma_function_list where not builtin order by 1, 2",
    "select name from pragma_collation_list order by 1",
    "select 'a' like 'A'",
)
_SQLITE_COUNTS = "select last_insert_rowid(), changes(), total_changes()"

_sqlite_counts: dict[int, tuple[int, int, int]] = {}
"""Each connection's counts, by its `id`, from before the forked copy's own queries changed them."""


def _refuse(what: str) -> Reducer:
    def refuse(_: Any) -> Recipe:
        raise Unsavable(f"it is or holds {what}")

    return refuse


def _reduce_file(file: Any) -> Recipe:
    """A closed file, as `with open(...) as f` leaves behind, wakes closed. Its path is never opened."""
    if not file.closed:
        raise Unsavable("it is or holds an open file")
    text = isinstance(file, io.TextIOWrapper)
    mode = getattr(file, "mode", "r" if text else "rb")
    return make_closed_file, (file.name, mode, file.encoding if text else None, isinstance(file, io.FileIO))


def make_closed_file(name: Any, mode: str, encoding: str | None, raw: bool) -> Any:
    """The name is set afterwards. It may be a descriptor's number, and `open` would then close that descriptor."""
    with open(os.open(os.devnull, os.O_RDWR), mode, 0 if raw else -1, encoding) as file:
        binary: Any = getattr(file, "buffer", file)
        getattr(binary, "raw", binary).name = name
        return file


def _reduce_text_buffer(stream: Any) -> Any:
    """Its own way forgets which line endings were written to it."""
    if stream.newlines:
        afterwards(set_newlines, stream, stream.newlines)
    return leftovers.reduce_by_library(stream)


def set_newlines(stream: Any, newlines: str | tuple[str, ...]) -> None:
    """`newlines` cannot be set. So each ending is written and erased, and then the text, using no other ending."""
    if stream.newlines == newlines:
        return
    base: Any = io.StringIO
    text, mode, position, _ = base.__getstate__(stream)
    endings = (newlines,) if isinstance(newlines, str) else newlines
    base.__init__(stream, newline=mode)
    for ending in endings:
        base.write(stream, ending)
    base.seek(stream, 0)
    base.truncate(stream)
    if mode is None:  # every ending is stored as "\n"
        text = text.replace("\n", endings[0])
    for piece in [text] if "\r\n" in endings else re.split(r"(?<=\r)(?=\n)", text):
        base.write(stream, piece)
    base.seek(stream, position)
    if stream.newlines != newlines:
        left_out("a StringIO in it has its text, but other `newlines`")


def _reduce_lock(lock: Any) -> Recipe:
    recursive = hasattr(lock, "_is_owned")
    if (recursive and lock._is_owned()) or not lock.acquire(blocking=False):
        raise Unsavable("it is or holds a lock that is held")
    lock.release()
    return make_lock, (recursive,)


def make_lock(recursive: bool) -> Any:
    return threading.RLock() if recursive else threading.Lock()


def _reduce_process(process: Any) -> None:
    if process.returncode is None:
        raise Unsavable("it is or holds a running process")


def _reduce_file_handler(handler: Any) -> Recipe:
    """It opens its file again when it next writes, and then appends."""
    attributes = vars(handler) | {"stream": None, "mode": "a"}
    return instances.reduce_as(type(handler), attributes)


def _reduce_view(method: str) -> Reducer:
    """cloudpickle would detach `d.keys()` from `d`."""
    return lambda view: (make_dict_view, (gc.get_referents(view)[0], method))


def make_dict_view(mapping: Any, method: str) -> Any:
    return getattr(collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict, method)(mapping)


def resume(mapping: Any, method: str, size: int, left: int) -> Any:
    """Stored snapshots name this."""
    return iterators.resume(dict, mapping, method, False, size, left)


def _reduce_weak_proxy(proxy: Any) -> Recipe:
    return weakref.proxy, (proxy.__repr__.__self__,)  # a method is bound to the object itself


def _reduce_proxy(proxy: Any) -> Recipe:
    return make_proxy, (gc.get_referents(proxy)[0],)


def make_proxy(mapping: Any) -> Any:
    return MappingProxyType(mapping)


def _reduce_memoryview(view: memoryview) -> Recipe:
    whole = memoryview(view.obj)
    if any(getattr(view, name) != getattr(whole, name) for name in ("shape", "strides", "format", "readonly")):
        raise Unsavable("it is or holds a memoryview of a part of a buffer")
    return memoryview, (view.obj,)


def _reduce_weak_reference(reference: Any) -> Recipe:
    if type(reference) is not weakref.ref or reference.__callback__ is not None:
        raise Unsavable("it is or holds a weak reference with a callback")
    target = reference()
    return weakref.ref, (set() if target is None else target,)  # the set dies at once


def _reduce_weak_mapping(mapping: Any) -> Recipe:
    return type(mapping), (), None, None, iter(list(mapping.items()))


def _reduce_sqlite(connection: Any) -> Recipe:
    """Only a database that is wholly in memory, committed, and extended in no way that its bytes do not show."""
    import sqlite3

    autocommit = getattr(connection, "autocommit", None)  # since Python 3.12
    if autocommit is False:
        raise Unsavable("it is or holds a database connection with autocommit=False, which keeps a transaction open")
    if type(connection) is not sqlite3.Connection or connection.in_transaction:
        raise Unsavable("it is or holds a database connection with uncommitted changes")
    if not mentions.words.keys().isdisjoint(("set_authorizer", "set_progress_handler", "set_trace_callback")):
        raise Unsavable("it is or holds a database connection that may have callbacks")
    fields = {name: getattr(connection, name) for name in ("row_factory", "text_factory", "isolation_level")}
    if autocommit is True:
        fields["autocommit"] = True
    # From here on the connection is changed and queried. This process is a copy, and puts it back for later passes.
    connection.row_factory, connection.text_factory = None, str
    try:
        counts = _sqlite_counts.setdefault(id(connection), connection.execute(_SQLITE_COUNTS).fetchall()[0])
        if any(path for _, _, path in connection.execute("pragma database_list")):
            raise Unsavable("it is or holds a connection to a database file")
        if _sqlite_traits(connection) != _sqlite_traits(sqlite3.connect(":memory:")):
            raise Unsavable("it is or holds a database connection with its own functions or temporary tables")
        pragmas = {name: connection.execute(f"pragma {name}").fetchone()[0] for name in _SQLITE_PRAGMAS}
        content = connection.serialize() if connection.execute("pragma page_count").fetchone()[0] else b""
        return make_sqlite, (content, _sqlite_detection(connection), pragmas, fields, counts)
    finally:
        connection.row_factory, connection.text_factory = fields["row_factory"], fields["text_factory"]


def _sqlite_traits(connection: Any) -> list[Any]:
    return [connection.execute(query).fetchall() for query in reversed(_SQLITE_TRAITS)]


def _sqlite_detection(connection: Any) -> int:
    """`detect_types` cannot be read, so a trial query shows which converters the connection applies."""
    import sqlite3

    converters = dict(sqlite3.converters)
    sqlite3.converters.update(TEXT=lambda _: sqlite3.PARSE_DECLTYPES, PROBE=lambda _: sqlite3.PARSE_COLNAMES)
    connection.execute("attach ':memory:' as probe")
    try:
        connection.executescript("create table probe.t(a text); insert into probe.t values ('x')")
        [row] = connection.execute("select a, 'x' as 'b [probe]' from probe.t").fetchall()
        return sum(each for each in row if each != "x")
    finally:
        connection.execute("detach probe")
        sqlite3.converters.clear()
        sqlite3.converters.update(converters)


def make_sqlite(
    content: bytes,
    detect_types: int,
    pragmas: dict[str, int],
    fields: dict[str, Any],
    counts: tuple[int, int, int] = (0, 0, 0),
) -> Any:
    import sqlite3

    connection = sqlite3.connect(":memory:", detect_types=detect_types, check_same_thread=False)
    if content:
        # Copied over, because a deserialised database has a size limit and a file name that a plain one has not.
        source = sqlite3.connect(":memory:")
        source.deserialize(content)
        source.backup(connection)
        source.close()
    _count_again(connection, *counts)
    for name, value in pragmas.items():
        connection.execute(f"pragma {name} = {value}")
    for name, field in fields.items():
        setattr(connection, name, field)
    return connection


def _count_again(connection: Any, last_row: int, changes: int, total: int) -> None:
    """SQLite's counts of changes cannot be set. So as many rows are written to a database that is then dropped."""
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n limit ?"
    connection.execute("attach ':memory:' as counting")
    connection.execute("create table counting.t(a)")
    for count in (total - changes, changes):
        connection.execute(
            f"insert or replace into counting.t(rowid) select ? from ({rows})", (last_row, max(count, 0))
        )
    connection.commit()
    connection.execute("detach counting")


def _reduce_match(match: Any) -> Recipe:
    return match_again, (match.re, match.string, match.pos, match.endpos, match.regs, match.lastindex)


def match_again(pattern: Any, text: Any, start: int, end: int, spans: Any, last_index: int | None) -> Any:
    anchored = (method(text, start, end) for method in (pattern.match, pattern.fullmatch))
    for match in itertools.chain(anchored, pattern.finditer(text, start, end)):
        if match and (match.regs, match.lastindex) == (spans, last_index):
            return match
    raise Unsavable("its pattern no longer matches in the same place")


def _reduce_count(counter: Any) -> Recipe | None:
    """Python 3.14 no longer pickles it, and only its text shows where it is."""
    try:
        numbers = ast.literal_eval(repr(counter).removeprefix("count"))
    except (SyntaxError, ValueError):
        return None
    return itertools.count, numbers if type(numbers) is tuple else (numbers,)


def _reduce_logger(logger: logging.Logger) -> Recipe:
    return logging.getLogger, () if logger is logging.root else (logger.name,)


_REFUSED = {
    "a socket": ("_socket.socket",),
    "a generator or coroutine": ("builtins.generator", "builtins.coroutine", "builtins.async_generator"),
    "a thread": ("threading.Thread",),
    "a pool of workers": ("concurrent.Executor", "multiprocessing.Pool"),
    "a process": ("multiprocessing.BaseProcess", "psutil.Process"),
    "a pipe": ("multiprocessing._ConnectionBase",),
    "shared memory": ("multiprocessing.SharedMemory", "mmap.mmap"),
    "an event loop": ("asyncio.AbstractEventLoop", "selectors.BaseSelector"),
    "something temporary that is cleaned up with its process": ("weakref.finalize", "tempfile._TemporaryFileCloser"),
}
REDUCERS: dict[str, Reducer] = {
    **{name: _refuse(what) for what, names in _REFUSED.items() for name in names},
    **{f"builtins.dict_{method}": _reduce_view(method) for method in ("keys", "values", "items")},
    **dict.fromkeys(
        (f"_io.{name}" for name in ("TextIOWrapper", "BufferedReader", "BufferedWriter", "BufferedRandom", "FileIO")),
        _reduce_file,
    ),
    **{f"typing.{name}": instances.reduce_if_from_cell for name in ("NewType", "ParamSpec", "TypeVarTuple")},
    "itertools.count": _reduce_count,
    "_io.StringIO": _reduce_text_buffer,
    **dict.fromkeys(("weakref.ProxyType", "weakref.CallableProxyType"), _reduce_weak_proxy),
    "re.Match": _reduce_match,
    "_thread.lock": _reduce_lock,
    "_thread.RLock": _reduce_lock,
    "subprocess.Popen": _reduce_process,
    "logging.Logger": _reduce_logger,
    "logging.FileHandler": _reduce_file_handler,
    "builtins.mappingproxy": _reduce_proxy,
    "builtins.memoryview": _reduce_memoryview,
    "builtins.BaseException": instances.reduce_exception,
    "weakref.ReferenceType": _reduce_weak_reference,
    "weakref.WeakKeyDictionary": _reduce_weak_mapping,
    "weakref.WeakValueDictionary": _reduce_weak_mapping,
    "sqlite3.Connection": _reduce_sqlite,
}
