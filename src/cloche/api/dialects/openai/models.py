"""The names that a request's `model` can pick. Many programs list them first, to see that their key works."""

from dataclasses import dataclass
from typing import Literal

from fastapi import Response

from cloche.api.kit.replies import reply
from cloche.api.kit.routing import TheEngine, new_router
from cloche.api.kit.shapes import ERRORS, Listing, listing
from cloche.core.paging import Page
from cloche.core.settings import Settings

router = new_router(tags=["Models"], responses=ERRORS)


@dataclass(frozen=True)
class ModelObject:
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "cloche"


@router.get("/models", response_model=Listing[ModelObject])
async def list_models(engine: TheEngine) -> Response:
    """The default, then each `[models.NAME]` table."""
    return listing(Page(_names(engine.settings), False), ModelObject)


@router.get("/models/{name:path}", response_model=ModelObject)
async def retrieve_model(name: str, engine: TheEngine) -> Response:
    """As in a request, an unknown name stands for the default."""
    names = _names(engine.settings)
    return reply(ModelObject(name if name in names else names[0]))


def _names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([settings.model or "default", *settings.models]))
