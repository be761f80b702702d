"""Runtimes and usage."""

from dataclasses import dataclass
from typing import Literal

from fastapi import Request, Response

from cloche.api.dialects.openai.shapes import ERRORS, Listing, listing
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheCaller, TheEngine, new_router
from cloche.core.errors import Forbidden
from cloche.core.paging import Page
from cloche.engine.reports import RuntimeDocument, usage_day

router = new_router(tags=["Operations"], responses=ERRORS)


@dataclass(frozen=True, kw_only=True)
class UsageObject:
    """The tenant's totals, with `stored_bytes` as it is now. `days` has the same counters for each UTC day."""

    object: Literal["usage"]
    tenant: str
    sessions: int
    executions: int
    cpu_s: float
    memory_mib_s: float
    stored_bytes: int
    input_tokens: int
    output_tokens: int
    days: list[dict[str, str | float]]


@router.get("/runtimes", response_model=Listing[RuntimeDocument])
def list_runtimes(request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    return listing(Page(engine.catalog.all(), False), lambda each: request.app.state.disclosure.runtime(each, tenant))


@router.get("/runtimes/{name}", response_model=RuntimeDocument)
def retrieve_runtime(name: str, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(request.app.state.disclosure.runtime(engine.catalog.get(name), tenant))


@router.get("/usage", response_model=UsageObject)
def read_usage(engine: TheEngine, caller: TheCaller, all_tenants: bool = False) -> Response:
    """With `all_tenants`, which needs an operator's key, `days` has every tenant's."""
    if all_tenants and not caller.operator:
        raise Forbidden("Only an operator's key sees other tenants' usage.", param="all_tenants")
    usage = engine.store.usage
    days = [usage_day(day) for day in usage.by_day(None if all_tenants else caller.tenant)]
    return reply({"object": "usage", "tenant": caller.tenant, **usage.total(caller.tenant), "days": days})
