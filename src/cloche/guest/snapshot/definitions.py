"""Saves modules, functions and classes so that they wake as they were, without running their definitions again.

cloudpickle's own way gives functions a private copy of the globals, parts closures that share a variable, forgets
`__slots__` and file names, and runs metaclasses and `__init_subclass__` a second time.
"""

import _abc
import abc
import contextlib
import ctypes
import functools
import gc
import importlib
import importlib.util
import marshal
import sys
import typing
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from cloche.guest.snapshot import origins, sets, tracebacks
from cloche.guest.snapshot.recipes import Call, Recipe, Reducer, Unsavable, afterwards, first, two_steps

_FUNCTION_FIELDS = ("name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict", "type_params")
_NEEDED_AT_CREATION = ("__module__", "__doc__", "__slots__", "__orig_bases__")

_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
"""Those met so far, by the `id` of their dictionaries."""


def reduce_module(module: ModuleType) -> Recipe:
    name = module.__name__
    if not origins.is_importable(module):
        return two_steps(ModuleType, (name,), origins.update_attributes, dict(vars(module)))
    # `import scipy.stats` binds only `scipy`, so a package brings the public submodules that were imported.
    imported = origins.imported_later() if "__path__" in vars(module) else ()
    below = [each for each in imported if each.startswith(f"{name}.") and "._" not in each[len(name) :]]
    return import_module, (name, sorted(below))


def import_module(name: str, submodules: list[str]) -> ModuleType:
    module = importlib.import_module(name)
    for submodule in submodules:
        with contextlib.suppress(ImportError):  # some are only aliases, which their package makes
            importlib.import_module(submodule)
    return module


def reduce_function(function: FunctionType) -> Recipe:
    scope: Any = function.__globals__
    home = sys.modules.get(scope.get("__name__"))
    if home is not None and vars(home) is scope and home.__name__ != "__main__":
        scope = Call(vars, Call(importlib.import_module, home.__name__) if origins.is_importable(home) else home)
    names = (f"__{field}__" for field in _FUNCTION_FIELDS)
    fields = {name: getattr(function, name) for name in names if hasattr(function, name)} | _annotations(function)
    return two_steps(make_function, (function.__code__, scope, function.__closure__), set_fields, fields)


def _annotations(function: Any) -> dict[str, Any]:
    """From Python 3.14 they are evaluated on first use, and until then may name what does not exist."""
    if annotate := getattr(function, "__annotate__", None):
        others = (function.__globals__, function.__builtins__, function.__kwdefaults__, vars(function))
        dictionaries = [each for each in gc.get_referents(function) if type(each) is dict]
        if all(any(each is other for other in others) for each in dictionaries):
            return {"__annotate__": annotate}
    return {"__annotations__": function.__annotations__}


def make_function(code: CodeType, scope: dict[str, Any], closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, scope, closure=closure)


def set_fields(value: Any, fields: dict[str, Any]) -> None:
    for name, field in fields.items():
        setattr(value, name, field)


def _reduce_cell(cell: CellType) -> Recipe:
    try:
        content = cell.cell_contents
    except ValueError:
        return make_cell, ()
    if type(content) is dict and "__module__" in content and (owner := _class_with(content)):
        content = Call(dictionary_of, owner)  # lazy annotations and type parameters look names up in it
    return two_steps(make_cell, (), set_fields, {"cell_contents": content})


def _class_with(dictionary: dict[str, Any]) -> type | None:
    holders = [_classes[id(dictionary)]] if id(dictionary) in _classes else gc.get_referrers(dictionary)
    return next((each for each in holders if issubclass(type(each), type) and dictionary_of(each) is dictionary), None)


def dictionary_of(kind: type) -> Any:
    """The class's real dictionary, of which `vars` gives only a read-only view."""
    return gc.get_referents(vars(kind))[0]


def make_cell() -> CellType:
    return CellType()


def _reduce_code(code: CodeType) -> Recipe:
    """The source comes along, for tracebacks and `inspect.getsource`."""
    if any(len(each) > 1 for each in _constant_sets(code)):
        afterwards(arrange_constants, code, [sets.describe(each) for each in _constant_sets(code)])
    return load_code, (importlib.util.MAGIC_NUMBER, marshal.dumps(code), tracebacks.source_of(code))


def _constant_sets(code: CodeType) -> Iterator[frozenset[Any]]:
    """What `{8, 0}` is compiled to. `marshal` sorts their members."""
    for constant in code.co_consts:
        if type(constant) is frozenset:
            yield constant
        elif type(constant) is CodeType:
            yield from _constant_sets(constant)


def arrange_constants(code: CodeType, descriptions: list[Any]) -> None:
    for constant, description in zip(_constant_sets(code), descriptions, strict=True):
        sets.rearrange(constant, description)


def load_code(magic: bytes, data: bytes, lines: tuple[str, ...] | None) -> CodeType:
    if magic != importlib.util.MAGIC_NUMBER:
        raise Unsavable("it holds code that was compiled by another version of Python")
    code: CodeType = marshal.loads(data)
    tracebacks.offer_source(code.co_filename, lines)
    return code


def reduce_class(kind: type) -> Recipe:
    _classes[id(dictionary_of(kind))] = kind
    own = dict(vars(kind))
    initial = {name: own[name] for name in _NEEDED_AT_CREATION if name in own} | {"__qualname__": kind.__qualname__}
    own = {
        name: value
        for name, value in own.items()
        if name not in initial
        and name != "_abc_impl"
        and not (type(value) in (MemberDescriptorType, GetSetDescriptorType) and value.__objclass__ is kind)
    }
    # Methods go first: an instance among the other attributes may need its `__hash__` or `__setstate__` to load.
    methods = {name: own.pop(name) for name in list(own) if type(own[name]) is FunctionType}
    state = (Call(set_class_attributes, kind, methods), own, registered_with(kind))
    return two_steps(make_class, (type(kind), kind.__name__, kind.__bases__, initial), fill_class, state)


def registered_with(kind: type) -> list[type | None]:
    return [each() for each in _abc._get_dump(kind)[0]] if "_abc_impl" in vars(kind) else []


def make_class(metaclass: type, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> type:
    with _without_users_subclass_hooks(bases):
        kind: type = type.__new__(metaclass, name, bases, attributes)
    if isinstance(kind, abc.ABCMeta):
        _abc._abc_init(kind)
    return kind


@contextlib.contextmanager
def _without_users_subclass_hooks(bases: tuple[type, ...]) -> Iterator[None]:
    """Keeps the user's `__init_subclass__` from running again. What it did the first time is in the snapshot."""
    ancestors = {id(each): each for base in bases for each in base.__mro__ if origins.is_users(each)}.values()
    hooks = [(each, vars(each)["__init_subclass__"]) for each in ancestors if "__init_subclass__" in vars(each)]
    for ancestor, _ in hooks:
        type.__delattr__(ancestor, "__init_subclass__")
    try:
        yield
    finally:
        for ancestor, hook in hooks:
            type.__setattr__(ancestor, "__init_subclass__", hook)


def set_class_attributes(kind: type, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        type.__setattr__(kind, name, value)


def fill_class(kind: Any, state: tuple[None, dict[str, Any], list[type | None]]) -> None:
    _, attributes, registered = state
    set_class_attributes(kind, attributes)
    for subclass in registered:
        if subclass is not None:
            abc.ABCMeta.register(kind, subclass)


def _reduce_cached(wrapper: Any) -> Recipe | None:
    """The cache comes along: a function that reads a file or draws a number would not give the same again."""
    if not origins.is_users(wrapper.__wrapped__) and origins.is_importable(wrapper):
        return None
    attributes = dict(vars(wrapper))
    parameters = attributes.pop("cache_parameters")()
    # The wrapper is written in C. The garbage collector's view of it is the only one that shows its entries.
    held = gc.get_referents(wrapper)
    mark = held[-4]
    if parameters["maxsize"] is None:
        entries = list(next(each for each in held[-6:-4] if type(each) is dict).items())
    else:
        entries = list(zip(held[1:-6:3], held[2:-6:3], strict=True))
    if type(mark) is not object or len(entries) != wrapper.cache_info().currsize:
        raise Unsavable("its cache cannot be read")
    calls = [(*_arguments(key, mark, parameters["typed"]), result) for key, result in entries]
    afterwards(set_counts, wrapper, *wrapper.cache_info()[:2])
    return two_steps(make_cached, (parameters,), fill_cached, (attributes, calls))


def _arguments(key: Any, mark: object, typed: bool) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A key is the arguments; then the mark, names and values if there are keywords; then types if `typed`."""
    if type(key) is not tuple:
        return (key,), {}
    count = next((index for index, each in enumerate(key) if each is mark), None)
    if count is None:
        return key[: len(key) // 2] if typed else key, {}
    pairs = key[count + 1 :]
    if typed:
        pairs = pairs[: (len(pairs) - count) // 3 * 2]
    return key[:count], dict(zip(pairs[::2], pairs[1::2], strict=True))


def make_cached(parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(functools.partial(print))  # `fill_cached` replaces the `print`


def fill_cached(wrapper: Any, state: tuple[dict[str, Any], list[Any]]) -> None:
    attributes, calls = state
    target = wrapper.__wrapped__
    for arguments, keywords, result in calls:
        target.__setstate__((functools.partial(first, result), (), {}, None))
        wrapper(*arguments, **keywords)
    target.__setstate__((attributes["__wrapped__"], (), {}, None))
    vars(wrapper).update(attributes)


def set_counts(wrapper: Any, hits: int, misses: int) -> None:
    """Python cannot set a cache's counts. A trial cache with 2 hits and 3 misses shows where they are in memory."""
    trial = functools.cache(abs)
    for number in (1, 1, 1, 2, 3):
        trial(number)
    words = ctypes.c_ssize_t * (type(trial).__basicsize__ // ctypes.sizeof(ctypes.c_ssize_t))
    seen, own = list(words.from_address(id(trial))), words.from_address(id(wrapper))
    past_header = object.__basicsize__ // ctypes.sizeof(ctypes.c_ssize_t)
    own[seen.index(2, past_header)], own[seen.index(3, past_header)] = hits, misses


def _reduce_type_variable(variable: Any) -> Recipe | None:
    """cloudpickle drops what Python 3.12 and 3.13 added to one."""
    added = {"infer_variance": True} if getattr(variable, "__infer_variance__", False) else {}
    if sys.version_info >= (3, 13) and variable.has_default():
        added["default"] = variable.__default__
    home = sys.modules.get(variable.__module__)
    if not added or (variable.__module__ != "__main__" and getattr(home, variable.__name__, None) is variable):
        return None
    options = {name: getattr(variable, f"__{name}__") for name in ("bound", "covariant", "contravariant")}
    return make_type_variable, (variable.__name__, variable.__constraints__, options | added)


def make_type_variable(name: str, constraints: tuple[Any, ...], options: dict[str, Any]) -> Any:
    make: Any = typing.TypeVar
    return make(name, *constraints, **options)


REDUCERS: dict[str, Reducer] = {
    "typing.TypeVar": _reduce_type_variable,
    "builtins.cell": _reduce_cell,
    "builtins.code": _reduce_code,
    "functools._lru_cache_wrapper": _reduce_cached,
}
