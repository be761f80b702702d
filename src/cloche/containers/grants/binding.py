"""Binds a container's grants to its sandbox, and gathers what came in for each execution to list."""

from collections import deque
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from cloche.containers import notices
from cloche.containers.grants.request import Call, Running
from cloche.containers.grants.vault import Values
from cloche.containers.owned.shared import Shared
from cloche.core.cancellation import Cancellation
from cloche.core.containers import Container, Limits
from cloche.core.executions import Cell, Notice
from cloche.core.grants import Grants, SharedFolder, granted
from cloche.core.parts import Received
from cloche.core.sharing import DATASETS
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.driver import Sandbox
from cloche.sandbox.requests import Connection

if TYPE_CHECKING:
    from cloche.containers.grants.datasets.reading import Reading
    from cloche.containers.grants.network.access import Access
    from cloche.containers.grants.skills.mounting import Unpacked

_MAX_NOTICES = 10
_NOTHING = Grants(), ()


class Binding:
    """One for each owned container or throwaway sandbox. Requests reach it from threads of their own.

    What serves a grant is imported only by a container that has it.
    """

    def __init__(self, shared: Shared, tenant: str) -> None:
        self._shared, self._tenant = shared, tenant
        self._container: Container | None = None
        self._received: deque[Received] = deque()
        self._notices: dict[Notice, None] = {}
        self._readings: list[Reading] = []
        self._unlisted: list[Received] = []
        self._access: Access | None = None
        # One value, so that no request sees one policy's secrets with another's values.
        self._terms: tuple[Grants, Values | None] = _NOTHING
        self.variables: tuple[tuple[str, str], ...] = ()
        """What code needs in its environment to use the proxy."""
        self.running: Running | None = None
        self.waking: Cancellation | None = None
        """Ends the requests that are made while a snapshot loads."""

    @property
    def grants(self) -> Grants:
        return self._terms[0]

    def start(
        self, runtime: Runtime, limits: Limits, container: Container | None, datasets: tuple[str, ...] = ()
    ) -> Sandbox:
        """A fresh sandbox, with what the container is granted. One with no container has only these `datasets`."""
        self._runtime, self._access, self._readings = runtime, None, []
        self.rebind(container)
        folders = self._dataset_folders(self.grants.datasets if container else datasets)
        skills = self._unpacked_skills() if self.grants.skills else None
        self._unlisted = skills.received if skills else []
        sandbox = None
        try:
            sandbox = self._shared.tier.start(runtime, limits, (*folders, *(skills.folders if skills else ())))
            sandbox.serve_with(self._serve, as_proxy=self.grants.network is not None)
        except BaseException:
            if sandbox:
                sandbox.close()
            if skills:
                skills.remove()
            raise
        if skills:
            sandbox.on_close(skills.remove)
        return sandbox

    def rebind(self, container: Container | None) -> None:
        """Hosts and secrets can change under an awake sandbox. Folders cannot, nor can it gain a network."""
        granting, grants = self._shared.granting, Grants()
        if container:
            grants = granted(self._shared.settings, self._tenant, container.network, container.skills)
        values: Values | None = ()
        if granting.recording:
            grants = replace(grants, network=granting.recording.network)
        elif container and grants.network:
            values = granting.vault.find(container)
        self._container, self._terms = container, (grants, values)
        self._notices = {notice: None for notice in list(self._notices) if notice.code != "secrets_lost"}
        if values is None and grants.network:
            self._tell(notices.secrets_lost(dict.fromkeys(secret.name for secret in grants.network.secrets)))

    def begin(self, running: Running, sandbox: Sandbox, *, was_at_work: bool) -> Cell:
        """Before a cell. Returns it as it is to be run."""
        self.running = running
        if self._unlisted:  # a sandbox's first cell lists its skills
            self._received += self._unlisted
            self._unlisted = []
        for reading in self._readings:
            reading.begin(was_at_work=was_at_work)
        self.renew_network(sandbox)
        return replace(running.cell, env=self.variables + running.cell.env) if self.variables else running.cell

    def renew_network(self, sandbox: Sandbox) -> None:
        """Before a cell or a command."""
        if not (network := self.grants.network):
            self.variables = ()
            return
        from cloche.containers.grants.network.access import Access

        self._access = self._access or Access(self._shared.settings.policy_of(self._tenant))
        self.variables = self._access.prepare(network, sandbox.workspace)

    def end(self) -> None:
        self.running = None
        for reading in self._readings:
            self._received += reading.end()

    def take_received(self) -> list[Received]:
        return [self._received.popleft() for _ in range(len(self._received))]

    def take_notices(self) -> list[Notice]:
        told, self._notices = self._notices, {}
        return list(told)

    def _tell(self, notice: Notice) -> None:
        if len(self._notices) < _MAX_NOTICES:
            self._notices[notice] = None

    def _unpacked_skills(self) -> "Unpacked":
        from cloche.containers.grants.skills.mounting import Unpacked

        unpacked = Unpacked(self._shared.store, self._shared.settings.home, self._tenant, self.grants.skills)
        for path in unpacked.missing:
            self._tell(notices.skill_missing(path, "its stored copy is damaged"))
        return unpacked

    def _dataset_folders(self, names: tuple[str, ...]) -> tuple[SharedFolder, ...]:
        """One that cannot be shared just now is left out, so that code which does not need it still runs."""
        for name in names:
            from cloche.containers.grants.datasets.reading import Reading
            from cloche.containers.grants.datasets.watching import Unshareable

            try:
                self._readings.append(Reading(self._shared.granting.dataset(name), f"{DATASETS}/{name}"))
            except Unshareable as error:
                self._tell(notices.dataset_missing(f"{DATASETS}/{name}", str(error)))
        return tuple(SharedFolder(reading.folder.source, reading.target) for reading in self._readings)

    def _serve(self, connection: Connection) -> None:
        grants, values = self._terms
        call = Call(
            settings=self._shared.settings,
            store=self._shared.store,
            granting=self._shared.granting,
            tenant=self._tenant,
            user=self._container.user if self._container else None,
            container_id=self._container.id if self._container else None,
            runtime=self._runtime,
            grants=grants,
            running=self.running,
            cancellation=connection.cancellation,
            note=self._received.append,
            tell=self._tell,
        )

        def give_up() -> None:
            connection.blame_host("it was interrupted")
            connection.end()

        waking = None if call.running else self.waking
        with waking.calling(give_up) if waking else nullcontext():
            if connection.door == "requests":
                from cloche.containers.grants.answering import answer

                answer(connection, call, len(self._received))
            elif self._access:
                from cloche.containers.grants.network.proxy import Proxy

                Proxy(connection, call, self._access, values).serve(len(self._received))
