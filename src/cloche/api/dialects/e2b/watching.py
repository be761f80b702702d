"""`files.watch_dir`: polled by the synchronous SDK, and streamed to the others."""

import time
from contextlib import suppress
from typing import Annotated

from fastapi import Header, Response
from pydantic import BaseModel, Field

from cloche.api.dialects.e2b import connect
from cloche.api.dialects.e2b.access import by_token
from cloche.api.dialects.e2b.files import RPC, Files, show
from cloche.api.dialects.e2b.sandboxes import Sandboxes, absolute
from cloche.api.kit.fields import Json, checked
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Body, new_router
from cloche.api.kit.workers import Emit
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError
from cloche.engine.file_system import Change

router = new_router(by_token, prefix=RPC)
# A watcher's id says whether its events are to have entries, so nothing about it is stored.
_WITH_ENTRIES = "+entries"
_POLL_S, _GATHER_S = 1, 0.01


class Watch(BaseModel):
    path: str = ""
    recursive: bool = False
    with_entries: bool = Field(False, alias="includeEntry")


class Watcher(BaseModel):
    id: str = Field(alias="watcherId", max_length=100)


@router.post("/CreateWatcher")
def create(body: Watch, files: Files) -> Response:
    watcher_id = files.watch(absolute(body.path), recursive=body.recursive)
    return reply({"watcherId": watcher_id + _WITH_ENTRIES * body.with_entries})


@router.post("/GetWatcherEvents")
def events(body: Watcher, files: Files) -> Response:
    changes = files.changes(body.id.removesuffix(_WITH_ENTRIES), with_entries=body.id.endswith(_WITH_ENTRIES))
    return reply({"events": list(map(_event, changes))})


@router.post("/RemoveWatcher")
def remove(body: Watcher, files: Files) -> Response:
    files.unwatch(body.id.removesuffix(_WITH_ENTRIES))
    return reply({})


@router.post("/WatchDir")
def stream(
    body: Body, files: Files, connect_timeout_ms: Annotated[int | None, Header(gt=0, lt=10**10)] = None
) -> Response:
    asked = checked(Watch, connect.opened(body), ())
    limit_s = connect_timeout_ms / 1000 if connect_timeout_ms else files.engine.settings.session_lifetime_s
    # Before the stream, since the SDK takes no keep-alive before its first event.
    watcher_id = files.watch(absolute(asked.path), recursive=asked.recursive)

    def work(emit: Emit, left: Cancellation) -> None:
        deadline_s = time.monotonic() + limit_s
        try:
            emit(connect.message({"start": {}}))
            while not left.wait(_GATHER_S) and time.monotonic() < deadline_s:
                for change in files.changes(watcher_id, with_entries=asked.with_entries, wait_s=_POLL_S):
                    emit(connect.message({"filesystem": _event(change)}))
            emit(connect.end("deadline_exceeded", "The watcher ran out of time"))
        finally:
            with suppress(ClocheError):
                files.unwatch(watcher_id)

    return connect.stream(work, Sandboxes(files.engine, files.tenant), files.container_id, {"keepalive": {}})


def _event(change: Change) -> Json:
    entry = {"entry": show(change.entry)} if change.entry else {}
    return {"name": change.name, "type": f"EVENT_TYPE_{change.kind.upper()}", **entry}
