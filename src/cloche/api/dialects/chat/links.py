"""Links that open one file or one trace with no key: making them, finding them in a text, and serving them."""

import re
import time
from dataclasses import dataclass
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from cloche.api.dialects.chat.traces import trace_page
from cloche.api.kit.attachments import basename
from cloche.api.kit.downloads import download
from cloche.api.kit.replies import own_url
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.callers import Caller
from cloche.core.errors import NotFound
from cloche.core.files import ContainerFile
from cloche.engine.engine import Engine

PREFIX = "/links"
ID_PREFIX = "chatcmpl-"
TRACE_PATH = re.compile(rf"{PREFIX}/traces/({ID_PREFIX}[0-9a-f]{{32}})\?token=")
_LINK = re.compile(rf"\]\(https?://[^\s()]{{1,500}}?{PREFIX}/(?:files|charts|traces)/[^\s()]{{1,2000}}\)")


@dataclass(frozen=True)
class Linker:
    """Makes the links of one reply."""

    engine: Engine
    tenant: str
    request: Request

    def to_file(self, file: ContainerFile) -> str:
        kind = "files" if _is_in_the_workspace(self.engine, self.tenant, file) else "charts"
        return self._signed(f"{PREFIX}/{kind}/{file.id}/{basename(file)}")

    def to_trace(self, answer_id: str) -> str:
        return self._signed(f"{PREFIX}/traces/{answer_id}")

    def _signed(self, path: str) -> str:
        start = (self.engine.settings.public_url or own_url(self.request, "")).rstrip("/")
        return f"{start}{quote(path)}?token={quote(self.engine.links.token(self.tenant, path, time.time()))}"


def without_addresses(text: str) -> str:
    """For a replayed reply. A model would copy its tokens, or make up others like them."""
    return _LINK.sub("]()", text)


async def _by_signature(request: Request) -> Caller:
    token, links = request.query_params.get("token", ""), request.app.state.engine.links
    return Caller(await run_in_threadpool(links.tenant_of, token, request.scope["path"], time.time()))


router = new_router(_by_signature)


@router.get("/files/{file_id}/{name}")
def open_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """When code removes a file its versions stay on record, but to a chat's user it is deleted."""
    file = _file(engine, tenant, file_id)
    if not _is_in_the_workspace(engine, tenant, file):
        raise _deleted("file")
    return _sent(engine, tenant, file)


@router.get("/charts/{file_id}/{name}")
def open_chart(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """A picture that was only shown, and so was never in the workspace."""
    return _sent(engine, tenant, _file(engine, tenant, file_id))


@router.get("/traces/{reply_id}")
def open_trace(reply_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    if (answer := engine.questions.on_record(tenant, reply_id)) is None:
        raise _deleted("answer")
    return trace_page(engine.questions.turn_of(tenant, answer))


def _file(engine: Engine, tenant: str, file_id: str) -> ContainerFile:
    try:
        file = engine.containers.file(tenant, file_id)
        engine.containers.get(tenant, file.container_id)  # which knows whether it has expired
    except NotFound:
        raise _deleted("file") from None
    return file


def _is_in_the_workspace(engine: Engine, tenant: str, file: ContainerFile) -> bool:
    try:
        engine.containers.file_at(tenant, file.container_id, file.path)
    except NotFound:
        return False
    return True


def _sent(engine: Engine, tenant: str, file: ContainerFile) -> Response:
    content = engine.containers.open_file(tenant, file.id)
    return download(content, name=basename(file), size=file.bytes, media_type=file.media_type)


def _deleted(what: str) -> NotFound:
    return NotFound(f"This {what} has been deleted, or has passed its retention.")
