"""Running code, with the files that the call names put in first."""

import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cache

from fastapi import Request, Response
from pydantic import AliasChoices, BaseModel, Field

from cloche.api.dialects.librechat.auth import by_token_or_key
from cloche.api.dialects.librechat.sessions import Session, Sessions, TheSessions, Use, id_of
from cloche.api.kit.attachments import basename
from cloche.api.kit.fields import Json, Label
from cloche.api.kit.outputs import remarks, stderr_of, stdout_of
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import new_router
from cloche.api.kit.workers import folded
from cloche.core.cancellation import Cancellation
from cloche.core.delivery import Delivery
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.executions import Cell
from cloche.core.filenames import as_typed, checked_path
from cloche.core.files import ContainerFile
from cloche.core.verdicts import WHY_BLOCKED, ArtifactVerdict

MAX_FILES = 1000
_MAX_SKIPPED_NAMED = 20
router = new_router(by_token_or_key)


class FileReference(BaseModel):
    id: Label
    name: str
    storage_session_id: Label = Field(validation_alias=AliasChoices("storage_session_id", "session_id"))


class NewExecution(BaseModel):
    lang: Label
    code: str
    args: list[str] | None = None
    session_id: Label | None = None
    runtime_session_hint: str | None = None
    files: list[FileReference] | None = Field(None, max_length=MAX_FILES)


@router.post("/exec")
async def execute(body: NewExecution, request: Request, sessions: TheSessions) -> Response:
    # With a budget, the charts that a cell only shows are kept as files, which is how LibreChat takes them.
    cell = _cell(body, sessions.engine.settings.policy_of(sessions.tenant).budget_bytes)
    return await folded(request, lambda cancellation: reply(_run(sessions, body, cell, cancellation)))


def _cell(body: NewExecution, budget_bytes: int) -> Cell:
    if body.lang in ("bash", "sh"):
        start = f"set -- {shlex.join(body.args)}; " if body.args else ""
        return Cell(start + body.code, "shell", budget_bytes=budget_bytes)
    if body.lang in ("py", "python"):
        start = f"__import__('sys').argv[1:] = {body.args!r}\n" if body.args else ""
        return Cell(start + body.code, budget_bytes=budget_bytes)
    raise Unsupported(f"cloche runs py and bash, not {body.lang!r}.", param="lang")


def _run(sessions: Sessions, body: NewExecution, cell: Cell, cancellation: Cancellation) -> Json:
    containers, source_of = sessions.engine.containers, cache(sessions.get)
    inputs = {
        checked_path(as_typed(each.name)).decode(): (source := source_of(each.storage_session_id), source.file(each.id))
        for each in body.files or ()
    }
    session = _session(sessions, body)
    if inputs:
        _put_in(session, inputs)
    with Delivery().opened():  # whether the reply has a place for notices is known only afterwards
        execution = containers.run(session.owner, session.container_id, cell, cancellation=cancellation)
    stdout, stderr = stdout_of(execution), stderr_of(execution)
    made = (*execution.files, *execution.charts)
    blocked = [file for file in made if file.verdict is not ArtifactVerdict.ACCEPTED]
    # LibreChat reads a file with `cat`, and takes stderr with no stdout for a failure. Notices then wait for a reply.
    if stdout or stderr:
        stderr += remarks(execution) + "".join(map(_why_blocked, blocked[:_MAX_SKIPPED_NAMED]))
        containers.hand_out(session.owner, execution)
    return {
        "session_id": session.id,
        "stdout": stdout,
        "stderr": stderr,
        "files": [_reference(session, file) for file in made if file.verdict is ArtifactVerdict.ACCEPTED],
        "deleted_files": _deleted(session, [*inputs]) if inputs else [],
        **({"artifact_truncation": _left_out(blocked)} if blocked else {}),
    }


def _session(sessions: Sessions, body: NewExecution) -> Session:
    if body.runtime_session_hint:
        return sessions.hinted(body.runtime_session_hint)
    earlier = sessions.find(body.session_id) if body.session_id and body.session_id.startswith(Use.RUN) else None
    return earlier or sessions.new(Use.RUN)


def _put_in(session: Session, inputs: dict[str, tuple[Session, ContainerFile]]) -> None:
    containers = session.engine.containers
    there = {file.name: file.sha256 for file in containers.current_files(session.owner, session.container_id)}
    for name, (source, file) in inputs.items():
        if there.get(name) != file.sha256:
            containers.put_copy(session.owner, session.container_id, name, source.owner, file)


def _deleted(session: Session, names: Sequence[str]) -> list[str]:
    left = {file.name for file in session.engine.containers.current_files(session.owner, session.container_id)}
    return [name for name in names if name not in left]


def _reference(session: Session, file: ContainerFile) -> Json:
    """LibreChat sends the name back with each later call, so one that would then be refused is changed now."""
    try:
        name = checked_path(as_typed(file.name)).decode()
    except InvalidInput:
        name = basename(file)
    return {"id": id_of(file), "name": name, "storage_session_id": session.id}


def _why_blocked(file: ContainerFile) -> str:
    return f"cloche: {file.name} cannot be delivered: {WHY_BLOCKED[file.verdict]}.\n"


def _left_out(blocked: Sequence[ContainerFile]) -> Json:
    """LibreChat tells its model of these."""
    reasons = Counter("size" if file.verdict is ArtifactVerdict.OVERSIZED else "unreadable" for file in blocked)
    skipped = [file.name for file in blocked[:_MAX_SKIPPED_NAMED]]
    return {"code": "artifact_truncated", "reasons": dict(reasons), "skipped": skipped, "skipped_count": len(blocked)}
