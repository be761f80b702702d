"""The Python API on an engine in this process."""

import atexit
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from cloche.client.backend import Handle
from cloche.client.interrupts import cancelled_by_failure, cancelled_by_signals
from cloche.core.cancellation import Cancellation
from cloche.core.containers import DEFAULT_TENANT, NAMED, Container
from cloche.core.delivery import delivering
from cloche.core.errors import InvalidInput
from cloche.core.events import fold
from cloche.core.executions import Cell, Output, Variable
from cloche.core.files import ContainerFile
from cloche.core.paging import every
from cloche.core.sizes import MIB
from cloche.engine.engine import Engine
from cloche.engine.views import Answer, Execution, answer_of, chosen_alias, execution_of


class Embedded:
    def __init__(self, engine: Engine, tenant: str = DEFAULT_TENANT) -> None:
        self._open_engine: Engine | None = engine
        self._tenant = tenant
        self._first_used_id: str | None = None
        # A script or a notebook that never closes it must not lose its variables.
        atexit.register(self.close)

    @property
    def _engine(self) -> Engine:
        if self._open_engine is None:
            raise InvalidInput("This interpreter is closed. Call cloche.open() again; its containers are kept.")
        return self._open_engine

    def container(self, name: str | None, runtime: str, memory_limit_bytes: int | None) -> Handle:
        containers = self._engine.containers
        if name is None:
            return _handle(containers.create(self._tenant, runtime=runtime, memory_limit_bytes=memory_limit_bytes))
        alias = NAMED + name
        if found := containers.find(self._tenant, alias):
            return _handle(found)
        expiry = containers.notice_of_expiry(self._tenant, alias)
        made = containers.by_alias(
            self._tenant, alias, name=name, runtime=runtime, memory_limit_bytes=memory_limit_bytes
        )
        return _handle(made)._replace(notices=(expiry,) if expiry else ())

    def find(self, container_id: str) -> Handle:
        return _handle(self._engine.containers.get(self._tenant, container_id))

    def containers(self) -> Iterator[Handle]:
        return map(_handle, every(partial(self._engine.containers.list, self._tenant)))

    def run(self, container_id: str, cell: Cell, on_output: Callable[[Output], None] | None) -> Execution:
        self._note_use(container_id)
        with _interruptible() as stop, cancelled_by_failure(on_output, stop) as guarded:
            ran = self._engine.containers.run(self._tenant, container_id, cell, on_output=guarded, cancellation=stop)
            return execution_of(ran)

    def ask(self, container_id: str, question: str, model: str | None, instructions: str | None) -> Answer:
        self._note_use(container_id)
        with _interruptible() as stop:
            events = self._engine.questions.ask(
                self._tenant,
                question,
                container_id=container_id,
                model=model,
                instructions=instructions,
                cancellation=stop,
            )
            return answer_of(fold(events))

    def _note_use(self, container_id: str) -> None:
        """A program that works in a second container is likely to want more. One that never does pays for no pool."""
        self._first_used_id = self._first_used_id or container_id
        if container_id != self._first_used_id:
            self._engine.expect_many_containers()

    def upload(self, container_id: str, name: str, content: BinaryIO) -> ContainerFile:
        return self._engine.containers.put_file(self._tenant, container_id, name, content)

    def files(self, container_id: str) -> Iterator[ContainerFile]:
        return iter(self._engine.containers.current_files(self._tenant, container_id))

    def read(self, file: ContainerFile) -> Iterator[bytes]:
        with self._engine.containers.open_file(self._tenant, file.id) as content:
            yield from iter(partial(content.read, MIB), b"")

    def executions(self, container_id: str) -> Iterator[Execution]:
        return map(execution_of, every(partial(self._engine.containers.executions, self._tenant, container_id)))

    def variables(self, container_id: str) -> tuple[Variable, ...]:
        return self._engine.containers.variables(self._tenant, container_id)

    def interrupt(self, container_id: str) -> None:
        self._engine.containers.interrupt(self._tenant, container_id)

    def hibernate(self, container_id: str) -> None:
        self._engine.containers.hibernate(self._tenant, container_id)

    def fork(self, container_id: str) -> Handle:
        return _handle(self._engine.containers.fork(self._tenant, container_id))

    def delete(self, container_id: str) -> None:
        self._engine.containers.delete(self._tenant, container_id)

    def close(self) -> None:
        atexit.unregister(self.close)
        engine, self._open_engine = self._open_engine, None
        if engine:
            engine.close()


@contextmanager
def _interruptible() -> Iterator[Cancellation]:
    with delivering():
        with cancelled_by_signals(signal.SIGINT) as cancellation:
            yield cancellation
        if cancellation.cancelled:
            raise KeyboardInterrupt


def _handle(container: Container) -> Handle:
    return Handle(container.id, chosen_alias(container), container.runtime, container.memory_limit_bytes)
