"""What the loop asks of a model, in no vendor's words."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from cloche.core.answers import Effort
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ModelError
from cloche.core.executions import Execution, Notice
from cloche.guard.outputs.quarantine import present

PICTURE_CHARS = 4_500
"""The room that a picture is taken to need. Models count up to about 1,500 tokens for one of a million pixels."""


@dataclass(frozen=True)
class Picture:
    """A PNG or JPEG that a sandbox has already scaled. The host passes its bytes on, and never decodes them."""

    data: bytes = field(repr=False)
    media_type: str


@dataclass(frozen=True)
class Said:
    """Only the user's words may come with pictures."""

    role: Literal["system", "user", "assistant"]
    text: str
    pictures: tuple[Picture, ...] = ()

    @property
    def parts(self) -> tuple[str | Picture, ...]:
        return (self.text, *self.pictures)


@dataclass(frozen=True)
class Called:
    """The model's call of a function. `arguments` is as the model wrote it: meant to be JSON, and not checked."""

    call_id: str
    name: str
    arguments: str


@dataclass(frozen=True, kw_only=True)
class Briefed(Said):
    """What the container holds, as words and as facts. `short_text` leaves out what a slow model can do without.

    `table_calls` has the line of code that loads each table. `profiles` count as evidence. `text` leaves out the
    files that are `described`.
    """

    short_text: str = ""
    table_calls: tuple[str, ...] = ()
    profiles: tuple[Mapping[str, Any], ...] = ()
    variables: frozenset[str] = frozenset()
    described: tuple["Described", ...] = ()


@dataclass(frozen=True, kw_only=True)
class Described(Briefed):
    """One file's profile, which a conversation holds once. The file has been there `since` that time."""

    since: float


@dataclass(frozen=True)
class Returned:
    """What came of a call: `words`, after the execution if code ran. Its output is cut to `max_chars`."""

    call_id: str
    words: str = ""
    execution: Execution | None = None
    max_chars: int = 0
    pictures: tuple[Picture, ...] = ()

    @property
    def parts(self) -> tuple[str | Picture, ...]:
        return (self.text, *self.pictures)

    @cached_property
    def text(self) -> str:
        """The model's edge: here a cell's parts become text."""
        shown = present(self.execution, max_chars=self.max_chars).text if self.execution else ""
        return "\n".join(filter(None, [shown, self.words]))


Entry = Said | Called | Returned


def chars_of(entry: Entry) -> int:
    if isinstance(entry, Called):
        return len(entry.arguments)
    return sum(len(part) if isinstance(part, str) else PICTURE_CHARS for part in entry.parts)


@dataclass(frozen=True)
class Function:
    """`parameters` is a JSON schema."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


PYTHON = Function(
    "run_python",  # OpenAI's models reserve the name `python` for a tool of their own
    "Run Python in a notebook that keeps its variables and files. Returns what was printed, and any error.",
    {
        "type": "object",
        "properties": {"code": {"type": "string", "description": "The Python source of one cell."}},
        "required": ["code"],
    },
)


def python_call(call_id: str, code: str) -> Called:
    return Called(call_id, PYTHON.name, json.dumps({"code": code}))


def code_of(call: Called, key: str = "code") -> str | None:
    """The code in a call of `run_python`, or None when its arguments are malformed."""
    code = (object_in(call.arguments) or {}).get(key)
    return code if isinstance(code, str) else None


def object_in(text: str, *, strict: bool = False) -> Mapping[str, Any] | None:
    """The JSON object that the text is. Unless `strict`, its strings may hold raw line ends, as models leave them."""
    try:
        found = json.loads(text, strict=strict)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


@dataclass(frozen=True)
class ModelRequest:
    """`tool_choice` is `auto`, `none`, `required`, or the name of the one function that must be called."""

    instructions: str
    entries: Sequence[Entry]
    functions: Sequence[Function] = ()
    tool_choice: str = "auto"
    output_schema: Mapping[str, Any] | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: int | None = None
    effort: Effort | None = None

    @property
    def callable_names(self) -> Sequence[str]:
        return [] if self.tool_choice == "none" else [function.name for function in self.functions]

    @property
    def demands_a_call(self) -> bool:
        return self.tool_choice not in ("auto", "none")


def schema_in_words(schema: Mapping[str, Any]) -> str:
    """For a model that must be free to call a function, and so cannot be held to the schema by its server."""
    return f"Your final answer is JSON alone, in this schema: {json.dumps(dict(schema))}"


@dataclass(frozen=True)
class ModelReply:
    """`cut_short` says that the model reached its limit of output tokens. `doubt` says why not to rely on `text`."""

    text: str
    calls: tuple[Called, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    cut_short: bool = False
    doubt: str = ""
    cached_tokens: int = 0
    """Of the input, those that the server read from its cache."""
    cache_write_tokens: int = 0
    notices: tuple[Notice, ...] = ()
    """What the model could not do of what was asked."""


class ModelTimeout(ModelError):
    status = 504
    code = "model_timeout"


class ModelCancelled(ModelError):
    code = "cancelled"


class ContextTooLong(ModelError):
    status = 400
    code = "context_length_exceeded"


class Model(Protocol):
    @property
    def name(self) -> str:
        """The model that really runs."""

    @property
    def context_chars(self) -> int:
        """About how much text a request may hold."""

    @property
    def vision(self) -> bool:
        """Whether it is sent pictures. It turns false when its server refuses them, so read it for each cell."""

    def read_chars(self, entry: Entry) -> int:
        """How much of that an entry takes: `chars_of`, unless the model is shown less than all of it."""

    def reply(self, request: ModelRequest, *, timeout_s: float, cancellation: Cancellation | None = None) -> ModelReply:
        """Raises ModelError. `timeout_s` covers every retry."""


class Wrapping:
    """A base for a model that passes its requests on to another, and is otherwise the same."""

    def __init__(self, model: Model) -> None:
        self._model, self.name, self.read_chars = model, model.name, model.read_chars

    @property
    def context_chars(self) -> int:
        return self._model.context_chars

    @property
    def vision(self) -> bool:
        return self._model.vision
