"""Calls to a sandbox carry a token and no API key. A token is for one sandbox, and lasts as long as its key does."""

import hmac
import time
from dataclasses import replace
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from cloche.api.dialects.e2b.sandboxes import Sandbox, Sandboxes
from cloche.api.kit.auth import presented_key
from cloche.core.actors import Actor
from cloche.core.callers import Caller
from cloche.core.errors import ClocheError, Unauthorized
from cloche.engine.engine import Engine

DEFAULT_TIMEOUT_S = 300
_MAX_HOLDERS = 8
_TOKEN_HEADERS = ("x-access-token", "e2b-traffic-access-token")


class NotRunning(ClocheError):
    """The SDK knows this failure by its status, and by the words "was not found"."""

    status = 502
    code = "sandbox_not_running"


def token(engine: Engine, caller: Caller, sandbox: Sandbox) -> str:
    key = caller.key_id or engine.settings.api_key or ""
    user = f":{quote(caller.user, errors='replace')}:{int(caller.is_admin)}" if caller.user else ""
    proof = hmac.new(sandbox.secret.encode(), (key + user).encode(errors="replace"), "sha256").hexdigest()
    return f"{caller.tenant}:{caller.key_id or ''}:{proof}{user}"


def held_by(sandbox: Sandbox, caller: Caller) -> Sandbox:
    """With only what a token is made from."""
    holder = Caller(str(caller.tenant), key_id=caller.key_id, user=caller.user, admin=caller.is_admin)
    return replace(sandbox, holders=(holder, *(each for each in sandbox.holders if each != holder))[:_MAX_HOLDERS])


async def by_key_alone(request: Request) -> Caller:
    """For the routes that give out tokens. One that a browser's sign-in had got would outlast the sign-in."""
    caller: Caller = await request.app.state.authenticator.identify(presented_key(request))
    return caller


async def by_token(request: Request) -> Caller:
    presented = next(filter(None, map(request.headers.get, _TOKEN_HEADERS)), "")
    sandbox_id = request.headers.get("e2b-sandbox-id", "")
    return await admitted(request, presented, sandbox_id)


async def admitted(request: Request, presented: str, sandbox_id: str) -> Caller:
    caller, sandbox = await run_in_threadpool(_admit, request.app.state.engine, presented, sandbox_id)
    request.scope["cloche.sandbox"] = sandbox
    return caller


def _admit(engine: Engine, presented: str, sandbox_id: str) -> tuple[Caller, Sandbox]:
    refusal = Unauthorized("The sandbox's token is missing or wrong, or its API key was revoked. Connect to it again.")
    if presented.count(":") not in (2, 4):
        raise refusal
    tenant, key_id, _proof, user, admin, *_ = f"{presented}::".split(":")
    caller = Caller(tenant, key_id=key_id or None, user=unquote(user) or None, admin=admin == "1")
    sandboxes = Sandboxes(engine, Actor(tenant, caller.user, admin=caller.admin))
    if (sandbox := sandboxes.find(sandbox_id)) is None:
        raise NotRunning("The sandbox was not found")
    if not hmac.compare_digest(presented.encode(), token(engine, caller, sandbox).encode()):
        raise refusal
    if key_id and not engine.keys.used(engine.keys.get(key_id)):
        raise refusal
    if sandbox.is_running(time.time()):
        return caller, sandbox
    if sandbox.resumes_itself:
        return caller, sandboxes.resume(sandbox_id, DEFAULT_TIMEOUT_S)
    raise NotRunning("A running sandbox was not found. This one is paused, and connect() resumes it with its state")


async def _sandbox(request: Request) -> Sandbox:
    sandbox: Sandbox = request.scope["cloche.sandbox"]
    return sandbox


TheSandbox = Annotated[Sandbox, Depends(_sandbox)]
