"""What all the containers of one process share."""

from dataclasses import dataclass

from cloche.containers.owned.lifecycle import Rules
from cloche.core.settings import Settings
from cloche.runtimes.catalog import Catalog
from cloche.sandbox.interface import Tier
from cloche.store.store import Store


@dataclass(frozen=True)
class Site:
    settings: Settings
    store: Store
    tier: Tier
    catalog: Catalog
    rules: Rules
