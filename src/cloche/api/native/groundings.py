"""The grounding of any dialect's reply, for SDKs that drop fields which they do not know."""

from fastapi import Response

from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS
from cloche.core.verdicts import Grounding

router = new_router(tags=["Groundings"], responses=ERRORS)


@router.get("/groundings/{reply_id}", response_model=Grounding)
def retrieve_grounding(reply_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(engine.agent.grounding(tenant, reply_id))
