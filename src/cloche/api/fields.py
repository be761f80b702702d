"""Checks one part of a request against a model, so that a fault is named by its whole path."""

from typing import TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, ValidationError

Path = tuple[str | int, ...]
M = TypeVar("M", bound=BaseModel)


class Closed(BaseModel):
    """A body in which an unknown field is an error."""

    model_config = ConfigDict(extra="forbid")


def checked(model: type[M], value: object, path: Path) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *path, *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None


def param(*path: str | int) -> str:
    """`param("tools", 0, "type")` is `tools[0].type`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
