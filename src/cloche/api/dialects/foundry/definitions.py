"""A prompt agent's definition, and the request for a response that results from using it."""

import re
from typing import Any, Literal

from pydantic import Field

from cloche.api.dialects.openai.questions import NewResponse, TextOptions, output_schema
from cloche.api.dialects.openai.tools import read_choice, read_tools, refuse_secrets
from cloche.api.kit.fields import Closed, Json, Label, checked
from cloche.api.kit.replies import encode
from cloche.core.errors import InvalidInput, TooLarge, Unsupported
from cloche.core.sizes import MIB, format_size
from cloche.guard import structured

MAX_FILLED_CHARS = 4 * MIB
_PLACEHOLDER = re.compile(r"\{\{ ?([\w.-]{1,128}) ?\}\}")
_FROM_THE_AGENT = ("tool_choice", "temperature", "top_p", "text", "reasoning")


class StructuredInput(Closed):
    description: str | None = None
    default_value: Any = None
    required: bool | None = None
    definition: Json | None = Field(None, alias="schema")


class Definition(Closed):
    kind: Literal["prompt"]
    model: Label
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    text: TextOptions | None = None
    reasoning: Json | None = None
    structured_inputs: dict[str, StructuredInput] | None = None


def check_definition(written: Json) -> None:
    """Refuse now what would otherwise fail in every response."""
    if written.get("kind") != "prompt":
        raise Unsupported("cloche runs agents of the kind `prompt` only.", param="definition.kind")
    for name in ("rai_config", "harness", "skills"):
        if name in written:
            raise Unsupported(f"cloche cannot honour an agent's {name}. Remove it.", param=f"definition.{name}")
    definition = checked(Definition, written, ("definition",))
    offer = read_tools(definition.tools or (), ("definition", "tools"))
    refuse_secrets(offer.interpreter, ("definition", "tools"))  # every tool is stored, whatever `tool_choice` allows
    read_choice(definition.tool_choice, offer)
    if (schema := output_schema(definition.text)) is not None:
        structured.check_schema(schema, "definition.text.format")
    for name, declared in (definition.structured_inputs or {}).items():
        structured.check_schema(declared.definition or {}, f"definition.structured_inputs.{name}.schema")
    if definition.structured_inputs and "{{#" in (definition.instructions or ""):
        raise Unsupported("Templates have {{name}} only, and no blocks.", param="definition.instructions")


def with_agent(body: NewResponse, written: Json, inputs: Json) -> NewResponse:
    """The agent gives the model and the tools. The request may add instructions and override the rest."""
    if body.tools:
        raise InvalidInput("An agent has its own tools. Put these in its definition.", param="tools")
    definition = Definition.model_validate(written)
    template = _Template(definition.structured_inputs or {}, inputs)
    instructions = "\n\n".join(filter(None, [template.fill(definition.instructions), body.instructions]))
    defaults = {name: getattr(definition, name) for name in _FROM_THE_AGENT if getattr(body, name) is None}
    own = {"model": definition.model, "tools": template.fill(definition.tools), "instructions": instructions or None}
    return body.model_copy(update=defaults | own)


class _Template:
    def __init__(self, declared: dict[str, StructuredInput], given: Json) -> None:
        if unknown := given.keys() - declared.keys():
            raise InvalidInput(f"The agent has no structured input {min(unknown)[:80]!r}.", param="structured_inputs")
        self._values = {name: _value(name, wanted, given) for name, wanted in declared.items()}
        self._room_chars = MAX_FILLED_CHARS

    def fill(self, part: Any) -> Any:
        """An entry of a list that comes out empty, such as a file id that was not given, is left out."""
        if isinstance(part, str):
            return _PLACEHOLDER.sub(self._replacement, part)
        if isinstance(part, list):
            return [filled for entry in part if (filled := self.fill(entry)) != "" or entry == ""]
        return {key: self.fill(entry) for key, entry in part.items()} if isinstance(part, dict) else part

    def _replacement(self, placeholder: re.Match[str]) -> str:
        value = self._values.get(placeholder[1], placeholder[0])
        self._room_chars -= len(value)
        if self._room_chars < 0:
            raise TooLarge(
                f"Filled in, the inputs are over {format_size(MAX_FILLED_CHARS)}.", param="structured_inputs"
            )
        return value


def _value(name: str, wanted: StructuredInput, given: Json) -> str:
    value = given.get(name, wanted.default_value)
    if value is None:
        if wanted.required:
            raise InvalidInput(f"The agent needs the structured input {name!r}.", param=f"structured_inputs.{name}")
        return ""
    text = encode(value).decode()
    if fault := structured.fault_in(text, wanted.definition or {}):
        raise InvalidInput(f"The structured input {name!r} is not valid: {fault}.", param=f"structured_inputs.{name}")
    return value if isinstance(value, str) else text
