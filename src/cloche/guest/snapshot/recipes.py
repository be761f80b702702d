"""The building blocks of a recipe, which is the tuple in which a reducer tells pickle how to make an object again.

A pickle names the functions that rebuild its objects. Their names and parameters are therefore part of the format.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

Recipe = tuple[Any, ...]
Reducer = Callable[[Any], Recipe | None]
"""Returns None to leave an object to its own way of pickling."""

ATOM_TYPE_IDS = frozenset(map(id, (type(None), bool, int, float, complex, str, bytes)))

pending: list["Call"] = []
"""While a value is pickled: what `afterwards` was given."""
omissions: list[str] = []
"""While a value is loaded: what `left_out` was given."""


class Unsavable(Exception):
    """An object cannot be brought back exactly. The message completes "the variable is lost because ..."."""


@dataclass(eq=False)
class Buffer:
    """Memory that is stored beside the pickle, once for each `key`, and is loaded as a bytearray."""

    key: Hashable
    memory: memoryview
    owner: Any


class Call:
    """Is loaded as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.recipe = (function, arguments)

    def __reduce__(self) -> Recipe:
        return self.recipe


class WhenPickled:
    """Is loaded as what `read` returned. That runs only in the forked copy, where it may fail, hang or meddle."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    def __reduce__(self) -> Recipe:
        return first, (self._read(),)


def first(value: Any, /, *_: Any, **__: Any) -> Any:
    return value


def afterwards(function: Callable[..., Any], *arguments: Any) -> None:
    """Have this called once the whole value is loaded. If it cannot be pickled, a part of the value is named."""
    pending.append(Call(function, *arguments))


def left_out(reason: str) -> None:
    """While loading: the value comes back, but not exactly, so a part of it is named."""
    omissions.append(reason)


def part_of(name: str) -> str:
    return f"part of {name}"


def two_steps(make: Callable[..., Any], arguments: tuple[Any, ...], fill: Callable[..., Any], state: Any) -> Recipe:
    """Make an empty object and then fill it, so that `state` may refer back to it."""
    return make, arguments, state, None, None, fill


def is_atom(value: Any) -> bool:
    """Whether it is immutable through and through, and compares without running anyone's code."""
    if type(value) is tuple:
        return all(map(is_atom, value))
    return id(type(value)) in ATOM_TYPE_IDS


def attributes_of(value: Any) -> dict[str, Any] | None:
    """The instance dictionary itself, whatever the class does about attribute access."""
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None
    return found if isinstance(found, dict) else None


def explain(error: BaseException) -> str:
    """A reason for a loss, in one short line."""
    try:
        text = str(error) if isinstance(error, Unsavable) else f"{type(error).__name__}: {error}"
    except Exception:  # noqa: BLE001 - the exception's class may be the user's
        text = type(error).__name__
    return " ".join(text[:200].split()).encode(errors="backslashreplace").decode()
