"""Named snapshots. One is a fork that is never woken, and a sandbox that is made from it is a fork of that."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Response
from pydantic import BaseModel, Field

from cloche.api.dialects.e2b.sandboxes import CodeContext, Sandboxes
from cloche.api.kit.fields import Json
from cloche.api.kit.paging import gathered
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.errors import InvalidInput, NotFound, Unsupported
from cloche.core.paging import Window
from cloche.engine.dialect_state import DialectState
from cloche.engine.engine import Engine

router = new_router()
DEFAULT_TEMPLATES = ("base", "code-interpreter-v1")
_TAG = ":default"


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    id: str
    sandbox_id: str
    name: str
    environment: dict[str, str]
    contexts: tuple[CodeContext, ...]

    @property
    def ends_at(self) -> None:
        """It is kept as any container is, from its last use."""


class Snapshots(DialectState[Snapshot]):
    def __init__(self, engine: Engine, tenant: str) -> None:
        super().__init__(engine, tenant, "e2b_snapshot", Snapshot)

    def scope_of(self, record: Snapshot) -> str:
        return record.name

    def named(self, name: str) -> Snapshot | None:
        """The caller's own newest of that name, or else the one with that id."""
        if not (name := name.removesuffix(_TAG)) or name in DEFAULT_TEMPLATES:
            return None
        return self.find(self.newest_own(name) or name)


class NewSnapshot(BaseModel):
    name: str | None = Field(None, max_length=128, pattern=r"^[\w.:-]*$")
    memory: bool | None = None


async def _snapshots(engine: TheEngine, tenant: Tenant) -> Snapshots:
    return Snapshots(engine, tenant)


Ours = Annotated[Snapshots, Depends(_snapshots)]


@router.post("/sandboxes/{sandbox_id}/snapshots")
def create(sandbox_id: str, body: NewSnapshot, snapshots: Ours, engine: TheEngine, tenant: Tenant) -> Response:
    sandbox, name = Sandboxes(engine, tenant).get(sandbox_id), (body.name or "").removesuffix(_TAG)
    if body.memory is False:
        raise Unsupported("A snapshot without memory is not supported. Leave that option out.")
    if name and _is_runtime(engine, name):
        raise InvalidInput(f"{name} is the name of a runtime. Choose another.", param="name")
    snapshot = Snapshot(
        id=engine.containers.fork(tenant, sandbox.id).id,
        sandbox_id=sandbox.id,
        name=name,
        environment=sandbox.environment,
        contexts=sandbox.contexts,
    )
    return reply(_show(snapshots.add(snapshot)), 201)


@router.get("/snapshots")
def list_snapshots(
    snapshots: Ours,
    sandbox_id: Annotated[str, Query(alias="sandboxID")] = "",
    name: str = "",
    after: Annotated[str | None, Query(alias="nextToken")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    def show(snapshot_id: str) -> Json | None:
        snapshot = snapshots.find(snapshot_id)
        is_wanted = snapshot and sandbox_id in ("", snapshot.sandbox_id)
        return _show(snapshot) if snapshot and is_wanted else None

    scope = name.removesuffix(_TAG) or None
    page, following = gathered(lambda each: snapshots.ids(each, scope), Window(after, limit, "desc"), show, cursor=str)
    response = reply(page)
    if following:
        response.headers["x-next-token"] = following
    return response


@router.delete("/templates/{name}")
def delete(name: str, snapshots: Ours) -> Response:
    if (snapshot := snapshots.named(name)) is None:
        raise NotFound("There is no such snapshot.")
    snapshots.containers.delete(snapshots.tenant, snapshot.id)
    return Response(status_code=204)


@router.get("/templates/aliases/{name}")
def exists(name: str, snapshots: Ours, engine: TheEngine) -> Response:
    if not (_is_runtime(engine, name) or snapshots.named(name)):
        raise NotFound("There is no such runtime or snapshot.")
    return reply({"templateID": name, "public": False})


def _is_runtime(engine: Engine, name: str) -> bool:
    with suppress(NotFound, InvalidInput):
        return name in DEFAULT_TEMPLATES or bool(engine.runtimes.get(name))
    return False


def _show(snapshot: Snapshot) -> Json:
    return {"snapshotID": snapshot.id, "names": [snapshot.name + _TAG] if snapshot.name else []}
