"""Keeps what a model thought before a call. Reasoning models want it back beside that call, often signed."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Generic, TypeVar

from cloche.models.port import Called

T = TypeVar("T")
MAX_KEPT = 1024


class Reasoning(Generic[T]):
    """Tenants share a model, so each thought is found only by the very same calls, whose ids must be unguessable."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[Called, ...], T] = OrderedDict()

    def keep(self, calls: Sequence[Called], thought: T) -> None:
        if calls:
            self._kept[tuple(calls)] = thought
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)

    def behind(self, calls: Sequence[Called]) -> T | None:
        if (key := tuple(calls)) in self._kept:
            self._kept.move_to_end(key)
        return self._kept.get(key)
