"""The skills that a tenant has stored, in numbered versions.

Every user of a tenant may use the skills that the tenant made. A user's own are for that user and the tenant.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import BinaryIO

import msgspec

from cloche.containers.grants.skills import bundles
from cloche.core.actors import Actor
from cloche.core.errors import Forbidden, InvalidInput, NotFound
from cloche.core.ids import new_id
from cloche.core.paging import Page, Window
from cloche.core.skills import SkillVersion, StoredSkill
from cloche.store.blobs.blobs import Blob
from cloche.store.store import Store

MAX_VERSIONS = 200
MAX_DISPLAY_CHARS = 255
_KIND = "skill"


class Library:
    def __init__(self, store: Store, tenant: str) -> None:
        self._store, self._actor, self._tenant = store, Actor.of(tenant), str(tenant)

    def create(self, files: Sequence[bundles.Member], display_name: str = "") -> StoredSkill:
        if len(display_name) > MAX_DISPLAY_CHARS or not display_name.isprintable():
            raise InvalidInput(
                f"display_name is one line of up to {MAX_DISPLAY_CHARS} characters.", param="display_name"
            )
        bundle = bundles.from_upload(files)
        with self._store.blobs.staging(self._tenant) as staging:
            version = _version(1, bundle, staging.add([bundle.content], len(bundle.content)))
            skill = StoredSkill(
                id=new_id("skill_"),
                name=bundle.name,
                display_name=display_name or bundle.name,
                user=self._actor.on_behalf_of,
                created_at=version.created_at,
                updated_at=version.created_at,
                default_number=1,
                last_number=1,
                versions=(version,),
            )
            with staging.commit() as connection:
                self._store.documents.put(self._tenant, _KIND, skill.id, msgspec.to_builtins(skill))
                self._store.blobs.hold(connection, self._tenant, [(version.id, version.sha256)])
        return skill

    def add_version(self, skill_id: str, files: Sequence[bundles.Member], *, as_default: bool) -> StoredSkill:
        self.get(skill_id)
        bundle = bundles.from_upload(files)

        def added(blob: Blob, skill: StoredSkill) -> StoredSkill:
            if bundle.name != skill.name:
                raise InvalidInput(f"This skill is named {skill.name}, and the files say {bundle.name}.", param="files")
            if len(skill.versions) >= MAX_VERSIONS:
                raise InvalidInput(f"A skill may have {MAX_VERSIONS} versions. Delete some old ones.", param="files")
            version = _version(skill.last_number + 1, bundle, blob)
            skill = replace(skill, last_number=version.number, versions=(*skill.versions, version))
            return replace(skill, default_number=version.number) if as_default else skill

        with self._store.blobs.staging(self._tenant) as staging:
            blob = staging.add([bundle.content], len(bundle.content))
            with staging.commit() as connection:
                skill = self._change(skill_id, partial(added, blob))
                self._store.blobs.hold(connection, self._tenant, [(skill.versions[-1].id, blob.sha256)])
        return skill

    def get(self, skill_id: str) -> StoredSkill:
        return self._visible(skill_id, self._store.documents.get(self._tenant, _KIND, skill_id))

    def version(self, skill: StoredSkill, which: str | None) -> SkillVersion:
        if version := skill.version(which):
            return version
        raise NotFound(f"The skill {skill.name} has no version {(which or '')[:80]!r}.", param="version")

    def versions(self, skill: StoredSkill, window: Window) -> Page[SkillVersion]:
        """`after` may be a version that has since been deleted, so it is a number, or an id that ends in one."""
        falling, after = window.order == "desc", (window.after or "").rpartition("_")[2]
        versions = skill.versions[::-1] if falling else skill.versions
        if window.after and not (after.isascii() and after.isdigit() and len(after) < 10):
            raise InvalidInput("`after` must be the id of one of this skill's versions.", param="after")
        rest = [v for v in versions if not after or (v.number < int(after) if falling else v.number > int(after))]
        return Page(rest[: window.limit], len(rest) > window.limit)

    def list(self, window: Window) -> Page[StoredSkill]:
        found: list[StoredSkill] = []
        page = Page[dict[str, object]]([], True)
        while page.has_more and len(found) <= window.limit:
            after = str(page.items[-1]["id"]) if page.items else window.after
            page = self._store.documents.list(self._tenant, _KIND, replace(window, after=after))
            found += filter(self._may_use, msgspec.convert(page.items, list[StoredSkill]))
        return Page([*islice(found, window.limit)], len(found) > window.limit)

    def open(self, version: SkillVersion) -> BinaryIO:
        return self._store.blobs.open(self._tenant, version.sha256)

    def set_default(self, skill_id: str, which: str) -> StoredSkill:
        return self._change(skill_id, lambda skill: replace(skill, default_number=self.version(skill, which).number))

    def delete(self, skill_id: str, which: str | None = None) -> SkillVersion:
        """One version, or all. The skill goes with its last. Containers that have it keep their copy."""
        with self._store.database.write() as connection:
            skill = self._change(skill_id, lambda skill: skill)  # so that no version comes or goes meanwhile
            gone = (self.version(skill, which),) if which else skill.versions
            if kept := tuple(version for version in skill.versions if version not in gone):
                default = kept[-1].number if gone[0].number == skill.default_number else skill.default_number
                self._change(skill_id, lambda skill: replace(skill, versions=kept, default_number=default))
            else:
                self._store.documents.delete(self._tenant, _KIND, skill_id)
            self._store.blobs.release(connection, [version.id for version in gone])
        self._store.blobs.collect(self._tenant)
        self._store.deletion.scrub_soon()
        return gone[-1]

    def _change(self, skill_id: str, change: Callable[[StoredSkill], StoredSkill]) -> StoredSkill:
        def changed(document: dict[str, object] | None) -> dict[str, object]:
            if not self._actor.may_change((skill := self._visible(skill_id, document)).user):
                raise Forbidden("This skill is the whole tenant's. Change it with the tenant's key.")
            fields: dict[str, object] = msgspec.to_builtins(replace(change(skill), updated_at=time.time()))
            return fields

        return msgspec.convert(self._store.documents.update(self._tenant, _KIND, skill_id, changed), StoredSkill)

    def _may_use(self, skill: StoredSkill) -> bool:
        return skill.user is None or self._actor.may_change(skill.user)

    def _visible(self, skill_id: str, document: dict[str, object] | None) -> StoredSkill:
        if document is None or not self._may_use(skill := msgspec.convert(document, StoredSkill)):
            raise NotFound(f"There is no skill {skill_id[:80]!r}.", param="skill_id")
        return skill


def _version(number: int, bundle: bundles.Bundle, blob: Blob) -> SkillVersion:
    return SkillVersion(
        id=f"{new_id('skillver_')}_{number}",
        number=number,
        description=bundle.description,
        sha256=blob.sha256,
        bytes=blob.size,
        created_at=time.time(),
    )
