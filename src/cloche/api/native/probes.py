"""What a load balancer and Prometheus ask."""

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cloche.api.express import express
from cloche.api.openai.shapes import ERRORS
from cloche.api.replies import reply
from cloche.api.routing import TheEngine, by_operator_key, new_router
from cloche.core.errors import Unavailable

health = new_router(None, tags=["Operations"])
metrics = new_router(by_operator_key, tags=["Operations"], responses=ERRORS)


@health.get("/healthz", response_model=dict[str, str], openapi_extra={"security": []})
@express
async def check_health(engine: TheEngine) -> Response:
    """Needs no key. A server listens only once a sandbox has run a cell, and stops listening when told to stop."""
    if engine.node and not engine.node.is_in_touch():
        raise Unavailable("This node cannot reach the database. Try another, or again shortly.")
    return reply({"status": "ok"})


@metrics.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(request: Request) -> Response:
    """Needs an operator's key."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
