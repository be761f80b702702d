"""Finds runtimes by name or id, and builds the standard one on first use."""

from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.errors import NotFound
from cloche.core.settings import Settings
from cloche.runtimes import standard
from cloche.runtimes.runtime import Runtime


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self._cache = settings.cache
        self._standard: Runtime | None = None

    def get(self, name: str = STANDARD_RUNTIME) -> Runtime:
        """The newest version of the runtime with this name."""
        if name != STANDARD_RUNTIME:
            raise NotFound(f"There is no runtime named {name!r}. `cloche runtimes list` shows them.", param="runtime")
        self._standard = self._standard or standard.load(self._cache)
        return self._standard

    def find(self, runtime_id: str) -> Runtime | None:
        """The version that a container was made with, or None where it cannot be had."""
        return next((runtime for runtime in self.all() if runtime.id == runtime_id), None)

    def all(self) -> list[Runtime]:
        return [self.get()]
