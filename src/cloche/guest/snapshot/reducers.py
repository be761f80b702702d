"""Chooses how each class's instances are saved."""

import copyreg
import functools
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from cloche.guest.snapshot import (
    arrays,
    definitions,
    figures,
    instances,
    iterators,
    leftovers,
    libraries,
    origins,
    polars_queries,
    resources,
)
from cloche.guest.snapshot.recipes import Recipe, Reducer

# Keyed by top-level package and class name, so that nothing is imported and a class may move between submodules.
_REDUCERS = arrays.REDUCERS | definitions.REDUCERS | libraries.REDUCERS | resources.REDUCERS
_REDUCERS |= figures.REDUCERS | iterators.REDUCERS | polars_queries.REDUCERS
_VALUES = frozenset(
    {"numpy.dtype", "numpy.generic", "numpy.ufunc", "pandas.ExtensionDtype", "pyarrow.DataType", "decimal.Decimal"}
    | {"datetime.date", "datetime.timedelta", "datetime.tzinfo", "re.Pattern", "logging.Logger", "cloche.Call"}
    | {"builtins.range", "builtins.slice", "builtins.complex", "builtins.code", "builtins.builtin_function_or_method"}
)


@dataclass(frozen=True)
class Treatment:
    reducer: Reducer | None
    is_definition: bool = False
    is_value: bool = False
    """Immutable, so variables that share one need not be tied together by it."""
    runs_users_code: bool = False
    has_users_hash: bool = False
    is_hashed_by_address: bool = False
    """Said only of the user's classes."""
    keeps_addresses: bool = False
    """It keys things by `id()`, and does not mind that those go stale."""


def treatment_of(kind: type) -> Treatment:
    if kind is FunctionType or issubclass(kind, (type, ModuleType)):
        return Treatment(_reduce_definition, is_definition=True)
    users = origins.is_users(kind)
    keys = [f"{str(each.__module__).partition('.')[0]}.{each.__name__}" for each in kind.__mro__]
    reducer = next((_REDUCERS[key] for key in (*keys, f"{keys[0].partition('.')[0]}.*") if key in _REDUCERS), None)
    registered = copyreg.dispatch_table.get(kind)
    hooked = instances.has_users_hooks(kind)
    if registered is not None and origins.is_users(registered):
        reducer, hooked = None, True
    elif hooked:
        reducer = leftovers.reduce_hooked
    elif reducer is None and registered is None and (base := instances.plain_base(kind)):
        if users:
            reducer = functools.partial(instances.reduce_plain, base=base)
        elif kind is not base and issubclass(base, (dict, list, set)) and not hasattr(kind, "__getnewargs__"):
            reducer = functools.partial(instances.reduce_collection, base=base)
    elif reducer is None and users and (base := instances.called_base(kind)):
        reducer = functools.partial(instances.reduce_plain, base=base)
    elif reducer is None and _may_drop_attributes(kind, keys[0]):
        reducer = leftovers.reduce_by_library
    hashed = instances.has_users_hash(kind)
    return Treatment(
        reducer,
        is_value=not users and not _VALUES.isdisjoint(keys),
        runs_users_code=hooked or hashed,
        has_users_hash=hashed,
        is_hashed_by_address=users and kind.__hash__ is object.__hash__,
        keeps_addresses=keys[0].startswith("matplotlib."),
    )


def _may_drop_attributes(kind: type, key: str) -> bool:
    is_handled = key.startswith("cloche.") or kind in cloudpickle.Pickler.dispatch_table
    return bool(kind.__dictoffset__ or leftovers.users_slots(kind)) and not is_handled


def _reduce_definition(definition: Any) -> Recipe | None:
    kind = type(definition)
    if issubclass(kind, ModuleType):
        return definitions.reduce_module(definition)
    if origins.is_importable(definition) or kind in copyreg.dispatch_table:
        return None
    return definitions.reduce_function(definition) if kind is FunctionType else definitions.reduce_class(definition)
