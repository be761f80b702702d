"""Reads the user and the chat from the headers that Open WebUI sends."""

from typing import Annotated

from fastapi import Depends, Request

from cloche.api.kit.headers import named_in
from cloche.api.kit.routing import Tenant, TheEngine, by_key
from cloche.core.callers import Caller
from cloche.engine.chats import ChatContainer

USER, CHAT = "X-User-Id", "X-Session-Id"


async def as_its_user(request: Request) -> Caller:
    """Open WebUI names no user when it starts, and then asks only what the server offers."""
    caller, user = await by_key(request), named_in(request, USER)
    return caller if user is None else caller.acting_as(user)


async def _chat(request: Request, engine: TheEngine, tenant: Tenant) -> ChatContainer:
    return ChatContainer(engine, tenant, named_in(request, CHAT))


TheChat = Annotated[ChatContainer, Depends(_chat)]
