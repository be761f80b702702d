"""Reads `tools` and `tool_choice`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from cloche.api.dialects.openai.containers import MAX_FILE_IDS, memory_limit_bytes
from cloche.api.dialects.openai.skills import read_skills
from cloche.api.kit.fields import Closed, Json, Label, Path, checked, param
from cloche.api.kit.functions import read_function
from cloche.api.kit.network import read_policy
from cloche.core.answers import CodeTool, FunctionTool, ToolChoice
from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.executions import Language

_PROGRAMS = "programmatic_tool_calling"
_LANGUAGES: dict[str, Language] = {"code_interpreter": "python", _PROGRAMS: "python", "shell": "shell"}


class _Tool(Closed):
    type: str
    name: str | None = None
    description: str | None = None
    allowed_callers: list[Literal["direct", "programmatic"]] | None = None


class _CodeInterpreter(_Tool):
    container: Any = None


class _Shell(_Tool):
    environment: Json | None = None


class _Auto(Closed):
    type: Literal["auto", "container_auto"] = "auto"
    file_ids: list[Label] | None = Field(None, max_length=MAX_FILE_IDS)
    memory_limit: Label | None = None
    network_policy: Json | None = None
    skills: list[Json] | None = None
    runtime: Label = STANDARD_RUNTIME


class _Reference(Closed):
    type: Literal["container_reference"]
    container_id: Label


class _Named(BaseModel):
    type: str
    name: str | None = None


class _Allowed(Closed):
    type: str
    mode: Literal["auto", "required"] = "auto"
    tools: list[_Named]


@dataclass(frozen=True)
class Offer:
    """`shown` is `tools` as the reply repeats it, with the fields that the SDK's models require."""

    interpreter: CodeTool | None = None
    functions: tuple[FunctionTool, ...] = ()
    shown: tuple[Json, ...] = ()


def read_tools(tools: Sequence[Json], path: Path = ("tools",)) -> Offer:
    interpreter, functions, shown = None, [], []
    for index, tool in enumerate(tools):
        here = (*path, index)
        kind = checked(_Named, tool, here).type
        if kind == "function":
            functions.append(read_function(tool, here))
        elif kind == "code_interpreter":
            interpreter = _joined(interpreter, read_container_tool(tool, here), here)
            if not isinstance(tool.get("container"), str):
                tool = tool | {"container": (tool.get("container") or {}) | {"type": "auto"}}
        elif kind == "shell":
            environment = checked(_Shell, tool, here).environment
            interpreter = _joined(interpreter, _environment(environment, (*here, "environment")), here)
        elif kind == _PROGRAMS:
            checked(_Tool, tool, here)
        else:
            raise Unsupported(
                f"cloche has no {kind[:80]!r} tool. It has code_interpreter, shell, function and {_PROGRAMS}.",
                param=param(*here, "type"),
            )
        shown.append(_as_shown(tool))
    if any(tool["type"] == _PROGRAMS for tool in tools) and not (interpreter and "python" in interpreter.languages):
        interpreter = _joined(interpreter, CodeTool(), path)  # programs are Python cells here
    return Offer(interpreter, tuple(functions), tuple(shown))


def read_choice(choice: str | Json | None, offer: Offer) -> tuple[ToolChoice, Offer]:
    """`allowed_tools` narrows the offer."""
    match choice:
        case None | "auto":
            return ToolChoice(), offer
        case "none":
            return ToolChoice("none"), offer
        case "required":
            return ToolChoice("required"), offer
        case {"type": "allowed_tools"}:
            allowed = checked(_Allowed, choice, ("tool_choice",))
            return ToolChoice(allowed.mode), _narrowed(offer, allowed.tools)
        case {"type": "function", "name": str(name)} if any(function.name == name for function in offer.functions):
            return ToolChoice("required", function=name), offer
        case {"type": str(kind)} if kind in _LANGUAGES:
            return ToolChoice("required", language=_LANGUAGES[kind]), offer
    raise InvalidInput("tool_choice must be auto, none, required, or one of the request's tools.", param="tool_choice")


def read_container_tool(tool: Json, path: Path) -> CodeTool:
    """A `code_interpreter` tool."""
    return _container(checked(_CodeInterpreter, tool, path).container, (*path, "container"))


def _container(container: object, path: Path) -> CodeTool:
    if isinstance(container, str):
        return CodeTool(container_id=container)
    auto = checked(_Auto, {} if container is None else container, path)
    return CodeTool(
        file_ids=tuple(auto.file_ids or ()),
        runtime=auto.runtime,
        memory_limit_bytes=memory_limit_bytes(auto.memory_limit, param(*path, "memory_limit")),
        network=read_policy(auto.network_policy, (*path, "network_policy")),
        skills=read_skills(auto.skills, (*path, "skills")),
    )


def refuse_secrets(interpreter: CodeTool | None, path: Path) -> None:
    """For tools that are stored, as an agent's are."""
    if interpreter and interpreter.network and interpreter.network.secrets:
        raise Unsupported(
            "These tools are stored, and a secret never is. Make a container with the secrets, and name it here.",
            param=param(*path),
        )


def _as_shown(tool: Json) -> Json:
    """A response is stored, so it repeats neither a secret nor a skill's files."""
    for key in tool.keys() & {"container", "environment"}:
        if isinstance(place := tool[key], dict) and (policy := place.get("network_policy")):
            place = place | {
                "network_policy": {name: each for name, each in policy.items() if name != "domain_secrets"}
            }
        if isinstance(place, dict) and (skills := place.get("skills")):
            bare = [each | {"source": each["source"] | {"data": ""}} if "source" in each else each for each in skills]
            place = place | {"skills": bare}
        tool = tool | {key: place}
    return tool


def _environment(environment: Json | None, path: Path) -> CodeTool:
    if not environment or environment.get("type") == "local":
        raise Unsupported(
            "A local shell is not supported. Use the environment container_auto or container_reference.",
            param=param(*path),
        )
    is_reference = environment.get("type") == "container_reference"
    container = checked(_Reference, environment, path).container_id if is_reference else environment
    return replace(_container(container, path), languages=("shell",))


def _joined(first: CodeTool | None, second: CodeTool, path: Path) -> CodeTool:
    """Python and the shell work in one container."""
    if first is None:
        return second
    if second.languages[0] in first.languages:
        raise InvalidInput("This tool is offered twice. Remove one.", param=param(*path))
    if first.container_id and second.container_id and first.container_id != second.container_id:
        raise Unsupported("code_interpreter and shell share one container. Give both the same id.", param=param(*path))
    if first.network and second.network and first.network != second.network:
        raise Unsupported("code_interpreter and shell share one container. Give both one network.", param=param(*path))
    both_skills = (*(first.skills or ()), *(second.skills or ()))
    return CodeTool(
        network=first.network or second.network,
        skills=None if first.skills is None and second.skills is None else both_skills,
        languages=first.languages + second.languages,
        container_id=first.container_id or second.container_id,
        file_ids=first.file_ids + second.file_ids,
        runtime=second.runtime if first.runtime == STANDARD_RUNTIME else first.runtime,
        memory_limit_bytes=max(first.memory_limit_bytes or 0, second.memory_limit_bytes or 0) or None,
    )


def _narrowed(offer: Offer, allowed: Sequence[_Named]) -> Offer:
    offered = offer.interpreter.languages if offer.interpreter else ()
    names = {function.name for function in offer.functions}
    for tool in allowed:
        if not (tool.name in names if tool.type == "function" else _LANGUAGES.get(tool.type) in offered):
            raise InvalidInput("tool_choice allows a tool that is not among the tools.", param="tool_choice.tools")
    languages = tuple(language for language in offered if any(_LANGUAGES.get(t.type) == language for t in allowed))
    return replace(
        offer,
        interpreter=replace(offer.interpreter, languages=languages) if offer.interpreter and languages else None,
        functions=tuple(f for f in offer.functions if any(t.type == "function" and t.name == f.name for t in allowed)),
    )
