"""Named things with numbered versions, such as agents and toolboxes."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cloche.core.errors import InvalidInput, NotFound
from cloche.core.paging import Page, Window

if TYPE_CHECKING:
    from cloche.store.store import Store

Json = dict[str, Any]
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)


class Versions:
    """A head holds a name's settings; each version is a document of its own. A number is never used twice.

    Names are apart for each user. Where they are ids that cloche chose, a tenant also finds its users'.
    """

    def __init__(
        self, store: "Store", tenant: str, dialect: str, noun: str, project: str = "", *, named_by_ids: bool = False
    ) -> None:
        self._named_by_ids = named_by_ids
        self._store, self._documents, self._tenant, self._noun = store, store.documents, tenant, noun
        self._project = project and checked_name(project, "project")
        self._heads, self._versions = f"{dialect}_{noun}", f"{dialect}_{noun}_version"

    def add(self, name: str, fields: Json, **settings: object) -> Json:
        """`settings` go into the head, whose `current` becomes this version's place, counted from 0."""
        key, now = self._key(checked_name(name, self._noun)), int(time.time())

        def counted(head: Json | None) -> Json:
            count = (head or {}).get("count", 0)
            return (head or {"name": name}) | settings | {"current": count, "count": count + 1, "updated_at": now}

        with self._store.database.write():
            number = self._documents.update(self._whose(name), self._heads, key, counted, scope=self._project)["count"]
            version = {"id": f"{name}:{number}", "name": name, "version": str(number), "created_at": now} | fields
            self._documents.put(self._whose(name), self._versions, f"{key}:{number}", version, scope=key)
        return version

    def revise(self, name: str, fields: Callable[[], Json]) -> Json:
        """Add a version whose `fields` are worked out from what is stored, while nothing else can change that."""
        with self._store.database.write():
            self.change(name)
            return self.add(name, fields())

    def head(self, name: str) -> Json:
        head = self._documents.get(self._whose(name), self._heads, self._key(name))
        if head is None:
            raise self._missing(name)
        return head

    def change(self, name: str, **settings: object) -> Json:
        return self.edit(name, lambda _: settings)

    def edit(self, name: str, settings: Callable[[Json], Json]) -> Json:
        """Change the head by what `settings` makes of it, while nothing else can."""

        def changed(head: Json | None) -> Json:
            if head is None:
                raise self._missing(name)
            return head | settings(head) | {"updated_at": int(time.time())}

        return self._documents.update(self._whose(name), self._heads, self._key(name), changed)

    def version(self, name: str, number: str | None = None) -> Json:
        """Without a number, the latest."""
        if number in (None, "latest", "@latest"):
            found = next(iter(self.versions(name, Window(limit=1)).items), None)
        else:
            found = self._documents.get(self._whose(name), self._versions, f"{self._key(name)}:{number}")
        if found is None:
            self.head(name)
            raise NotFound(f"The {self._noun} {name!r} has no version {number!r}.", param="version")
        return found

    def heads(self, window: Window) -> Page[Json]:
        return self._documents.list(
            self._tenant, self._heads, self._keyed(window), scope=self._project, anyones=self._named_by_ids
        )

    def versions(self, name: str, window: Window) -> Page[Json]:
        self.head(name)
        return self._documents.list(self._whose(name), self._versions, self._keyed(window), scope=self._key(name))

    def delete(self, name: str) -> None:
        with self._store.database.write():
            whose = self._whose(name)
            if not self._documents.delete(whose, self._heads, self._key(name)):
                raise self._missing(name)
            self._documents.delete_scope(whose, self._versions, self._key(name))

    def delete_version(self, name: str, number: str) -> None:
        """The name goes with its last version."""
        with self._store.database.write():
            self.change(name)  # holds the head, so that no other version comes or goes meanwhile
            version = self.version(name, number)
            if self.versions(name, Window(limit=1)).has_more:
                self._documents.delete(self._whose(name), self._versions, self._key(version["id"]))
            else:
                self.delete(name)

    def _whose(self, name: str) -> str:
        """The actor under whose user this name's documents are stored."""
        if self._named_by_ids:
            return self._documents.acting_on(self._tenant, self._heads, self._key(name))
        return self._tenant

    def _key(self, name: str) -> str:
        return f"{self._project}/{name}"

    def _keyed(self, window: Window) -> Window:
        return replace(window, after=window.after and self._key(window.after))

    def _missing(self, name: str) -> NotFound:
        place = f" in the project {self._project!r}" if self._project else ""
        return NotFound(f"There is no {self._noun} {name[:128]!r}{place}.", param="name")


def checked_name(name: str, noun: str) -> str:
    if not _NAME.fullmatch(name):
        raise InvalidInput(f"The {noun}'s name must be up to 128 letters, digits, dots, _ and -.", param="name")
    return name
