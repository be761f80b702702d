"""The Python API. The same classes serve an embedded engine and a server, so their methods cannot differ."""

import io
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from cloche.client.backend import Backend, Handle
from cloche.client.documents import Answer
from cloche.client.folders import Folder, write_whole
from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.errors import Conflict, InvalidInput, NotFound
from cloche.core.executions import Cell, Execution, Output, Variable
from cloche.core.files import WORKSPACE, ContainerFile
from cloche.core.sizes import format_size, parse_size

CONTAINER_ID = re.compile(r"cntr_[0-9a-f]{32}")
_MAX_NAME_CHARS = 200


class Container:
    """Files, variables and a conversation that last. Get one from `Interpreter.container`."""

    def __init__(self, backend: Backend, handle: Handle) -> None:
        self._backend = backend
        self.id, self.name, self.runtime = handle.id, handle.name, handle.runtime

    def __repr__(self) -> str:
        return f"Container(id={self.id!r}, name={self.name!r})"

    def run(
        self, code: str, *, timeout_s: float | None = None, on_output: Callable[[Output], None] | None = None
    ) -> Execution:
        """Run a cell. Code that fails raises nothing here: see the execution's `status` and `error`."""
        if timeout_s is not None and not 0 < timeout_s < float("inf"):
            raise InvalidInput("timeout_s must be a number above zero.", param="timeout_s")
        return self._backend.run(self.id, Cell(_text(code, "code"), timeout_s=timeout_s), on_output)

    def ask(self, question: str, *, model: str | None = None, instructions: str | None = None) -> Answer:
        """Ask the model, which remembers this container's earlier questions. Check `grounding.mode`."""
        if not _text(question, "question").strip():
            raise InvalidInput("The question is empty.", param="question")
        return self._backend.ask(self.id, question, model, instructions and _text(instructions, "instructions"))

    def upload(self, source: str | os.PathLike[str] | bytes, name: str | None = None) -> ContainerFile:
        """Put a file at /mnt/data/NAME. `source` is a path, or the bytes themselves, which need a `name`."""
        if isinstance(source, bytes):
            if name is None:
                raise InvalidInput("Give these bytes a name: upload(data, 'sales.csv').", param="name")
            return self._backend.upload(self.id, _text(name, "name"), io.BytesIO(source))
        path = Path(source)
        name = _text(path.name if name is None else name, "name")
        try:
            content = path.open("rb")
        except OSError as error:
            raise InvalidInput(f"Cannot read {path}: {error.strerror}.", param="source") from None
        with content:
            return self._backend.upload(self.id, name, content)

    def files(self) -> list[ContainerFile]:
        """The current version of each file, by path."""
        return sorted(self._backend.files(self.id), key=lambda file: file.path)

    def stream(self, file: ContainerFile | str) -> Iterator[bytes]:
        """A file's bytes, in chunks. A string is a path in /mnt/data."""
        return self._backend.read(self._find(file))

    def read(self, file: ContainerFile | str) -> bytes:
        return b"".join(self.stream(file))

    def download(self, file: ContainerFile | str, to: str | os.PathLike[str] = ".") -> Path:
        """Save a file at the path `to`, or in it if it is a folder or ends with a slash. Returns where it went."""
        found, target = self._find(file), Path(to)
        if target.is_dir() or os.fspath(to).endswith(("/", os.sep)):
            return Folder(target).save(found.name, self.stream(found))
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, self.stream(found))
        return target

    def executions(self) -> list[Execution]:
        """Every cell so far, oldest first."""
        return list(self._backend.executions(self.id))

    def variables(self) -> list[Variable]:
        return list(self._backend.variables(self.id))

    def interrupt(self) -> None:
        """From another thread: end the running cell as `cancelled`."""
        self._backend.interrupt(self.id)

    def hibernate(self) -> None:
        """Store the variables and free the sandbox. The next cell wakes it."""
        self._backend.hibernate(self.id)

    def fork(self) -> "Container":
        """A new container with the same files and variables. Find it again by its `id`."""
        return Container(self._backend, self._backend.fork(self.id))

    def delete(self) -> None:
        self._backend.delete(self.id)

    def _find(self, file: ContainerFile | str) -> ContainerFile:
        if isinstance(file, ContainerFile):
            return file
        name = file.removeprefix(f"{WORKSPACE}/")
        found = next((each for each in self._backend.files(self.id) if file == each.id or name == each.name), None)
        if found is None:
            raise NotFound(f"This container has no file {file!r}. `files()` lists them.", param="file")
        return found


class Interpreter:
    """Get one from `cloche.open` or `cloche.connect`. It may be shared between threads."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def container(
        self, name: str | None = None, *, runtime: str | None = None, memory_limit: str | int | None = None
    ) -> Container:
        """The container with this name or id. A new name, or none, makes one, which starts nothing yet."""
        try:
            limit = None if memory_limit is None else parse_size(str(memory_limit))
        except ValueError as error:
            raise InvalidInput(f"memory_limit is {memory_limit!r}: {error}.", param="memory_limit") from None
        if name is not None and not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
            raise InvalidInput(f"A container's name must be 1 to {_MAX_NAME_CHARS} printable characters.", param="name")
        if name and CONTAINER_ID.fullmatch(name):
            handle = self._backend.find(name)
        else:
            handle = self._backend.container(name, runtime or STANDARD_RUNTIME, limit)
        if runtime not in (None, handle.runtime) or limit not in (None, handle.memory_limit_bytes):
            raise Conflict(
                f"The container {name} exists, with the runtime {handle.runtime} and "
                f"{format_size(handle.memory_limit_bytes)} of memory. Ask for neither, or use another name."
            )
        return Container(self._backend, handle)

    def containers(self) -> list[Container]:
        """All of them, oldest first."""
        return [Container(self._backend, handle) for handle in self._backend.containers()]

    def close(self) -> None:
        """Containers are kept. Safe to call twice."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _text(value: object, param: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{param} must be a string, not {type(value).__name__}.", param=param)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"The {param} {value[:60]!a} is not valid Unicode. Correct it.", param=param) from None
    return value
