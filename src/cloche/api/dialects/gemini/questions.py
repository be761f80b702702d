"""Reads a request for content into a question. Each field is honoured, refused by name, or reported as a hint."""

from typing import Any, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from cloche.api.dialects.gemini.inputs import Content, Inputs, text_of
from cloche.api.dialects.gemini.schemas import json_schema
from cloche.api.dialects.gemini.wire import ClosedProto, Proto, Repeated
from cloche.api.kit.fields import Json, Label, beside_effort, param, unapplied
from cloche.core.answers import CodeTool, FunctionTool, Question, ToolChoice, effort_named
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.executions import Notice
from cloche.engine.engine import Engine

_JSON = "application/json"
_HINTS = (
    "top_k",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "media_resolution",
    "enable_enhanced_civic_answers",
)


class _Declaration(Proto):
    name: str
    description: str | None = None
    parameters: Json | None = None
    parameters_json_schema: Json | None = None


class _Tool(Proto):
    model_config = ConfigDict(extra="allow")

    code_execution: Json | None = None
    function_declarations: Repeated[_Declaration] | None = None


class _Calling(Proto):
    mode: Literal["MODE_UNSPECIFIED", "AUTO", "ANY", "NONE", "VALIDATED", "auto", "any", "none", "validated"] = "AUTO"
    allowed_function_names: Repeated[str] | None = None


class _ToolConfig(Proto):
    function_calling_config: _Calling | None = None


class _Generation(Proto):
    model_config = ConfigDict(extra="allow")

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    max_output_tokens: int | None = Field(default=None, ge=1, le=10**9)
    response_mime_type: str | None = None
    response_schema: Json | None = None
    response_json_schema: Json | None = None
    response_modalities: Repeated[str] | None = None
    candidate_count: int | None = None

    top_k: float | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    thinking_config: Json | None = None
    media_resolution: str | None = None
    enable_enhanced_civic_answers: bool | None = None

    @property
    def thinking(self) -> Json:
        return {to_camel(name): value for name, value in (self.thinking_config or {}).items()}


class NewContent(ClosedProto):
    contents: Repeated[Content] = Field(min_length=1)
    system_instruction: Content | None = None
    tools: Repeated[_Tool] | None = None
    tool_config: _ToolConfig | None = None
    generation_config: _Generation | None = None
    store: bool | None = None
    safety_settings: Repeated[Json] | None = None
    cached_content: str | None = None
    continuation_token: str | None = None

    # These change the cost of a vendor's reply, or repeat the path, and never its meaning.
    model: Label | None = None
    labels: Json | None = None
    service_tier: str | None = None
    cache_control: Any = None

    @property
    def notices(self) -> list[Notice]:
        hints = {to_camel(name): getattr(self.generation_config, name, None) is not None for name in _HINTS}
        hints |= beside_effort("thinkingConfig", (self.generation_config or _Generation()).thinking, "thinkingLevel")
        return unapplied(hints | {"safetySettings": bool(self.safety_settings)})


def read_question(engine: Engine, tenant: str, model: str, body: NewContent) -> Question:
    if body.cached_content or body.continuation_token:
        raise Unsupported("cachedContent and continuationToken are not supported. Send the history in `contents`.")
    config, tools = body.generation_config or _Generation(), body.tools or []
    _check_generation(config)
    _check_tools(tools)
    has_code = any(tool.code_execution is not None for tool in tools)
    calling = (body.tool_config and body.tool_config.function_calling_config) or _Calling()
    declared = [each for tool in tools for each in tool.function_declarations or ()]
    functions, choice = _functions(declared, calling)
    return Question(
        output_schema=_output_schema(config),
        items=Inputs(engine, tenant, {each.name for each in declared}).read(body.contents),
        model=model,
        instructions=text_of(body.system_instruction, ("systemInstruction",)) if body.system_instruction else None,
        interpreter=CodeTool() if has_code else None,
        functions=functions,
        tool_choice=choice,
        temperature=config.temperature,
        top_p=config.top_p,
        max_output_tokens=config.max_output_tokens,
        effort=effort_named(config.thinking.get("thinkingLevel")),
        store=bool(body.store),
        transient=body.store is False,
    )


def _check_generation(config: _Generation) -> None:
    lacking = [f"{name[:80]} is" for name, value in (config.model_extra or {}).items() if value]
    if (config.candidate_count or 1) != 1:
        lacking.append("A candidateCount other than 1 is")
    if any(modality.upper() != "TEXT" for modality in config.response_modalities or ()):
        lacking.append("responseModalities other than TEXT are")
    if config.response_mime_type not in (None, "", "text/plain", _JSON):
        lacking.append(f"A responseMimeType other than text/plain or {_JSON} is")
    if lacking:
        raise Unsupported(f"{lacking[0]} not supported. Remove it.", param="generationConfig")


def _check_tools(tools: list[_Tool]) -> None:
    for index, tool in enumerate(tools):
        if other := next((name for name, value in (tool.model_extra or {}).items() if value is not None), None):
            raise Unsupported(
                f"cloche has no {other[:80]!r} tool. It has codeExecution and functionDeclarations.",
                param=param("tools", index),
            )


def _functions(declared: list[_Declaration], calling: _Calling) -> tuple[tuple[FunctionTool, ...], ToolChoice]:
    """The mode is about the caller's functions, so code may run whatever it says."""
    mode, allowed = calling.mode.upper(), set(calling.allowed_function_names or ())
    if strays := allowed - {each.name for each in declared}:
        raise InvalidInput(f"allowedFunctionNames has {min(strays)[:80]!r}, which is not declared.", param="toolConfig")
    offered = [each for each in declared if mode != "NONE" and (not allowed or each.name in allowed)]
    functions = tuple(_function(each, strict=mode in ("ANY", "VALIDATED")) for each in offered)
    if mode != "ANY":
        return functions, ToolChoice()
    return functions, ToolChoice("required", function=functions[0].name if len(functions) == 1 else None)


def _function(declared: _Declaration, *, strict: bool) -> FunctionTool:
    schema = declared.parameters_json_schema or json_schema(declared.parameters or {"type": "object", "properties": {}})
    return FunctionTool(name=declared.name, description=declared.description or "", parameters=schema, strict=strict)


def _output_schema(config: _Generation) -> Json | None:
    if config.response_schema:
        return json_schema(config.response_schema)
    any_json = {"type": ["object", "array"]} if config.response_mime_type == _JSON else None
    return config.response_json_schema or any_json
