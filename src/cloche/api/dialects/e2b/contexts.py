"""Code contexts: namespaces for cells, each with a language and a working folder."""

from dataclasses import replace

from fastapi import Response
from pydantic import BaseModel, Field

from cloche.api.dialects.e2b.access import TheSandbox, by_token
from cloche.api.dialects.e2b.sandboxes import CodeContext, Sandbox, Sandboxes, absolute
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.delivery import Delivery
from cloche.core.errors import InvalidInput, NotFound, Unsupported
from cloche.core.executions import Cell, Context, Language
from cloche.core.files import WORKSPACE_ALIAS
from cloche.core.ids import new_id
from cloche.engine.engine import Engine

router = new_router(by_token)
MAX_CONTEXTS = 64
DEFAULT = CodeContext("default", "python", WORKSPACE_ALIAS)
LANGUAGES: dict[str, Language] = {"python": "python", "bash": "shell"}


class NewContext(BaseModel):
    language: str | None = None
    cwd: str | None = Field(None, max_length=1024, pattern=r"^[^\x00]*$")


def checked_language(language: str | None) -> str:
    if (language := (language or "python").strip().lower()) not in LANGUAGES:
        raise Unsupported(f"The language {language[:40]!r} is not supported. Use python or bash.", param="language")
    return language


def found(sandbox: Sandbox, context_id: str) -> CodeContext:
    if context := next((each for each in (DEFAULT, *sandbox.contexts) if each.id == context_id), None):
        return context
    raise NotFound("There is no such code context.", param="context_id")


def for_a_cell(context: CodeContext) -> Context:
    return Context("" if context.id == DEFAULT.id else context.id, context.cwd, with_data=True)


@router.get("/contexts")
async def list_contexts(sandbox: TheSandbox) -> Response:
    return reply([DEFAULT, *sandbox.contexts])


@router.post("/contexts")
def create(body: NewContext, sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> Response:
    context = CodeContext(new_id("ctx_"), checked_language(body.language), absolute(body.cwd or ""))

    def added(old: Sandbox) -> Sandbox:
        if len(old.contexts) >= MAX_CONTEXTS:
            raise InvalidInput(f"This sandbox has {MAX_CONTEXTS} code contexts already. Remove one.")
        return replace(old, contexts=(*old.contexts, context))

    Sandboxes(engine, tenant).change(sandbox.id, added)
    return reply(context)


@router.post("/contexts/{context_id}/restart")
def restart(context_id: str, sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> Response:
    _empty(engine, tenant, sandbox, found(sandbox, context_id))
    return Response(status_code=204)


@router.delete("/contexts/{context_id}")
def remove(context_id: str, sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> Response:
    _empty(engine, tenant, sandbox, context := found(sandbox, context_id))
    Sandboxes(engine, tenant).change(
        sandbox.id, lambda old: replace(old, contexts=tuple(each for each in old.contexts if each != context))
    )
    return Response(status_code=204)


def _empty(engine: Engine, tenant: str, sandbox: Sandbox, context: CodeContext) -> None:
    ending = replace(for_a_cell(context), folder=WORKSPACE_ALIAS, ends=True)
    with Delivery().opened():  # the reply has no place for notices, so they wait for the next that has
        engine.containers.run(tenant, sandbox.id, Cell("# The context's variables were dropped.", context=ending))
