"""What one node asks of another, and what comes back. Unknown fields are ignored, so versions can run side by side."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from cloche.core.errors import ClocheError, Unavailable, rebuilt
from cloche.core.executions import Cell, Execution, Output, Variable
from cloche.core.files import ContainerFile
from cloche.core.references import Evaluation, Reference
from cloche.store.blobs.blobs import Blob


class NotHere(Unavailable):
    """Nothing was done, so the call may be made again, wherever the container is by then."""

    def __init__(self) -> None:
        super().__init__("The container is between nodes. Nothing ran. Try again shortly.")


class Verb(StrEnum):
    RUN = "run"
    EVALUATE = "evaluate"
    CANCEL = "cancel"
    INTERRUPT = "interrupt"
    VARIABLES = "variables"
    HIBERNATE = "hibernate"
    MOVE = "move"
    FORK = "fork"
    DELETE = "delete"
    ADD_FILE = "add_file"
    ATTACH = "attach"
    DELETE_FILE = "delete_file"


@dataclass(frozen=True)
class Call:
    """`subject` is the execution, runtime, path, upload or file that the verb is about.

    `node` is the owner id that it is meant for. A node that has since lost its lease has another, and refuses it.
    """

    verb: Verb
    tenant: str
    container_id: str
    subject: str = ""
    cell: Cell | None = None
    streamed: bool = False
    blob: Blob | None = None
    media_type: str = ""
    prefixed: bool = True
    node: str = ""
    references: tuple[Reference, ...] = ()


@dataclass(frozen=True)
class Fault:
    status: int
    code: str
    message: str
    param: str | None = None
    not_here: bool = False

    @classmethod
    def of(cls, error: ClocheError) -> Self:
        return cls(error.status, error.code, error.message, error.param, isinstance(error, NotHere))

    def error(self) -> ClocheError:
        return NotHere() if self.not_here else rebuilt(self.status, self.code, self.message, self.param)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """Any number that hold only `output`, then one with what the verb gives."""

    output: Output | None = None
    fault: Fault | None = None
    execution: Execution | None = None
    evaluation: Evaluation | None = None
    variables: tuple[Variable, ...] = ()
    file: ContainerFile | None = None
    container_id: str = ""
