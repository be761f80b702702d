"""Running code in a container, and looking after the interpreter that runs it."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from cloche.api.kit.container_shapes import ContainerObject, show_container
from cloche.api.kit.paging import Paging
from cloche.api.kit.replies import SSE, reply
from cloche.api.kit.routing import Tenant, TheEngine, engine_and_tenant, new_router
from cloche.api.kit.shapes import ERRORS, Listing, heavy_listing
from cloche.api.kit.workers import Emit, PushedStream, folded
from cloche.api.native.events import error_event, execution_event, output_event
from cloche.core.cancellation import Cancellation
from cloche.core.errors import NotFound
from cloche.core.executions import Cell, Language, Variable
from cloche.engine.views import Execution, execution_document

router = new_router(tags=["Executions"], responses=ERRORS)


class NewExecution(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    code: str = Field(examples=["1 + 1"])
    language: Language = "python"
    timeout_s: float | None = Field(None, gt=0)
    stream: bool | None = False


@dataclass(frozen=True, kw_only=True)
class ExecutionObject(Execution):
    object: Literal["container.execution"]


@router.post(
    "/containers/{container_id}/executions", response_model=ExecutionObject, responses={200: {"content": {SSE: {}}}}
)
async def run_code(container_id: str, body: NewExecution, request: Request) -> Response:
    """Every way that a cell can end is a 200. A stream has `output` events, then one `execution` or `error`."""
    engine, tenant = engine_and_tenant(request)
    containers, cell = engine.containers, Cell(body.code, body.language, body.timeout_s)

    def whole(cancellation: Cancellation) -> Response:
        return reply(execution_document(containers.run(tenant, container_id, cell, cancellation=cancellation)))

    def live(emit: Emit, cancellation: Cancellation) -> None:
        execution = containers.run(
            tenant, container_id, cell, on_output=lambda output: emit(output_event(output)), cancellation=cancellation
        )
        emit(execution_event(execution))

    return PushedStream(live, failure=error_event) if body.stream else await folded(request, whole)


@router.get("/containers/{container_id}/executions", response_model=Listing[ExecutionObject])
def list_executions(container_id: str, window: Paging, engine: TheEngine, tenant: Tenant) -> Response:
    return heavy_listing(partial(engine.containers.executions, tenant, container_id), window, execution_document)


@router.get("/containers/{container_id}/executions/{execution_id}", response_model=ExecutionObject)
def retrieve_execution(container_id: str, execution_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    execution = engine.containers.execution(tenant, execution_id)
    if execution is None or execution.container_id != container_id:
        raise NotFound("This container has no such execution.", param="execution_id")
    return reply(execution_document(execution))


@router.get("/containers/{container_id}/variables", response_model=Listing[Variable])
def list_variables(container_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(Listing(data=list(engine.containers.variables(tenant, container_id))))


@router.post("/containers/{container_id}/interrupt", response_model=ContainerObject)
def interrupt(container_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """Ends the running cell as `cancelled`. Variables are kept."""
    engine.containers.interrupt(tenant, container_id)
    return reply(show_container(engine.containers.get(tenant, container_id)))


@router.post("/containers/{container_id}/hibernate", response_model=ContainerObject)
def hibernate(container_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """Stores a snapshot and drops the sandbox. The next cell wakes it."""
    engine.containers.hibernate(tenant, container_id)
    return reply(show_container(engine.containers.get(tenant, container_id)))


@router.post("/containers/{container_id}/fork", response_model=ContainerObject)
def fork(container_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """A new container with the same files, variables and history."""
    return reply(show_container(engine.containers.fork(tenant, container_id)))
