"""The container that one answer works in: found from the history, or made when the first code needs it."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from cloche.agent.context.briefing import briefing
from cloche.agent.context.equipment import equipment
from cloche.agent.context.excerpt import attached
from cloche.agent.context.history import History
from cloche.agent.context.profiles import Profiles
from cloche.agent.context.reach import ReachBriefing
from cloche.agent.reports import Reports
from cloche.containers.notices import container_replaced, listed
from cloche.containers.service import Containers
from cloche.core.answers import CodeTool
from cloche.core.cancellation import Cancellation
from cloche.core.delivery import Delivery
from cloche.core.errors import ClocheError, NotFound
from cloche.core.executions import Cell, Execution, Notice, Output
from cloche.core.files import WORKSPACE, ContainerFile, Upload
from cloche.core.references import Evaluation, Reference, Value
from cloche.core.retention import Keep
from cloche.core.settings import Settings
from cloche.guard.budget import Budget
from cloche.models.port import Briefed

MAX_PROFILES = 8
"""Each new file costs a sandbox to profile, and room in the model's context."""
_MIN_TIMEOUT_S = 0.1
_DETACHED = Notice(
    "history_without_container",
    "The history that was sent names no container, so any variables and saved files of its earlier turns are not "
    "here. To keep them, send the same X-Cloche-Container header with each turn of a chat, or send each reply back "
    "whole, with its ids.",
)
# The way out is the caller's to take, and a model that read it would pass it on to the user.
_DETACHED_FOR_MODEL = replace(
    _DETACHED, message="Variables and saved files of earlier turns are not here. Make again whatever you need."
)


class AnswerContainer:
    """Making one checks the request and changes nothing. With `keep`, a container that it makes is automatic."""

    def __init__(
        self,
        settings: Settings,
        containers: Containers,
        tenant: str,
        interpreter: CodeTool,
        history: History,
        keep: Keep | None = None,
    ) -> None:
        self._limits, self._keep = settings.limits, keep
        self._may_install = bool(settings.package_index)
        self._containers, self._tenant, self._interpreter = containers, tenant, interpreter
        self.reports = Reports(containers, tenant)
        self.notices: tuple[Notice, ...] = ()
        self.container_id = self._find(history)
        if self.container_id is None:
            containers.memory_limit(interpreter.runtime, interpreter.memory_limit_bytes)
        self._reach = containers.reach_of_new(tenant, interpreter.network, interpreter.skills)
        self._is_granted = False
        asked_for = tuple(dict.fromkeys(interpreter.file_ids + attached(history.new)))
        self.file_ids = tuple(dict.fromkeys(history.file_ids + attached(history.known) + asked_for))
        present = {file.name for file in self._current_files()}
        self._waiting: list[Upload] = []
        # A container that has had an earlier attachment may since have changed or removed it.
        had = set(history.file_ids) - set(asked_for) if self.container_id and history.container_id else set()
        for file_id in self.file_ids:
            if file_id in had or any(name.startswith(f"{file_id}-") for name in present):
                continue
            try:
                self._waiting.append(containers.uploads.get(tenant, file_id))
            except NotFound:
                if file_id in asked_for:
                    raise

    def brief(self, profiles: Profiles, rows: int, max_chars: int) -> Briefed | None:
        if self.container_id:
            self.open()
        files = self.files_by_content()
        uploads = sorted((file for file in files if file.source == "user"), key=lambda file: -file.created_at)
        known = {}
        for file in uploads[:MAX_PROFILES]:
            with contextlib.suppress(ClocheError):  # the model can still look for itself
                known[file.path] = profiles.of(self._tenant, file.name, file.sha256 or "", rows=rows)
        variables = self._containers.variables(self._tenant, self.container_id) if self.container_id else ()
        told = [_DETACHED_FOR_MODEL if notice is _DETACHED else notice for notice in self.notices]
        briefed = briefing(files, known, variables, told, max_chars=max_chars)
        if self.container_id:
            self._reach = self._containers.reach(self._containers.get(self._tenant, self.container_id))
        reach = ReachBriefing(self._containers.granting, profiles, self._tenant, rows)
        return reach.before(briefed, self._reach, max_chars)

    def equipment(self) -> str:
        """What the model is told of its runtime."""
        if self.container_id is None:
            return equipment(self._containers.runtime_named(self._interpreter.runtime), self._may_install)
        return equipment(self._containers.runtime_of(self._tenant, self.container_id), self._may_install)

    def files(self) -> list[ContainerFile]:
        """What code would find in /mnt/data."""
        return self._current_files() + [_as_attached(upload) for upload in self._waiting]

    def files_by_content(self) -> list[ContainerFile]:
        """The same, each dated by when its bytes arrived, so that only other bytes count as replacing it."""
        files, since = self.files(), {}
        if self.container_id and any(file.source == "user" for file in files):
            with contextlib.suppress(NotFound):
                since = self._containers.unchanged_since(self._tenant, self.container_id)
        return [replace(file, created_at=since.get(file.path, file.created_at)) for file in files]

    def open(self) -> str:
        """The container's id, once it exists and holds the attachments."""
        wanted = self._interpreter
        if self.container_id is None:
            self.container_id = self._containers.create(
                self._tenant,
                name="auto",
                runtime=wanted.runtime,
                memory_limit_bytes=wanted.memory_limit_bytes,
                keep=self._keep,
                automatic=self._keep is not None,
                # So that they come again if this answer is not delivered. A detached history gets its own each time.
                told=tuple(notice for notice in self.notices if notice is not _DETACHED),
                network=wanted.network,
                skills=wanted.skills,
            ).id
        elif not self._is_granted and (wanted.network or wanted.skills is not None):
            container = self._containers.get(self._tenant, self.container_id)
            self._containers.regrant(self._tenant, container, wanted.network, wanted.skills)
        self._is_granted = True
        while self._waiting:
            self._containers.attach(self._tenant, self.container_id, self._waiting[0].id)
            del self._waiting[0]
        return self.container_id

    def run(
        self, run_id: str, cell: Cell, budget: Budget, on_output: Callable[[Output], None], cancellation: Cancellation
    ) -> Execution:
        limits = self._containers.runtime_of(self._tenant, self.open()).limits(self._limits)
        timeout_s = min(max(budget.remaining_s(time.monotonic()), _MIN_TIMEOUT_S), limits.timeout_s)
        cell = replace(cell, timeout_s=timeout_s, budget_bytes=budget.remaining_bytes)
        return self._containers.run(
            self._tenant, self.open(), cell, on_output=on_output, cancellation=cancellation, execution_id=run_id
        )

    def evaluate(self, references: Sequence[Reference], cancellation: Cancellation) -> Evaluation:
        """Every reference fails while a variable may be out of date and the model has not been told so."""
        evaluation = self._containers.evaluate(self._tenant, self.open(), references, cancellation)
        told_up_to = delivery.carries_up_to(self.open()) if (delivery := Delivery.current()) else 0
        if names := sorted(name for name, number in evaluation.doubted.items() if number > told_up_to):
            error = f"After a crash, these may be out of date: {listed(names)}. Make them again in a cell."
            return replace(evaluation, values=(Value(error=error),) * len(references))
        return evaluation

    def _current_files(self) -> list[ContainerFile]:
        return list(self._containers.current_files(self._tenant, self.container_id)) if self.container_id else []

    def _find(self, history: History) -> str | None:
        if self._interpreter.container_id is not None:
            return self._containers.get(self._tenant, self._interpreter.container_id).id
        if history.container_id is None:
            self.notices = (_DETACHED,) if history.is_detached else ()
            return None
        try:
            return self._containers.get(self._tenant, history.container_id).id
        except NotFound:
            self.notices = (container_replaced(attachments_return=bool(history.file_ids or attached(history.known))),)
            return None


def _as_attached(upload: Upload) -> ContainerFile:
    """An upload as it will appear. It has no id, because no container holds it yet."""
    return ContainerFile(
        id="",
        container_id="",
        path=f"{WORKSPACE}/{upload.id}-{upload.name}",
        bytes=upload.bytes,
        media_type=upload.media_type,
        sha256=upload.sha256,
        source="user",
        created_at=upload.created_at,
    )
