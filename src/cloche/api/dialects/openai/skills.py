"""Skills and their versions, and the `skills` of a container."""

import base64
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Response
from pydantic import Field

from cloche.api.dialects.openai.files import BYTES
from cloche.api.kit.fields import Closed, Json, Label, Path, checked, param
from cloche.api.kit.paging import Paging
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, Listing, listing
from cloche.api.kit.skills import bundle_reply, files_in
from cloche.api.kit.uploads import Multipart
from cloche.core.errors import InvalidInput
from cloche.core.skills import InlineSkill, SkillChoice, SkillReference, SkillVersion, StoredSkill

router = new_router(tags=["Skills"], responses=ERRORS)
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_FORM = {"schema": {"type": "object", "required": ["files"], "properties": {"files": _FILES}}}
_UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": _FORM}}}


class _Reference(Closed):
    type: Literal["skill_reference"]
    skill_id: Label
    version: Label | int | None = None


class _Source(Closed):
    type: Literal["base64"]
    media_type: Literal["application/zip"]
    data: str


class _Inline(Closed):
    type: Literal["inline"]
    name: Label
    description: str
    source: _Source


class SkillChange(Closed):
    default_version: Annotated[Label, Field(min_length=1)] | int


@dataclass(frozen=True, kw_only=True)
class SkillObject:
    id: str
    object: Literal["skill"] = "skill"
    created_at: int
    name: str
    description: str
    default_version: str
    latest_version: str


@dataclass(frozen=True, kw_only=True)
class SkillVersionObject:
    """`sha256` is of its content, and is what a receipt names."""

    id: str
    object: Literal["skill.version"] = "skill.version"
    created_at: int
    skill_id: str
    version: str
    name: str
    description: str
    sha256: str


def read_skills(written: list[Json] | None, path: Path = ("skills",)) -> tuple[SkillChoice, ...] | None:
    """None when the request says nothing, so that a container which exists keeps what it has."""
    return None if written is None else tuple(_choice(each, (*path, index)) for index, each in enumerate(written))


def _choice(written: Json, path: Path) -> SkillChoice:
    if written.get("type") != "inline":
        reference = checked(_Reference, written, path)
        return SkillReference(reference.skill_id, None if reference.version is None else str(reference.version))
    inline = checked(_Inline, written, path)
    try:
        return InlineSkill(inline.name, inline.description, base64.b64decode(inline.source.data))
    except ValueError:
        raise InvalidInput("The skill's data is not base64.", param=param(*path, "source", "data")) from None


@router.post("/skills", response_model=SkillObject, openapi_extra=_UPLOAD)
def create_skill(form: Multipart, engine: TheEngine, tenant: Tenant) -> Response:
    """A zip, or each file with its path as its name. It needs a SKILL.md with a name and a description."""
    return reply(_show(engine.skills(tenant).create(files_in(form))))


@router.get("/skills", response_model=Listing[SkillObject])
def list_skills(window: Paging, engine: TheEngine, tenant: Tenant) -> Response:
    return listing(engine.skills(tenant).list(window), _show)


@router.get("/skills/{skill_id}", response_model=SkillObject)
def retrieve_skill(skill_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(engine.skills(tenant).get(skill_id)))


@router.post("/skills/{skill_id}", response_model=SkillObject)
def update_skill(skill_id: str, body: SkillChange, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(engine.skills(tenant).set_default(skill_id, str(body.default_version))))


@router.delete("/skills/{skill_id}", response_model=Deleted)
def delete_skill(skill_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """With every version. A container that has one keeps it."""
    engine.skills(tenant).delete(skill_id)
    return reply(Deleted(skill_id, "skill.deleted"))


@router.get("/skills/{skill_id}/content", response_class=Response, responses={200: BYTES})
def download_skill(skill_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return bundle_reply(engine, tenant, skill_id, None)


@router.post("/skills/{skill_id}/versions", response_model=SkillVersionObject, openapi_extra=_UPLOAD)
def create_skill_version(skill_id: str, form: Multipart, engine: TheEngine, tenant: Tenant) -> Response:
    """The field `default` makes it the one that is used when no version is named."""
    as_default = form.fields.get("default", "").lower() in ("true", "1")
    skill = engine.skills(tenant).add_version(skill_id, files_in(form), as_default=as_default)
    return reply(_show_version(skill, skill.versions[-1]))


@router.get("/skills/{skill_id}/versions", response_model=Listing[SkillVersionObject])
def list_skill_versions(skill_id: str, window: Paging, engine: TheEngine, tenant: Tenant) -> Response:
    skill = (library := engine.skills(tenant)).get(skill_id)
    return listing(library.versions(skill, window), lambda version: _show_version(skill, version))


@router.get("/skills/{skill_id}/versions/{version}", response_model=SkillVersionObject)
def retrieve_skill_version(skill_id: str, version: str, engine: TheEngine, tenant: Tenant) -> Response:
    skill = (library := engine.skills(tenant)).get(skill_id)
    return reply(_show_version(skill, library.version(skill, version)))


@router.delete("/skills/{skill_id}/versions/{version}", response_model=Deleted)
def delete_skill_version(skill_id: str, version: str, engine: TheEngine, tenant: Tenant) -> Response:
    gone = engine.skills(tenant).delete(skill_id, version)
    return reply({"id": gone.id, "object": "skill.version.deleted", "deleted": True, "version": str(gone.number)})


@router.get("/skills/{skill_id}/versions/{version}/content", response_class=Response, responses={200: BYTES})
def download_skill_version(skill_id: str, version: str, engine: TheEngine, tenant: Tenant) -> Response:
    return bundle_reply(engine, tenant, skill_id, version)


def _show(skill: StoredSkill) -> SkillObject:
    return SkillObject(
        id=skill.id,
        created_at=int(skill.created_at),
        name=skill.name,
        description=(skill.version(None) or skill.versions[-1]).description,
        default_version=str(skill.default_number),
        latest_version=str(skill.versions[-1].number),
    )


def _show_version(skill: StoredSkill, version: SkillVersion) -> SkillVersionObject:
    return SkillVersionObject(
        id=version.id,
        created_at=int(version.created_at),
        skill_id=skill.id,
        version=str(version.number),
        name=skill.name,
        description=version.description,
        sha256=version.sha256,
    )
