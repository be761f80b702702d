"""The one object that every way in holds: the parts of cloche, wired together and closed in order."""

import threading
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Self

from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.settings import Settings
from cloche.runtimes.catalog import Catalog

if TYPE_CHECKING:
    from cloche.agent.context.profiles import Profiles
    from cloche.agent.service import Agent
    from cloche.cluster.node import Node
    from cloche.receipts.issuing import Receipts


class Engine:
    """`lasting` is true for a server, which keeps a warm pool, and false for one command.

    When `warm` names the standard runtime, it starts warming before the store is even imported, so the two overlap.
    """

    def __init__(self, settings: Settings, *, lasting: bool, warm: str | None = None) -> None:
        from cloche.sandbox.tiers import open_tier

        self.settings = settings
        self._lock = threading.Lock()
        self._agent: Agent | None = None
        self.catalog = Catalog(settings)
        with ExitStack() as parts:
            self.tier = open_tier(settings, lasting=lasting)
            parts.callback(self.tier.close)
            if warm == STANDARD_RUNTIME:
                self.tier.prepare(self.catalog.get(warm))

            from cloche.containers.service import Containers
            from cloche.store.store import Store

            self.store = Store(settings)
            parts.callback(self.store.close)
            self.kept_longer = self.store.retention.serve() if lasting else 0
            """The containers and conversations that were promised longer than this server's retention."""
            self.catalog.use(self.store)
            self.node: Node | None = None
            """Where the database is shared, this process's place in the cluster. It is also `containers`."""
            if settings.database_url:
                from cloche.cluster import node

                self.node = node.Node(settings, self.store, self.tier, self.catalog)
            self.containers = self.node or Containers(settings, self.store, self.tier, self.catalog)
            parts.callback(self.containers.close)
            self._parts = parts.pop_all()

    # These are imported on first use, because running code with no model needs none of them.
    @cached_property
    def receipts(self) -> "Receipts":
        from cloche.receipts.issuing import Receipts

        return Receipts(self.settings, self.store)

    @cached_property
    def profiles(self) -> "Profiles":
        from cloche.agent.context.profiles import Profiles

        return Profiles(self.store, self.containers)

    @property
    def agent(self) -> "Agent":
        with self._lock:
            if self._agent is None:
                from cloche.agent.service import Agent

                self._agent = Agent(self.settings, self.store, self.containers, self.receipts, self.profiles)
                self._parts.callback(self._agent.close)
            return self._agent

    def close(self) -> None:
        """A clean stop: variables are stored and sandboxes ended. Safe to call twice."""
        with self._parts:
            if self.node and self._agent:
                self._agent.await_answers(self.node.drained_by)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
