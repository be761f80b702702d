"""Saves a lazy frame or an expression with the user's own functions in it, not copies of them.

polars would pickle each function itself, with a private copy of the globals that it reads. It is given a key instead.
"""

import pickle
from typing import Any

from cloche.guest.snapshot import leftovers
from cloche.guest.snapshot.recipes import Call, Reducer

_functions: dict[int, Any] = {}
"""The user's functions, by key. None is ever removed, since polars unpickles a function only when it runs it."""


def _key(number: int) -> str:
    return f"<function {number} of a query>"


def _reduce_query(query: Any) -> Any:
    dumps = pickle.dumps

    def set_aside(function: Any, *_: Any, **__: Any) -> bytes:
        _functions[number := max(_functions, default=0) + 1] = function
        return dumps(Call(function_at, number, _key(number)))

    pickle.dumps = set_aside  # type: ignore[assignment]
    try:
        recipe = query.__reduce_ex__(5)
    finally:
        pickle.dumps = dumps
    leftovers.keep_users_attributes(query, recipe)
    if len(recipe) < 3 or type(data := recipe[2]) is not bytes:
        return recipe
    functions = {number: each for number, each in _functions.items() if _key(number).encode() in data}
    return *recipe[:2], Call(offer, data, functions)


def offer(data: bytes, functions: dict[int, Any]) -> bytes:
    _functions.update(functions)
    return data


def function_at(number: int, _: str) -> Any:
    return _functions[number]


REDUCERS: dict[str, Reducer] = {"polars.LazyFrame": _reduce_query, "polars.Expr": _reduce_query}
