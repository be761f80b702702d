"""Statements compiled once and run on SQLite's own driver. SQLAlchemy's way there costs more than they do."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from sqlalchemy import Dialect, UpdateBase

from cloche.store.sql.database import Values


class Prepared:
    def __init__(self, dialect: Dialect, statement: UpdateBase, keys: tuple[str, ...]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(keys))
        self.sql = compiled.string
        self._places: list[tuple[str, Any, Callable[[Any], Any] | None]] = []
        for name in compiled.positiontup or ():
            bind = compiled.binds[name]
            if bind.required and name not in keys:
                raise TypeError(f"The statement needs a value for {name}.")
            self._places.append((name, bind.value, bind.type.dialect_impl(dialect).bind_processor(dialect)))

    def parameters(self, row: Values) -> list[Any]:
        """Each as its column's type stores it. A constant in the statement is not in the row."""
        return [
            convert(row.get(name, constant)) if convert else row.get(name, constant)
            for name, constant, convert in self._places
        ]


prepared = lru_cache(maxsize=256)(Prepared)
