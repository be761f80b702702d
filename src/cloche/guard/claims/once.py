"""A cached property without Python 3.11's lock, which all instances share: one slow answer would hold up the rest."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class once(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            raise AttributeError(self._compute.__name__)
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
