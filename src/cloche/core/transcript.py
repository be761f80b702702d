"""The neutral transcript. Every dialect translates to and from it; the model loop and the guard read nothing else."""

from dataclasses import dataclass, field
from typing import Literal

from cloche.core.executions import Execution, Language
from cloche.core.files import ContainerFile
from cloche.core.verdicts import ArtifactVerdict

CODE_CALL_PREFIX = "call_code_"
"""Starts the id of a call that code made. Frameworks replay that id, whatever other fields they drop."""


@dataclass(frozen=True)
class Citation:
    """A file that an answer made or mentions. `start` and `end` index the text; both are 0 when it is not mentioned."""

    file: ContainerFile
    start: int = 0
    end: int = 0


@dataclass(frozen=True, kw_only=True)
class Message:
    """`file_ids` are uploads attached to the message. `answer_id` names the answer whose text it is.

    `withheld` says that the text is the guard's explanation, in place of the model's words.
    """

    id: str
    role: Literal["system", "user", "assistant"]
    text: str
    file_ids: tuple[str, ...] = ()
    citations: tuple[Citation, ...] = ()
    answer_id: str | None = None
    withheld: bool = False


@dataclass(frozen=True, kw_only=True)
class CodeRun:
    """Code that the model asked for. `id` is its execution's id, so a replayed item can be looked up in the store.

    `execution` is None until it has run, and for a replayed item that the store does not know. `charts` are
    the pictures that it only showed, kept as files.

    A run that waits for the caller's functions has its `start` in one answer, and its `end` in a later one.
    """

    id: str
    code: str
    language: Language = "python"
    container_id: str | None = None
    execution: Execution | None = None
    charts: tuple[ContainerFile, ...] = ()
    span: Literal["whole", "start", "end"] = "whole"

    @classmethod
    def of(cls, execution: Execution) -> "CodeRun":
        return cls(
            id=execution.id,
            code=execution.code,
            language=execution.language,
            container_id=execution.container_id,
            execution=execution,
        )

    @property
    def files(self) -> tuple[ContainerFile, ...]:
        """What it made that may be downloaded."""
        saved = self.execution.files if self.execution else ()
        return (*(file for file in saved if file.verdict is ArtifactVerdict.ACCEPTED), *self.charts)


@dataclass(frozen=True, kw_only=True)
class FunctionCall:
    """A call of one of the caller's own functions. `arguments` is JSON text. `run` names the code that made it."""

    id: str
    call_id: str
    name: str
    arguments: str
    run: CodeRun | None = None


@dataclass(frozen=True, kw_only=True)
class FunctionResult:
    """`file_ids` are uploads that hold the pictures and files which the function returned."""

    id: str
    call_id: str
    output: str
    file_ids: tuple[str, ...] = ()
    failed: bool = False


Item = Message | CodeRun | FunctionCall | FunctionResult


@dataclass(frozen=True, kw_only=True)
class Bookmark:
    """Where the next turn begins to read a history that has outgrown a context of `context_chars`.

    That is at the item `first` of `holder`, which is a conversation or an answer. It quotes nothing, and without it the
    history is read from its start.
    """

    holder: str
    first: str
    context_chars: int = 0
    carried: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of earlier items that are read too, by their holders."""
    unread_runs: int = 0
    digest: str = ""
    """Of all the earlier items."""
    described_until: float = 0
    """The files that were there by this time were described in the turns that are left out."""


def is_for_code(item: Item) -> bool:
    """A call that code made, or its result. The model reads neither."""
    return isinstance(item, FunctionCall | FunctionResult) and item.call_id.startswith(CODE_CALL_PREFIX)
