"""Saves instances by their memory rather than by calling their classes.

Plain pickling calls `__new__`, `__init__` or `__setitem__` again for exceptions and for subclasses of built-in types,
which is silently wrong when those do more than store their arguments.
"""

import collections
import enum
from types import BuiltinFunctionType, MemberDescriptorType
from typing import Any

from cloche.guest.snapshot import origins, sets, tracebacks
from cloche.guest.snapshot.recipes import Call, Recipe, Unsavable, afterwards, attributes_of, is_atom, two_steps

_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__")
_IMMUTABLE: dict[type, Any] = {
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: lambda value: bytes.__getitem__(value, slice(None)),
    tuple: lambda value: tuple(tuple.__iter__(value)),
    frozenset: lambda value: tuple(frozenset.__iter__(value)),
}
_MAPPINGS = (collections.OrderedDict, collections.defaultdict, dict)
BASES = (*_IMMUTABLE, *_MAPPINGS, list, set, object)
_UNDERSTOOD = (*BASES, collections.Counter)
# These pickle an instance as a call of its class, which for a subclass would run the user's code again.
_CALLED_BY_PICKLE = frozenset(
    {"builtins.bytearray", "builtins.complex", "collections.deque", "decimal.Decimal", "fractions.Fraction"}
    | {f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta")}
)
# Built-in exceptions keep these outside `args` and `__dict__`.
_EXCEPTION_FIELDS = (
    *("errno", "strerror", "filename", "filename2", "code", "value", "name", "path"),
    *("msg", "text", "lineno", "offset", "end_lineno", "end_offset"),
)


def has_users_hooks(kind: type) -> bool:
    """Whether saving or loading an instance runs the user's code."""
    hooks = (*_HOOKS, "__getnewargs_ex__")
    return any(origins.is_users(vars(each).get(hook)) for each in kind.__mro__ for hook in hooks)


def has_users_hash(kind: type) -> bool:
    return origins.is_users(kind.__hash__)


def plain_base(kind: type) -> type | None:
    """The built-in type that holds an instance's content, if nothing above it has its own way of pickling."""
    for each in kind.__mro__:
        if each in _UNDERSTOOD or isinstance(each, enum.EnumType):
            continue
        is_native = not each.__flags__ & origins.HEAP_TYPE or type(vars(each).get("__new__")) is BuiltinFunctionType
        if is_native or any(hook in vars(each) for hook in _HOOKS):
            return None
    return next(each for each in kind.__mro__ if each in BASES)


def called_base(kind: type) -> type | None:
    """The one of `_CALLED_BY_PICKLE` that a class extends, if it adds nothing but the user's classes to it."""
    base, *others = (each for each in kind.__mro__ if not origins.is_users(each))
    is_alone = tuple(others) == base.__mro__[1:]
    return base if is_alone and f"{base.__module__}.{base.__name__}" in _CALLED_BY_PICKLE else None


def _arguments_of(value: Any, base: Any) -> tuple[Any, ...]:
    """What `base.__new__` takes to make the immutable part of `value`."""
    if base in _IMMUTABLE:
        return (_IMMUTABLE[base](value),)
    if base is complex:
        return (complex.__complex__(value),)
    if base.__module__ in ("decimal", "datetime"):
        return tuple(base.__reduce_ex__(value, 5)[1])
    return ()  # a container is filled afterwards, and so are the slots of a fraction


def reduce_plain(value: Any, base: type = object) -> Recipe:
    kind: Any = type(value)
    attributes, slots = attributes_of(value), slots_of(value)
    early = None
    if kind.__hash__ is not object.__hash__ and kind.__hash__ is not None:
        # In a cycle it is put into sets before it is filled, so what its hash may read is set at once.
        early = [{name: each for name, each in found.items() if is_atom(each)} for found in (attributes or {}, slots)]
    state = (base, attributes, slots or None, items_of(value, base))
    keep_order(value, base)
    return two_steps(make_plain, (kind, base, _arguments_of(value, base), early), fill_plain, state)


def keep_order(value: Any, base: type) -> None:
    if base is set or base is frozenset:
        afterwards(sets.rearrange, value, sets.describe(value))


def reduce_as(kind: type, attributes: dict[str, Any]) -> Recipe:
    return two_steps(make_plain, (kind, object, (), None), fill_plain, (object, attributes, None, None))


def slots_of(value: Any) -> dict[str, Any]:
    found = {}
    for name, descriptor in _slot_descriptors(type(value)).items():
        try:
            found[name] = descriptor.__get__(value)
        except AttributeError:
            continue
    return found


def _slot_descriptors(kind: type) -> dict[str, Any]:
    return {
        name: each
        for ancestor in reversed(kind.__mro__)
        if "__slots__" in vars(ancestor) or ancestor is collections.defaultdict
        for name, each in vars(ancestor).items()
        if type(each) is MemberDescriptorType
    }


def items_of(value: Any, base: Any) -> list[Any] | None:
    if base in _MAPPINGS:
        return list(base.items(value))
    if base is bytearray:
        return [bytes(memoryview(value))]
    if base is collections.deque:
        return [list(base.__iter__(value)), base.maxlen.__get__(value)]
    return list(base.__iter__(value)) if base in (list, set) else None


def make_plain(kind: type, base: Any, content: tuple[Any, ...], early: list[dict[str, Any]] | None) -> Any:
    value = base.__new__(kind, *content)
    if early:
        fill_plain(value, (base, early[0] or None, early[1], None))
    return value


def fill_plain(value: Any, state: tuple[Any, Any, Any, Any]) -> None:
    base, attributes, slots, items = state
    if attributes is not None:
        object.__setattr__(value, "__dict__", attributes)
    if slots:
        descriptors = _slot_descriptors(type(value))
        for name, each in slots.items():
            descriptors[name].__set__(value, each)
    if items and base in _MAPPINGS:
        for key, each in items:
            base.__setitem__(value, key, each)
    elif items and base is list:
        list.__setitem__(value, slice(None), items)
    elif items and base in (bytearray, collections.deque):
        base.__init__(value, *items)
    elif items:
        set.update(value, items)


def reduce_collection(value: Any, base: type) -> Recipe | None:
    """For a library's subclass of dict, list or set, such as the parts of an openpyxl workbook."""
    return None if id(value) in origins.singletons else reduce_plain(value, base)


def reduce_if_from_cell(value: Any) -> Recipe | None:
    return reduce_plain(value) if value.__module__ == "__main__" and attributes_of(value) else None


def reduce_exception(error: BaseException) -> Recipe | None:
    kind: Any = type(error)
    base = next(each for each in kind.__mro__ if each.__module__ == "builtins")
    if kind.__reduce__ is not base.__reduce__ or issubclass(kind, BaseExceptionGroup):
        afterwards(fill_exception, error, state_of_exception(error))  # its own pickling drops its cause and traceback
        return None
    arguments = base.__reduce__(error)[1]
    return two_steps(make_exception, (kind, base, arguments), fill_exception, state_of_exception(error))


def state_of_exception(error: BaseException) -> tuple[dict[str, Any], dict[str, Any]]:
    fields = {name: getattr(error, name) for name in ("args", "__cause__", "__context__", "__suppress_context__")}
    for name in _EXCEPTION_FIELDS:
        # None is left unset, since an `OSError` that is given None for a file name prints it.
        if type(getattr(type(error), name, None)) is MemberDescriptorType and getattr(error, name, None) is not None:
            fields[name] = getattr(error, name)
    if error.__traceback__:
        fields["__traceback__"] = Call(tracebacks.make_traceback, tracebacks.steps_of(error.__traceback__))
    return vars(error), slots_of(error) | fields


def make_exception(kind: type, base: Any, arguments: tuple[Any, ...]) -> Any:
    error = base.__new__(kind, *arguments)
    base.__init__(error, *arguments)
    return error


def fill_exception(error: BaseException, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    vars(error).update(state[0])
    for name, value in state[1].items():
        object.__setattr__(error, name, value)


def check_keys(collections_and_sizes: list[tuple[Any, int]]) -> None:
    """A key that was hashed before it was complete sits in the wrong place, or has displaced another."""
    for collection, size in collections_and_sizes:
        if len(collection) != size or not all(key in collection for key in collection):
            raise Unsavable("it holds a set or dict whose keys refer back to it and cannot be hashed while loading")
