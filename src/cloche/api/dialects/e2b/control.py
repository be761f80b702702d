"""The control plane: making, finding, timing, pausing, forking and killing sandboxes."""

import math
import secrets
import time
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote

from fastapi import Depends, Header, Query, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from cloche.api.dialects.e2b.access import DEFAULT_TIMEOUT_S, by_key_alone, held_by, token
from cloche.api.dialects.e2b.network import NetworkOptions, NetworkUpdate, read_network
from cloche.api.dialects.e2b.sandboxes import MAX_TIMEOUT_S, Sandbox, Sandboxes, checked_environment
from cloche.api.dialects.e2b.snapshots import DEFAULT_TEMPLATES, Snapshots
from cloche.api.kit.fields import Json
from cloche.api.kit.paging import gathered
from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import Tenant, TheCaller, TheEngine, new_router
from cloche.core.callers import Caller
from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.errors import ClocheError, Conflict, InvalidInput, Unsupported
from cloche.core.paging import Window
from cloche.core.sizes import MIB
from cloche.engine.engine import Engine

router = new_router(by_key_alone)
MAX_FORKS = 100
_METRICS_STEP_S = 5
_MICROSECOND = 1e-6  # times are shown rounded to that
# The SDK enables features by this version.
_DAEMON_VERSION = "0.6.4"
# The SDK builds host names from this. Left empty, it would send a sandbox's data to the vendor's domain.
_DOMAIN = "no-public-ports.cloche.invalid"


class _Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Timeout(_Wire):
    timeout: int = Field(DEFAULT_TIMEOUT_S, ge=0, le=MAX_TIMEOUT_S)


class _AutoResume(_Wire):
    enabled: bool = False


class NewSandbox(Timeout):
    template: str = Field(alias="templateID", max_length=256)
    metadata: dict[str, Annotated[str, Field(max_length=64 * 1024)]] | None = Field(None, max_length=64)
    env_vars: dict[str, str] | None = None
    cpu_count: int | None = None
    memory_mib: int | None = Field(None, alias="memoryMB", lt=2**32)
    auto_pause: bool | None = None
    auto_pause_memory: bool | None = None
    auto_resume: _AutoResume | None = None
    paused_retention_seconds: int | None = None
    allow_internet_access: bool | None = Field(None, alias="allow_internet_access")
    network: NetworkOptions | None = None
    mcp: Any = None
    iam: Any = None
    volume_mounts: Any = None


class Resumption(Timeout):
    memory: bool | None = None
    cpu_count: int | None = None
    memory_mib: int | None = Field(None, alias="memoryMB")


class Pause(_Wire):
    memory: bool | None = None


class Forks(Timeout):
    count: int = Field(1, ge=1, le=MAX_FORKS)


async def _sandboxes(engine: TheEngine, tenant: Tenant) -> Sandboxes:
    return Sandboxes(engine, tenant)


Ours = Annotated[Sandboxes, Depends(_sandboxes)]


@router.post("/v2/sandboxes")
@router.post("/sandboxes")
def create(
    body: NewSandbox,
    sandboxes: Ours,
    engine: TheEngine,
    caller: TheCaller,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> Response:
    _refuse_what_we_lack(body)
    snapshot = Snapshots(engine, caller.tenant).named(body.template)
    runtime = STANDARD_RUNTIME if body.template in DEFAULT_TEMPLATES else body.template
    if snapshot:
        runtime = sandboxes.containers.get(caller.tenant, snapshot.id).runtime
    cpus = math.ceil(engine.runtimes.get(runtime).limits(engine.settings.limits).cpus)
    if (body.cpu_count or 0) > cpus:
        raise InvalidInput(f"cpu_count is {body.cpu_count}; the limit is {cpus} (CLOCHE_CPUS).", param="cpuCount")
    environment, containers, now = checked_environment(body.env_vars), sandboxes.containers, time.time()
    options: Json = {"name": body.template, "runtime": runtime, "metadata": body.metadata}
    options["memory_limit_bytes"] = body.memory_mib and body.memory_mib * MIB
    operators = engine.settings.policy_of(caller.tenant).network_allow
    options["network"] = read_network(body.network, body.allow_internet_access, operators)
    if snapshot:
        if idempotency_key or body.memory_mib:
            raise Unsupported("With a snapshot, idempotency_key and memory_mb are not supported. Leave them out.")
        containers.network_for(caller.tenant, options["network"])  # refused before anything is made
        container, environment = containers.fork(caller.tenant, snapshot.id), snapshot.environment | environment
        containers.set_network(caller.tenant, container.id, options["network"])
    elif idempotency_key:
        container = containers.by_alias(caller.tenant, f"e2b:{idempotency_key}", **options)
    else:
        container = containers.create(caller.tenant, **options)
    sandbox = Sandbox(
        id=container.id,
        template=body.template,
        cpus=cpus,
        memory_bytes=container.memory_limit_bytes,
        started_at=now,
        end_at=now + body.timeout,
        metadata=(body.metadata or {}) if snapshot else container.metadata,
        contexts=snapshot.contexts if snapshot else (),
        environment=environment,
        killed_at_end=body.auto_pause is False,
        resumes_itself=bool(body.auto_resume and body.auto_resume.enabled),
    )
    return reply(_with_access(engine, caller, sandboxes.add(held_by(sandbox, caller))), 201)


def _refuse_what_we_lack(body: NewSandbox) -> None:
    lacking = {
        "The MCP gateway": body.mcp is not None or body.template == "mcp-gateway",
        "Workload identity (iam)": body.iam,
        "Mounting volumes": body.volume_mounts,
        "Pausing without memory": body.auto_pause_memory is False,
        "Paused retention for one sandbox": body.paused_retention_seconds is not None,
    }
    if feature := next((feature for feature, asked in lacking.items() if asked), None):
        raise Unsupported(f"{feature} is not supported. Leave that option out.")


@router.get("/v2/sandboxes")
def list_sandboxes(
    sandboxes: Ours,
    engine: TheEngine,
    metadata: str = "",
    template: str = "",
    state: Annotated[list[str] | None, Query()] = None,
    started_after: Annotated[datetime | None, Query(alias="startedAfter")] = None,
    after: Annotated[str | None, Query(alias="nextToken")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    order: Literal["asc", "desc"] = "desc",
) -> Response:
    # The SDK escapes each name and value once more than a query needs.
    wanted = {unquote(name): unquote(value) for name, value in parse_qsl(metadata, keep_blank_values=True)}
    states = ",".join(state or ["running", "paused"]).split(",")

    def show(sandbox_id: str) -> Json | None:
        if (sandbox := sandboxes.find(sandbox_id)) is None:
            return None
        shown = _show(engine, sandbox)
        matches = wanted.items() <= sandbox.metadata.items() and template in ("", sandbox.template)
        is_recent = started_after is None or sandbox.started_at >= started_after.timestamp() - _MICROSECOND
        return shown if matches and is_recent and shown["state"] in states else None

    page, following = gathered(sandboxes.ids, Window(after, limit, order), show, cursor=str)
    response = reply(page)
    if following:
        response.headers["x-next-token"] = following
    return response


@router.get("/sandboxes/{sandbox_id}")
def retrieve(sandbox_id: str, sandboxes: Ours, engine: TheEngine, caller: TheCaller) -> Response:
    shown = _with_access(engine, caller, sandboxes.get(sandbox_id))
    if network := sandboxes.containers.get(caller.tenant, sandbox_id).network:  # its headers' values are never shown
        shown["network"] = {"allowOut": network.hosts, "denyOut": ["0.0.0.0/0"]}
    return reply(shown)


@router.delete("/sandboxes/{sandbox_id}")
def kill(sandbox_id: str, sandboxes: Ours) -> Response:
    sandboxes.containers.delete(sandboxes.tenant, sandboxes.get(sandbox_id).id)
    return Response(status_code=204)


@router.post("/v2/sandboxes/{sandbox_id}/connect")
@router.post("/sandboxes/{sandbox_id}/connect")
@router.post("/sandboxes/{sandbox_id}/resume")
def connect(sandbox_id: str, body: Resumption, sandboxes: Ours, engine: TheEngine, caller: TheCaller) -> Response:
    if body.memory is False or body.cpu_count or body.memory_mib:
        raise Unsupported("Rebooting or resizing a sandbox on resuming is not supported. Create another.")
    sandbox = sandboxes.resume(sandbox_id, body.timeout)
    if held_by(sandbox, caller).holders[0] not in sandbox.holders:
        sandbox = sandboxes.change(sandbox_id, lambda old: held_by(old, caller))
    return reply(_with_access(engine, caller, sandbox))


@router.get("/sandboxes/{sandbox_id}/metrics")
def metrics(sandbox_id: str, sandboxes: Ours, engine: TheEngine, start: int = 0, end: int | None = None) -> Response:
    """No history is kept, so there is one reading at most: that of now, dated to its step of time."""
    sandbox, moment = sandboxes.get(sandbox_id), int(time.time()) // _METRICS_STEP_S * _METRICS_STEP_S
    if moment + _METRICS_STEP_S <= start or (end is not None and end < moment):
        return reply([])
    cores, memory_bytes, disk_bytes = sandboxes.containers.measure(sandboxes.tenant, sandbox_id)
    reading: Json = {"timestamp": timestamp(moment), "timestampUnix": moment}
    reading |= {"cpuCount": sandbox.cpus, "cpuUsedPct": round(min(100.0, 100 * cores / sandbox.cpus), 2)}
    reading |= {"memUsed": memory_bytes, "memTotal": sandbox.memory_bytes, "memCache": 0}
    return reply([reading | {"diskUsed": disk_bytes, "diskTotal": engine.settings.disk_limit}])


@router.post("/sandboxes/{sandbox_id}/timeout")
def set_timeout(sandbox_id: str, body: Timeout, sandboxes: Ours) -> Response:
    sandboxes.change(sandbox_id, lambda old: replace(old, end_at=time.time() + body.timeout, paused=False))
    return Response(status_code=204)


@router.put("/sandboxes/{sandbox_id}/network")
def replace_network(sandbox_id: str, body: NetworkUpdate, sandboxes: Ours, engine: TheEngine) -> Response:
    policy = read_network(body, body.allow_internet_access, engine.settings.policy_of(sandboxes.tenant).network_allow)
    sandboxes.containers.set_network(sandboxes.tenant, sandboxes.get(sandbox_id).id, policy)
    return Response(status_code=204)


@router.post("/sandboxes/{sandbox_id}/pause")
def pause(sandbox_id: str, sandboxes: Ours, body: Pause | None = None) -> Response:
    if body and body.memory is False:
        raise Unsupported("Pausing without memory is not supported. Leave that option out.")
    if not sandboxes.get(sandbox_id).is_running(time.time()):
        raise Conflict("The sandbox is already paused.")
    sandboxes.containers.hibernate(sandboxes.tenant, sandbox_id)
    sandboxes.change(sandbox_id, lambda old: replace(old, end_at=time.time(), paused=True))
    return Response(status_code=204)


@router.post("/sandboxes/{sandbox_id}/fork")
def fork(sandbox_id: str, body: Forks, sandboxes: Ours, engine: TheEngine, caller: TheCaller) -> Response:
    """Each fork succeeds or fails by itself."""
    parent, outcomes = sandboxes.get(sandbox_id), []
    for _ in range(body.count):
        try:
            copy, now = sandboxes.containers.fork(caller.tenant, parent.id), time.time()
            child = replace(parent, id=copy.id, started_at=now, end_at=now + body.timeout, paused=False)
            child = sandboxes.add(held_by(replace(child, secret=secrets.token_hex(), holders=()), caller))
            outcomes.append({"sandbox": _with_access(engine, caller, child)})
        except ClocheError as error:
            outcomes.append({"error": {"code": error.status, "message": error.message}})
    return reply(outcomes, 201)


def _with_access(engine: Engine, caller: Caller, sandbox: Sandbox) -> Json:
    access = token(engine, caller, sandbox)
    return _show(engine, sandbox) | {"envdAccessToken": access, "trafficAccessToken": access, "domain": _DOMAIN}


def _show(engine: Engine, sandbox: Sandbox) -> Json:
    return {
        "sandboxID": sandbox.id,
        "templateID": sandbox.template,
        "alias": sandbox.template,
        "clientID": "cloche",
        "envdVersion": _DAEMON_VERSION,
        "state": "running" if sandbox.is_running(time.time()) else "paused",
        "startedAt": timestamp(sandbox.started_at),
        "endAt": timestamp(sandbox.end_at),
        "cpuCount": sandbox.cpus,
        "memoryMB": sandbox.memory_bytes // MIB,
        "diskSizeMB": engine.settings.disk_limit // MIB,
        "metadata": sandbox.metadata,
        "allowInternetAccess": False,
        "lifecycle": {"autoResume": sandbox.resumes_itself, "onTimeout": "kill" if sandbox.killed_at_end else "pause"},
        "pausedRetentionSeconds": None,
        "expiresAt": None,
    }
