"""Reads a request for a chat completion into a question.

Chat programs send whatever settings their users can change, so an unknown field gets a notice and not an error.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from cloche.api.dialects.chat.inputs import Inputs
from cloche.api.dialects.chat.links import ID_PREFIX
from cloche.api.kit.fields import Json, Label, checked, param, refuse, unapplied
from cloche.api.kit.functions import read_function
from cloche.core.answers import CodeTool, FunctionTool, Question, ToolChoice, effort_named
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.executions import Notice
from cloche.engine.engine import Engine

_MAX_HINTS_NAMED = 20
_REFUSED = {
    "audio": "cloche replies in text. Remove `audio`.",
    "functions": "`functions` is OpenAI's former name. Send them in `tools`.",
    "logprobs": "Log probabilities are not available. Remove `logprobs`.",
    "web_search_options": "cloche has no web search. Remove `web_search_options`.",
}
# These change a vendor's bookkeeping, never its reply.
_WITHOUT_EFFECT = {"metadata", "prompt_cache_key", "prompt_cache_retention", "safety_identifier", "user"}


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class _Schema(BaseModel):
    definition: Json = Field({"type": "object"}, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema = _Schema.model_validate({})


class _Name(BaseModel):
    name: str


class _NamedTool(BaseModel):
    function: _Name


class _Allowed(BaseModel):
    mode: Literal["auto", "required"] = "auto"
    tools: list[_NamedTool]


class NewCompletion(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: Label | None = Field(None, description="A name from [models.NAME]. Any other gets the default model.")
    messages: list[Json] = Field(min_length=1, examples=[[{"role": "user", "content": "What is 100 factorial?"}]])
    tools: list[Json] | None = Field(None, description="Your own functions. The model can always run Python.")
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    reasoning_effort: str | None = None
    max_completion_tokens: int | None = Field(None, ge=1, le=10**9)
    max_tokens: int | None = Field(None, ge=1, le=10**9)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    store: bool | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(None, ge=1)

    audio: Json | None = None
    functions: list[Json] | None = None
    logprobs: bool | None = None
    web_search_options: Json | None = None

    @property
    def output_schema(self) -> Json | None:
        wanted = self.response_format
        return wanted.json_schema.definition if wanted and wanted.type != "text" else None


def read_question(engine: Engine, tenant: str, body: NewCompletion) -> Question:
    refuse(body, _REFUSED)
    if (body.n or 1) > 1:
        raise Unsupported("Each choice would run its own code in one container. Remove `n`.", param="n")
    choice, functions = _choice(body.tool_choice, _functions(body.tools or ()))
    if body.store is False and any(function.for_code for function in functions):
        raise Unsupported("Code can wait for a function only in a stored reply. Remove `store`.", param="store")
    inputs = Inputs(engine, tenant, body.messages)
    items = inputs.items()
    return Question(
        items=items,
        model=body.model,
        interpreter=CodeTool(container_id=inputs.container_of_unstored()),
        functions=functions,
        tool_choice=choice,
        parallel_calls=body.parallel_tool_calls is not False,
        output_schema=body.output_schema,
        temperature=body.temperature,
        top_p=body.top_p,
        max_output_tokens=body.max_completion_tokens or body.max_tokens,
        effort=effort_named(body.reasoning_effort),
        store=body.store is not False,
        transient=body.store is False,
        id_prefix=ID_PREFIX,
    )


def hints_in(body: NewCompletion) -> list[Notice]:
    others = [name for name, value in (body.model_extra or {}).items() if value and name not in _WITHOUT_EFFECT]
    effort = {"reasoning_effort": body.reasoning_effort and not effort_named(body.reasoning_effort)}
    return unapplied({name[:80]: True for name in others[:_MAX_HINTS_NAMED]} | effort)


def _functions(tools: Sequence[Json]) -> tuple[FunctionTool, ...]:
    functions = []
    for index, tool in enumerate(tools):
        if tool.get("type") == "function":
            functions.append(read_function(tool.get("function", {}), ("tools", index, "function")))
        elif tool.get("type") != "code_interpreter":
            raise Unsupported("Only functions can be offered here.", param=param("tools", index, "type"))
    return tuple(functions)


def _choice(
    choice: str | Json | None, functions: tuple[FunctionTool, ...]
) -> tuple[ToolChoice, tuple[FunctionTool, ...]]:
    """Running code is part of this model, so `none` takes away only the caller's functions."""
    match choice:
        case None | "auto":
            return ToolChoice(), functions
        case "none":
            return ToolChoice(), ()
        case "required":
            return ToolChoice("required"), functions
        case {"type": "function"}:
            name = checked(_NamedTool, choice, ("tool_choice",)).function.name
            return ToolChoice("required", function=name), functions
        case {"type": "allowed_tools", "allowed_tools": given}:
            allowed = checked(_Allowed, given, ("tool_choice", "allowed_tools"))
            return ToolChoice(allowed.mode), _only(functions, {tool.function.name for tool in allowed.tools})
    raise InvalidInput("tool_choice must be auto, none, required, or one of the request's tools.", param="tool_choice")


def _only(functions: tuple[FunctionTool, ...], names: set[str]) -> tuple[FunctionTool, ...]:
    if not names <= {function.name for function in functions}:
        raise InvalidInput("tool_choice names a function that is not among the tools.", param="tool_choice")
    return tuple(function for function in functions if function.name in names)
