"""The session that a request names, and the version of the API that it speaks."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Response

from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.containers import Container
from cloche.core.errors import NotFound
from cloche.engine.engine import Engine

router = new_router()
_ALIAS = "aca:"
_LAST_WRAPPED_VERSION = "2024-02-02"


@dataclass(frozen=True)
class Session:
    """`wrapped` is true for the first version of the API, which puts each body inside `properties`."""

    engine: Engine
    tenant: str
    identifier: str
    wrapped: bool

    def open(self) -> Container:
        """The session's container, which is made if it has none."""
        return self.engine.containers.by_alias(self.tenant, _ALIAS + self.identifier, name=self.identifier)

    def find(self) -> Container | None:
        return self.engine.containers.find(self.tenant, _ALIAS + self.identifier)

    def existing(self) -> Container:
        if found := self.find():
            return found
        raise NotFound("There is no session with this identifier. Run code or upload a file first.", param="identifier")


async def _session(
    engine: TheEngine,
    tenant: Tenant,
    identifier: Annotated[str, Query(min_length=1, max_length=128)],
    version: Annotated[str, Query(alias="api-version", pattern=r"^\d{4}-\d\d-\d\d(-preview)?$")],
) -> Session:
    return Session(engine, tenant, identifier, version[:10] <= _LAST_WRAPPED_VERSION)


TheSession = Annotated[Session, Depends(_session)]


@router.get("/session")
def retrieve_session(session: TheSession) -> Response:
    container = session.existing()
    times = {
        "createdAt": container.created_at,
        "lastAccessedAt": container.last_active_at,
        "expireAt": container.expires_at or math.inf,
    }
    return reply({"identifier": session.identifier} | {name: timestamp(at) for name, at in times.items()})


@router.delete("/session")
def delete_session(session: TheSession) -> Response:
    """Clients delete a session on leaving it, whether or not they used it."""
    with suppress(NotFound):
        session.engine.containers.delete(session.tenant, session.existing().id)
    return Response(status_code=204)
