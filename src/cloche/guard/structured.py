"""Holds an answer to the JSON schema that its caller gave, whether or not the model's server can."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import re2  # type: ignore[import-untyped]

from cloche.core.errors import InvalidInput, Unsupported

_MAX_REFERENCES_FOLLOWED = 20_000
"""A few references that name each other can make validation take for ever."""
_UNBOUNDED_KEYWORDS = ("patternProperties", "unevaluatedProperties", "unevaluatedItems", "$dynamicRef")
"""Checking these can take exponential time."""
_BLOCK = re.compile(r"```(?:json)?\s*\n(.*)```", re.S)


def check_schema(schema: dict[str, Any], param: str) -> None:
    import jsonschema  # slow to import, and most answers have no schema

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InvalidInput(f"The schema in {param} is not valid: {error.message[:200]}.", param=param) from None
    except RecursionError:
        raise InvalidInput(f"The schema in {param} is nested too deeply.", param=param) from None
    text = json.dumps(schema)
    for keyword in _UNBOUNDED_KEYWORDS:
        if f'"{keyword}":' in text:
            raise Unsupported(f"{keyword} is not supported in {param}.", param=param)


def bare_json(text: str) -> str:
    """Without the code block that models like to put around it."""
    block = _BLOCK.fullmatch(text.strip())
    return block[1].strip() if block else text


def fault_in(text: str, schema: dict[str, Any]) -> str | None:
    """Why the text is not JSON in this schema, or None."""
    import jsonschema
    import referencing.exceptions

    try:
        value = json.loads(text, parse_constant=int)  # which refuses NaN and Infinity, as other readers do
    except (ValueError, RecursionError):
        return "it is not JSON"
    stock = jsonschema.Draft202012Validator
    bounded = {"pattern": _pattern, "uniqueItems": _unique, "$ref": _counted(stock.VALIDATORS["$ref"])}
    checker = jsonschema.validators.extend(stock, bounded)  # type: ignore[no-untyped-call]
    try:
        # An empty registry: without one, a remote reference would be fetched.
        error = next(checker(_one_dialect(schema), registry=referencing.Registry()).iter_errors(value), None)
    except (referencing.exceptions.Unresolvable, RecursionError, AttributeError, TypeError, ValueError):
        # The last three come from a reference to something that is no schema.
        raise InvalidInput("A schema has a $ref that cannot be followed. Refer only to its own $defs.") from None
    return f"at {error.json_path}, {error.message[:200]}" if error else None


def _one_dialect(schema: Any) -> Any:
    """`$schema` would switch to a stock validator, without the limits of this one."""
    if isinstance(schema, list):
        return [_one_dialect(part) for part in schema]
    if isinstance(schema, dict):
        return {key: _one_dialect(part) for key, part in schema.items() if key != "$schema"}
    return schema


def _pattern(_validator: object, pattern: str, value: object, _schema: object) -> Iterator[Exception]:
    """RE2 takes linear time on any pattern. One that it cannot compile is left to the model's server."""
    import jsonschema

    options = re2.Options()
    options.log_errors = False
    try:
        if isinstance(value, str) and not re2.search(pattern, value, options):
            yield jsonschema.ValidationError(f"the value does not match {pattern!r}")
    except (re2.error, UnicodeError):
        return


def _unique(_validator: object, wanted: bool, value: object, _schema: object) -> Iterator[Exception]:
    """The stock check compares every pair."""
    import jsonschema

    if wanted and isinstance(value, list) and len({json.dumps(item, sort_keys=True) for item in value}) < len(value):
        yield jsonschema.ValidationError("the items are not all different")


def _counted(resolve: Callable[..., Any]) -> Callable[..., Any]:
    left = iter(range(_MAX_REFERENCES_FOLLOWED))

    def follow(*arguments: Any) -> Any:
        if next(left, None) is None:
            raise RecursionError
        return resolve(*arguments)

    return follow
