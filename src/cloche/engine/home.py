"""The use cases that need only what is stored, so that a command such as `cloche keys` starts no sandbox."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from cloche.core.settings import Settings
from cloche.engine.keys import Keys
from cloche.engine.presets import Versions
from cloche.engine.reports import Reports
from cloche.engine.sign_ins import SignIns

if TYPE_CHECKING:
    from cloche.engine.links import Links
    from cloche.receipts.issuing import Receipts


class Home:
    def __init__(self, settings: Settings) -> None:
        from cloche.store.store import Store  # slow to import, and an engine warms its sandbox meanwhile

        self.settings, self._store = settings, Store(settings)
        self.keys, self.reports = Keys(settings, self._store), Reports(self._store)
        self.sign_ins, self.retention = SignIns(settings, self._store), self._store.retention

    @cached_property
    def receipts(self) -> "Receipts":
        from cloche.receipts.issuing import Receipts

        return Receipts(self.settings, self._store)

    @cached_property
    def links(self) -> "Links":
        from cloche.engine.links import Links

        return Links(self.settings, self._store)

    def presets(
        self, tenant: str, dialect: str, noun: str, project: str = "", *, named_by_ids: bool = False
    ) -> Versions:
        return Versions(self._store, tenant, dialect, noun, project, named_by_ids=named_by_ids)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
