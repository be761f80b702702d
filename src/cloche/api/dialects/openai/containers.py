"""Containers and their files."""

from dataclasses import dataclass
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from cloche.api.dialects.openai.files import BYTES, FILE_FIELD
from cloche.api.dialects.openai.skills import read_skills
from cloche.api.kit.attachments import Files
from cloche.api.kit.container_shapes import ContainerFileObject, ContainerObject, show_container, show_file
from cloche.api.kit.fields import Label
from cloche.api.kit.network import read_policy
from cloche.api.kit.paging import Paging, Sought
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, engine_and_tenant, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, Listing, listing
from cloche.api.kit.uploads import is_multipart, received_form
from cloche.api.kit.workers import folded
from cloche.core.containers import NAMED, STANDARD_RUNTIME, Container, ContainerSearch, SoughtState
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.executions import Notice
from cloche.core.files import WORKSPACE
from cloche.core.retention import DAY_S, Keep, Term
from cloche.core.sizes import parse_size
from cloche.engine.engine import Engine

router = new_router(tags=["Containers"], responses=ERRORS)

MAX_FILE_IDS = 256
_FILE_OR_ID = {
    "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": FILE_FIELD}}},
    "application/json": {
        "schema": {"type": "object", "required": ["file_id"], "properties": {"file_id": {"type": "string"}}}
    },
}


class ExpiresAfter(BaseModel):
    """The container is deleted this long after its last use."""

    anchor: Literal["last_active_at"] = "last_active_at"
    minutes: int = Field(ge=1, le=10**9)


class NewContainer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Label = ""
    alias: Label | None = Field(
        default=None, min_length=1, description="Unique for its user. Posting it again finds it."
    )
    runtime: Label = STANDARD_RUNTIME
    file_ids: list[Label] | None = Field(default=None, max_length=MAX_FILE_IDS)
    memory_limit: Label | None = Field(default=None, examples=["1g"])
    expires_after: ExpiresAfter | None = None
    network_policy: dict[str, Any] | None = Field(default=None, examples=[{"type": "disabled"}])
    skills: list[dict[str, Any]] | None = None


@dataclass(frozen=True, kw_only=True)
class NewContainerObject(ContainerObject):
    notices: list[Notice]


@dataclass(frozen=True)
class ConversationLabel:
    id: str
    title: str


@dataclass(frozen=True, kw_only=True)
class ListedContainerObject(ContainerObject):
    conversation: ConversationLabel | None


def memory_limit_bytes(text: str | None, param: str = "memory_limit") -> int | None:
    try:
        return None if text is None else parse_size(text)
    except ValueError as error:
        raise InvalidInput(f"Invalid {param}: {error}.", code="invalid_value", param=param) from None


@router.post("/containers", response_model=NewContainerObject)
async def create_container(request: Request, body: NewContainer | None = None) -> Response:
    engine, tenant = engine_and_tenant(request)
    return await folded(request, lambda _: _create(engine, tenant, body or NewContainer()))


def _create(engine: Engine, tenant: str, body: NewContainer) -> Response:
    network, skills = read_policy(body.network_policy), read_skills(body.skills)
    containers, keep = engine.containers, _keep(body.expires_after, engine.settings.retention_days)
    # Looked up first, so that a wrong id leaves no container behind.
    uploads = [containers.uploads.get(tenant, file_id) for file_id in body.file_ids or ()]
    limit = memory_limit_bytes(body.memory_limit)
    options: dict[str, Any] = {"name": body.name, "runtime": body.runtime, "memory_limit_bytes": limit, "keep": keep}
    options |= {"network": network, "skills": skills}
    notices = []
    if not body.alias:
        container = containers.create(tenant, **options)
    elif found := containers.find(tenant, NAMED + body.alias):
        container = containers.regrant(tenant, found, network, skills)
        if keep and keep.seconds != found.keep.seconds:
            notices.append(Notice("hint_not_applied", "The container exists, and keeps the expires_after that it has."))
    else:
        notices += filter(None, [containers.notice_of_expiry(tenant, NAMED + body.alias)])
        container = containers.by_alias(tenant, NAMED + body.alias, **options)
    for upload in uploads:
        containers.attach(tenant, container.id, upload.id)
    return reply(NewContainerObject(**vars(show_container(container)), notices=notices))


def _keep(asked: ExpiresAfter | None, retention_days: float | None) -> Keep | None:
    if asked and retention_days and asked.minutes * 60 > retention_days * DAY_S:
        raise Unsupported(
            f"This server keeps a container for at most {retention_days:g} days after its last use "
            "(CLOCHE_RETENTION_DAYS). Ask for less.",
            param="expires_after",
        )
    return Keep(Term.CHOSEN, asked.minutes * 60) if asked else None


@router.get("/containers", response_model=Listing[ListedContainerObject])
def list_containers(
    window: Paging,
    engine: TheEngine,
    tenant: Tenant,
    name: str | None = None,
    q: Sought = None,
    user: Sought = None,
    runtime: Sought = None,
    state: SoughtState | None = None,
    sort: Literal["created", "last_used", "memory"] = "created",
) -> Response:
    """`q` is part of a name, an alias or an id."""
    search = ContainerSearch(name=name, text=q, user=user, runtime=runtime, state=state, sort=sort)
    page = engine.containers.list(tenant, window, search)
    conversations = engine.conversations_in(tenant, [container.id for container in page.items])

    def show(container: Container) -> ListedContainerObject:
        found = conversations.get(container.id)
        label = ConversationLabel(found.id, found.title) if found else None
        return ListedContainerObject(**vars(show_container(container)), conversation=label)

    return listing(page, show)


@router.get("/containers/{container_id}", response_model=ContainerObject)
def retrieve_container(container_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(show_container(engine.containers.get(tenant, container_id)))


@router.delete("/containers/{container_id}", response_model=Deleted)
def delete_container(container_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    engine.containers.delete(tenant, container_id)
    return reply(Deleted(container_id, "container.deleted"))


@router.post(
    "/containers/{container_id}/files",
    response_model=ContainerFileObject,
    openapi_extra={"requestBody": {"required": True, "content": _FILE_OR_ID}},
)
async def add_container_file(container_id: str, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """An upload appears as /mnt/data/NAME, and a file attached by id as /mnt/data/{file-id}-NAME."""
    containers = engine.containers
    await run_in_threadpool(containers.get, tenant, container_id)
    if is_multipart(request):
        async with received_form(request) as form:
            if form.files or "file_id" not in form.fields:
                part = form.file()
                name = part.filename.removeprefix(f"{WORKSPACE}/")
                file = await run_in_threadpool(containers.put_file, tenant, container_id, name, part.content)
                return reply(show_file(file))
        fields: object = form.fields
    else:
        fields = await request.json()
    file_id = fields.get("file_id") if isinstance(fields, dict) else None
    if not isinstance(file_id, str) or not file_id.isprintable():
        raise InvalidInput("Send a multipart `file`, or JSON with the `file_id` of an upload.", param="file_id")
    return reply(show_file(await run_in_threadpool(containers.attach, tenant, container_id, file_id)))


@router.get("/containers/{container_id}/files", response_model=Listing[ContainerFileObject])
def list_container_files(container_id: str, window: Paging, engine: TheEngine, tenant: Tenant) -> Response:
    return listing(engine.containers.files(tenant, container_id, window), show_file)


@router.get("/containers/{container_id}/files/{file_id}", response_model=ContainerFileObject)
def retrieve_container_file(container_id: str, file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(show_file(Files(engine, tenant).within(container_id, file_id)))


@router.get("/containers/{container_id}/files/{file_id}/content", response_class=Response, responses={200: BYTES})
def download_container_file(container_id: str, file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    files = Files(engine, tenant)
    return files.download(files.within(container_id, file_id).id)


@router.delete("/containers/{container_id}/files/{file_id}", response_model=Deleted)
def delete_container_file(container_id: str, file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    engine.containers.delete_file(tenant, container_id, file_id)
    return reply(Deleted(file_id, "container.file.deleted"))
