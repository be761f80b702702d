"""Closes SQLite connections whose files have moved on, without letting them touch those files."""

import contextlib
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

SIDE_FILES = ("-journal", "-wal", "-shm")


def connections(objects: list[Any]) -> dict[str, list[Any]]:
    """By the path of each database that they have open."""
    found = defaultdict(list)
    if sqlite3 := sys.modules.get("sqlite3"):
        for each in objects:
            if issubclass(type(each), sqlite3.Connection):
                with contextlib.suppress(sqlite3.Error):  # it is closed, or another thread's
                    for _, _, path in sqlite3.Cursor(each).execute("pragma database_list").fetchall():
                        found[os.fsdecode(path)].append(each)
    return found


def close(stale: list[Any], paths: Collection[str], objects: list[Any]) -> None:
    """After their descriptors were cut off. Left open, they would keep this process's new connections locked out."""
    sqlite3 = sys.modules["sqlite3"]
    with _out_of_reach([path + ending for path in paths for ending in SIDE_FILES]):
        # A cursor's statement would put off the real closing until the cursor is collected.
        for each in objects:
            if issubclass(type(each), sqlite3.Cursor) and any(each.connection is other for other in stale):
                sqlite3.Cursor.close(each)
        for connection in stale:
            sqlite3.Connection.close(connection)


@contextlib.contextmanager
def _out_of_reach(paths: list[str]) -> Iterator[None]:
    """Closing removes the journal and the log by name. They are now the failed cell's, and recovery needs them."""
    with contextlib.ExitStack() as stack:
        for path in filter(os.path.exists, paths):
            os.rename(path, aside := f"{path}.{os.urandom(4).hex()}")
            stack.callback(os.rename, aside, path)
        yield
