"""The history of each container."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from cloche.core.executions import Execution
from cloche.core.files import ContainerFile
from cloche.core.paging import Page, Window
from cloche.core.parts import Display, parts_of
from cloche.store import access
from cloche.store.records.usage import Usage
from cloche.store.sql import codec
from cloche.store.sql.database import Database
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import executions

_INSERT = executions.insert()


@dataclass(frozen=True)
class Trace:
    """What an execution may have done to variables: those that it made, and the identifiers in its code.

    `undone` is set when its effects on memory did not last, as after a rollback.
    """

    made: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    undone: bool = False


@dataclass(frozen=True)
class Step:
    number: int
    execution_id: str
    trace: Trace


@dataclass(frozen=True)
class _Outputs:
    """In place of `parts`, in the rows that were written at revision 0001."""

    stdout: str = ""
    stderr: str = ""
    result: str | None = None
    displays: tuple[Display, ...] = ()
    files: tuple[ContainerFile, ...] = ()


def decoded(body: bytes) -> Execution:
    execution = codec.decode(body, Execution)
    return execution if execution.parts else replace(execution, parts=parts_of(**vars(codec.decode(body, _Outputs))))


class ExecutionRecords:
    def __init__(self, database: Database, usage: Usage) -> None:
        self._database, self._usage = database, usage
        self._listing = Listing(database, executions, order=("number",))

    def add(self, connection: Connection, tenant: str, execution: Execution, body: bytes, trace: Trace) -> None:
        """`body` is the execution, encoded before the transaction began."""
        row = {"id": execution.id, "tenant": tenant, "container_id": execution.container_id, "number": execution.number}
        connection.execute(_INSERT, row | {"body": body, "trace": codec.encode(trace)})
        self._usage.grow(connection, tenant, len(body))

    def get(self, tenant: str, execution_id: str) -> Execution | None:
        query = select(executions.c.body).where(executions.c.id == execution_id, access.visible(executions, tenant))
        with self._database.read() as connection:
            body = connection.scalar(query)
        return None if body is None else decoded(body)

    def several(self, tenant: str, execution_ids: Sequence[str]) -> dict[str, Execution]:
        """Those that exist, of a few."""
        if not execution_ids:
            return {}
        c = executions.c
        query = select(c.id, c.body).where(c.id.in_(execution_ids), access.visible(executions, tenant))
        with self._database.read() as connection:
            return {row.id: decoded(row.body) for row in connection.execute(query)}

    def list(self, tenant: str, container_id: str, window: Window) -> Page[Execution]:
        within = [executions.c.container_id == container_id]
        return self._listing.page(tenant, window, lambda row: decoded(row.body), within, with_shared=True)

    def steps(self, container_id: str) -> builtins.list[Step]:
        c = executions.c
        query = select(c.number, c.id, c.trace).where(c.container_id == container_id)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(c.number)).all()
        return [Step(row.number, row.id, codec.decode(row.trace, Trace)) for row in rows]
