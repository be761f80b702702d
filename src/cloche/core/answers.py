"""A question for the model loop, and the answer that it gets. Every way in speaks in these."""

from dataclasses import astuple, dataclass, field
from enum import StrEnum
from typing import Any, Literal, get_args

from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.executions import Execution, Language, Notice
from cloche.core.files import ContainerFile
from cloche.core.ids import new_id
from cloche.core.network import NetworkPolicy
from cloche.core.skills import SkillChoice
from cloche.core.transcript import Bookmark, Citation, CodeRun, FunctionCall, Item, Message
from cloche.core.verdicts import Grounding

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
"""How much a model is to reason before it replies."""


def effort_named(name: object) -> Effort | None:
    return next((effort for effort in get_args(Effort) if effort == str(name).lower() and name), None)


@dataclass(frozen=True, kw_only=True)
class CodeTool:
    """The code tool on offer.

    Without `container_id` the container is the one that the history used; failing that, the first code makes one,
    with `runtime` and `memory_limit_bytes`. `file_ids` are uploads to put in it. `network` and `skills`, unless None,
    replace those of a container that exists.
    """

    languages: tuple[Language, ...] = ("python",)
    container_id: str | None = None
    file_ids: tuple[str, ...] = ()
    runtime: str = STANDARD_RUNTIME
    memory_limit_bytes: int | None = None
    network: NetworkPolicy | None = None
    skills: tuple[SkillChoice, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class FunctionTool:
    """One of the caller's own functions. `parameters` is a JSON schema, to which `strict` holds every call.

    `for_model` and `for_code` say who may call it. `returns` is the schema of the JSON in its result, if it has one.
    """

    name: str
    description: str = ""
    strict: bool = False
    for_model: bool = True
    for_code: bool = False
    returns: dict[str, Any] | None = None
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True)
class ToolChoice:
    """`required` holds for the model's first reply. It may name one of the caller's functions, or a language."""

    mode: Literal["auto", "none", "required"] = "auto"
    function: str | None = None
    language: Language | None = None


@dataclass(frozen=True, kw_only=True)
class Question:
    """`items` are this turn's input, after whatever history the caller replays.

    More history comes from `conversation_id` or from `previous_id`, an earlier answer. Without `store`, only the
    grounding and the receipt are kept. `echo` is kept with the answer and never read: a dialect puts in it what it
    needs to show the answer again. With `may_pause`, an answer that has used its rounds of code stops without text,
    and the caller replays it to go on. `transient` says that the caller asked for nothing to be kept, so a container
    that is made for it lasts only for a session. A protocol that merely has no stored answers does not set it.
    """

    items: tuple[Item, ...]
    model: str | None = None
    instructions: str | None = None
    interpreter: CodeTool | None = field(default_factory=CodeTool)
    functions: tuple[FunctionTool, ...] = ()
    tool_choice: ToolChoice = field(default_factory=ToolChoice)
    parallel_calls: bool = True
    max_tool_calls: int | None = None
    may_pause: bool = False
    output_schema: dict[str, Any] | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: int | None = None
    effort: Effort | None = None
    conversation_id: str | None = None
    previous_id: str | None = None
    aside_from: str | None = None
    """A conversation whose items come first, but which does not get this turn."""
    store: bool = True
    transient: bool = False
    background: bool = False
    id_prefix: str = "resp_"
    answer_id: str | None = None
    """The id to give the answer, in place of a random one."""
    echo: dict[str, Any] = field(default_factory=dict)


def user_message(text: str, file_ids: tuple[str, ...] = ()) -> Message:
    return Message(id=new_id("msg_"), role="user", text=text, file_ids=file_ids)


class AnswerStatus(StrEnum):
    """A refusal is `completed`: its grounding says so. `incomplete` means that the model ran out of tokens."""

    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"
    INCOMPLETE = "incomplete"
    PAUSED = "paused"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Tokens:
    """`cached` and `cache_write` are parts of `input`: what the model's server read from its cache, and put there."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Failure:
    """Why an answer failed: the code, message and HTTP class of the error."""

    code: str
    message: str
    status: int = 500


@dataclass(frozen=True, kw_only=True)
class Answer:
    """`items` are what this turn added, in order. `grounding` is None only while it is in progress."""

    id: str
    status: AnswerStatus = AnswerStatus.IN_PROGRESS
    created_at: float
    finished_at: float | None = None
    model: str
    items: tuple[Item, ...] = ()
    grounding: Grounding | None = None
    notices: tuple[Notice, ...] = ()
    error: Failure | None = None
    usage: Tokens = field(default_factory=Tokens)
    container_id: str | None = None
    file_ids: tuple[str, ...] = ()
    """Every upload attached so far, so that a container made in a later turn gets them."""
    conversation_id: str | None = None
    previous_id: str | None = None
    background: bool = False
    echo: dict[str, Any] = field(default_factory=dict)
    user: str | None = None
    bookmark: Bookmark | None = None

    @property
    def is_cell(self) -> bool:
        """It stands for a person's own cell, which is running or could not be run."""
        return not self.model

    @property
    def text(self) -> str:
        return "".join(item.text for item in self.items if isinstance(item, Message))

    @property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(citation for item in self.items if isinstance(item, Message) for citation in item.citations)

    @property
    def files(self) -> tuple[ContainerFile, ...]:
        """The cited files, each once. Charts that were only shown are among them."""
        return tuple({citation.file.id: citation.file for citation in self.citations}.values())

    @property
    def executions(self) -> tuple[Execution, ...]:
        return tuple(item.execution for item in self.items if isinstance(item, CodeRun) and item.execution)

    @property
    def all_notices(self) -> tuple[Notice, ...]:
        """Its own, and those of its executions."""
        theirs = (notice for execution in self.executions for notice in execution.notices)
        return (*self.notices, *(notice for notice in theirs if notice not in self.notices))

    @property
    def calls(self) -> tuple[FunctionCall, ...]:
        """Calls that the caller must answer for the work to go on."""
        return tuple(item for item in self.items if isinstance(item, FunctionCall))


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """Turns with a model. `container_id` is None until code first runs.

    `title` is the start of the first question, unless it was `renamed`. Everyone in the tenant may read a `shared` one.
    """

    id: str
    created_at: float
    updated_at: float
    title: str = ""
    renamed: bool = False
    user: str | None = None
    shared: bool = False
    container_id: str | None = None
    file_ids: tuple[str, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    echo: dict[str, Any] = field(default_factory=dict)
    bookmark: Bookmark | None = None


@dataclass(frozen=True, kw_only=True)
class ConversationSearch:
    """Each word of `text` begins a word of the title or of a question. The empty `user` is the tenant itself.

    With `shared`, it finds those that anyone has shared.
    """

    text: str = ""
    user: str | None = None
    shared: bool = False
    sort: Literal["created", "last_used"] = "created"
