"""For each container, the last execution whose notices were delivered. Any process may say so, owner or not."""

import threading
from contextlib import suppress
from dataclasses import dataclass

from cloche.core.errors import ClocheError
from cloche.store.records.documents import Documents
from cloche.store.sql.database import Database

_KIND = "heard"


class Hearings:
    """Writes are not synced: if one is lost, the caller only gets a notice twice."""

    def __init__(self, database: Database, documents: Documents) -> None:
        self._database, self._documents = database, documents
        # The caller's next request can arrive before the write has ended.
        self._unstored: dict[str, int] = {}
        self._noting, self._storing = threading.Lock(), threading.Lock()

    def noted(self, container_id: str) -> int:
        """The last execution that this process delivered but has not yet stored as such, or 0."""
        return self._unstored.get(container_id, 0)

    def stored(self, tenant: str, container_id: str) -> int:
        return int((self._documents.get(tenant, _KIND, container_id) or {}).get("number", 0))

    def note(self, container_id: str, number: int) -> None:
        with self._noting:
            self._unstored[container_id] = number

    def store(self, tenant: str, container_id: str) -> None:
        with self._storing:
            if (number := self._unstored.get(container_id)) is None:
                return
            with suppress(ClocheError), self._database.write(synced=False):
                if not 0 < number <= self.stored(tenant, container_id):
                    self._documents.put(tenant, _KIND, container_id, {"number": number}, container_id=container_id)
            with self._noting:
                if self._unstored[container_id] == number:
                    del self._unstored[container_id]


@dataclass(frozen=True)
class StoredHearing:
    hearings: Hearings
    tenant: str
    container_id: str
    number: int

    def note(self, *, heard: bool) -> None:
        self.hearings.note(self.container_id, self.number if heard else 0)

    def store(self) -> None:
        self.hearings.store(self.tenant, self.container_id)
