"""Turns Gemini's subset of OpenAPI schemas into JSON Schema."""

from typing import Any

from pydantic.alias_generators import to_camel

from cloche.api.kit.fields import Json

_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_LEFT_OUT = ("nullable", "propertyOrdering", "example")


def json_schema(schema: Json) -> Json:
    """What is malformed passes through, for the check of the result to name."""
    converted: Json = {}
    for key, value in schema.items():
        name = to_camel(key) if "_" in key else key
        name = f"${name}" if name in ("defs", "ref") else name
        if name not in _LEFT_OUT and (value is not None or name == "default"):
            converted[name] = _value(name, value)
    if converted.get("type") == "type_unspecified":
        del converted["type"]
    if converted.get("type") == "integer" and isinstance(converted.get("enum"), list):
        converted["enum"] = [_whole(member) for member in converted["enum"]]
    if not schema.get("nullable"):
        return converted
    definitions = {"$defs": converted.pop("$defs")} if "$defs" in converted else {}  # references start at the root
    return {"anyOf": [converted, {"type": "null"}], **definitions}


def _value(name: str, value: Any) -> Any:
    match name, value:
        case "type", str():
            return value.lower()
        case "$ref", str():
            return value.replace("#/defs/", "#/$defs/")
        case "properties" | "$defs", dict():
            return {key: _nested(member) for key, member in value.items()}
        case "anyOf", list():
            return [_nested(member) for member in value]
        case "items" | "additionalProperties", _:
            return _nested(value)
    return _whole(value) if name in _COUNTS else value


def _nested(value: Any) -> Any:
    return json_schema(value) if isinstance(value, dict) else value


def _whole(value: Any) -> Any:
    """Protobuf writes a 64-bit number as text."""
    return int(value) if isinstance(value, str) and value.removeprefix("-").isdecimal() and len(value) < 21 else value
