"""Reads one of the caller's functions, as OpenAI's Responses and Chat Completions both describe it."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from cloche.api.kit.fields import Closed, Json, Path, checked
from cloche.core.answers import FunctionTool


class _Function(Closed):
    type: str = "function"
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    allowed_callers: list[Literal["direct", "programmatic"]] | None = None
    output_schema: Json | None = None
    defer_loading: Literal[False] | None = None
    is_async: Literal[False] | None = Field(None, alias="async")


def read_function(described: Json, path: Path) -> FunctionTool:
    tool = checked(_Function, described, path)
    callers = tool.allowed_callers or ["direct"]
    function = FunctionTool(
        name=tool.name,
        description=tool.description or "",
        strict=bool(tool.strict),
        for_model="direct" in callers,
        for_code="programmatic" in callers,
        returns=tool.output_schema,
    )
    return replace(function, parameters=tool.parameters) if tool.parameters else function
