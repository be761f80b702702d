"""Finds runtimes by name or id, and builds from its recipe any that this machine's cache lacks."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.errors import InvalidInput, NewerData, NotFound, Unavailable
from cloche.core.settings import Settings
from cloche.runtimes import environment, standard
from cloche.runtimes.recipe import Recipe
from cloche.runtimes.registry import Registry
from cloche.runtimes.runtime import Runtime

if TYPE_CHECKING:
    from cloche.store.store import Store


class Catalog:
    """Until it is given a store it knows only the standard runtime, which can thus warm while the store opens."""

    def __init__(self, settings: Settings) -> None:
        self._cache = settings.cache
        self._standard = standard.recipe()
        self._standard_id = self._standard.id
        self._built: dict[str, Runtime] = {}
        self._registry: Registry | None = None

    def use(self, store: "Store") -> None:
        self._registry = Registry(store)
        self._registry.keep(self._standard)  # containers stay on it after an upgrade has changed the lock

    def get(self, name: str = STANDARD_RUNTIME) -> Runtime:
        """The newest version of the runtime with this name."""
        if name == STANDARD_RUNTIME:
            return self._realised(self._standard_id, lambda: self._standard)
        if self._registry and (runtime_id := self._registry.current_id(name)):
            return self._stored(runtime_id)
        raise NotFound(f"There is no runtime named {name!r}. `cloche runtimes list` shows them.", param="runtime")

    def has_standard(self) -> bool:
        """Whether the cache has it, so that `get` needs no large download."""
        return environment.was_built(self._cache, self._standard)

    def find(self, runtime_id: str) -> Runtime | None:
        """The version that a container was made with, or None where it is gone for good.

        The container is then moved for good, so a failure that may pass is raised.
        """
        if runtime_id == self._standard_id:
            return self.get()
        try:
            return self._stored(runtime_id)
        except (NotFound, InvalidInput, environment.PythonMissing):
            return None
        except NewerData:
            raise
        except Unavailable as error:
            raise Unavailable(
                f"{error.message}\nThe container stays on its runtime. To give that up, see `cloche runtimes move`."
            ) from error

    def all(self) -> list[Runtime]:
        names = sorted({recipe.name for recipe in self._registry.recipes()}) if self._registry else []
        return [self.get(), *(self.get(name) for name in names if self._registry and self._registry.current_id(name))]

    def _stored(self, runtime_id: str) -> Runtime:
        return self._realised(runtime_id, lambda: self._registry.recipe(runtime_id) if self._registry else None)

    def _realised(self, runtime_id: str, find_recipe: Callable[[], Recipe | None]) -> Runtime:
        if runtime_id not in self._built:
            if (recipe := find_recipe()) is None:
                raise NotFound(f"The runtime {runtime_id} has been removed.", param="runtime")
            self._built[runtime_id] = self._realise(recipe)
        return self._built[runtime_id]

    def _realise(self, recipe: Recipe) -> Runtime:
        registry, digest = self._registry, recipe.image
        if not (registry and digest):
            return environment.realise(self._cache, recipe)
        from cloche.runtimes import image

        return image.realise(self._cache, recipe, lambda: registry.open_archive(digest))
