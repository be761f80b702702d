"""The one object that every way in holds: the parts of cloche, wired together and closed in order."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from cloche.core.answers import CodeTool, Conversation
from cloche.core.containers import HEADED, STANDARD_RUNTIME, Container
from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Settings
from cloche.engine.home import Home
from cloche.engine.views import chosen_alias
from cloche.runtimes.catalog import Catalog

if TYPE_CHECKING:
    from cloche.agent.context.profiles import Profiles
    from cloche.agent.service import Agent
    from cloche.cluster.node import Node
    from cloche.containers.grants.skills.library import Library
    from cloche.engine.files import Files
    from cloche.engine.questions import Questions
    from cloche.engine.runtimes import Runtimes


class Engine(Home):
    """`lasting` is true for a server, which keeps a warm pool, and false for one command.

    When `warm` names the standard runtime, it starts warming before the store is even imported, so the two overlap.
    """

    def __init__(self, settings: Settings, *, lasting: bool, warm: str | None = None) -> None:
        from cloche.sandbox.findings import require
        from cloche.sandbox.tiers import open_tier

        self._lock = threading.Lock()
        self._agent: Agent | None = None
        self._catalog = Catalog(settings)
        with ExitStack() as parts:
            self._tier = open_tier(settings, lasting=lasting)
            parts.callback(self._tier.close)
            if warm == STANDARD_RUNTIME:
                if not self._catalog.has_standard():
                    require(self._tier.diagnose())  # before the download, which would be in vain
                self._tier.prepare(self._catalog.get(warm))

            from cloche.containers.service import Containers

            super().__init__(settings)
            parts.callback(self._store.close)
            self.kept_longer = self._store.retention.serve() if lasting else 0
            """The containers and conversations that were promised longer than this server's retention."""
            self._catalog.use(self._store)
            self.node: Node | None = None
            """Where the database is shared, this process's place in the cluster. It is also `containers`."""
            if settings.database_url:
                from cloche.cluster import node

                self.node = node.Node(settings, self._store, self._tier, self._catalog)
            self.containers = self.node or Containers(settings, self._store, self._tier, self._catalog)
            parts.callback(self.containers.close)
            self._parts = parts.pop_all()

    # These are imported on first use, because running code with no model needs none of them.
    @cached_property
    def runtimes(self) -> "Runtimes":
        from cloche.engine.runtimes import Runtimes

        return Runtimes(self.settings, self._store, self._tier, self._catalog, self.containers)

    @cached_property
    def files(self) -> "Files":
        from cloche.engine.files import Files

        return Files(self._store, self.containers)

    @cached_property
    def questions(self) -> "Questions":
        from cloche.engine.questions import Questions

        return Questions(self._store, self.containers, self.agent)

    @cached_property
    def profiles(self) -> "Profiles":
        from cloche.agent.context.profiles import Profiles

        return Profiles(self._store, self.containers)

    @property
    def agent(self) -> "Agent":
        with self._lock:
            if self._agent is None:
                from cloche.agent.service import Agent

                self._agent = Agent(self.settings, self._store, self.containers, self.receipts, self.profiles)
                self._parts.callback(self._agent.close)
            return self._agent

    def skills(self, tenant: str) -> "Library":
        from cloche.containers.grants.skills.library import Library

        return Library(self._store, tenant)

    def expect_many_containers(self) -> None:
        """One that is not `lasting` keeps a warm pool from here on."""
        self._tier.become_lasting()

    def begin_serving(self) -> None:
        """A server that could run no code does not start. One that can joins its cluster, if it has one."""
        from cloche.engine.doctor import trial_run

        if not (trial := trial_run(self.settings, self._catalog, self._tier)).ok:
            raise IsolationUnavailable(f"{trial.detail} {trial.fix}".strip())
        if self.node:
            self.node.join()

    def open_container(self, tenant: str, tool: CodeTool) -> str:
        """The id of the container that the tool names or describes, with the tool's files in it."""
        from cloche.agent.container import AnswerContainer
        from cloche.agent.context.history import History

        return AnswerContainer(self.settings, self.containers, tenant, tool, History((), (), None, ())).open()

    def headed_container(self, tenant: str, name: str, tool: CodeTool) -> Container:
        """The one that `X-Cloche-Container` names. The tool describes it, if it has to be made."""
        return self.containers.by_alias(
            tenant, HEADED + name, name=name, runtime=tool.runtime, memory_limit_bytes=tool.memory_limit_bytes
        )

    def conversations_in(self, tenant: str, container_ids: Sequence[str]) -> dict[str, Conversation]:
        """The latest in each container that has one."""
        return self._store.conversations.of_containers(tenant, container_ids)

    def notebook(self, tenant: str, container_id: str) -> tuple[str, bytes]:
        """What people know the container as, if anything, and its history as a notebook."""
        from cloche.engine.notebooks import export_notebook

        conversation = self._store.conversations.of_container(tenant, container_id)
        name = chosen_alias(self.containers.get(tenant, container_id)) or (conversation.title if conversation else "")
        return name, export_notebook(self.containers, tenant, container_id)

    def check(self) -> None:
        """Raise what would keep a cell from being run and recorded now. It starts the mending of a damaged runtime."""
        self._store.keys.get("")
        self._store.database.check_writable()
        self._store.blobs.storage.check()
        self._tier.check(self._catalog.get())

    def close(self) -> None:
        """A clean stop: variables are stored and sandboxes ended. Safe to call twice."""
        with self._parts:
            if self.node and self._agent:
                self._agent.running.wait(self.node.drained_by)
