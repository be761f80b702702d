"""LibreChat's sessions and files by its own ids, which must be 21 characters of `A-Za-z0-9_-`.

A session is a container, found by an alias. A file's id is the start of the id of that version.
"""

import hashlib
import re
import secrets
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request

from cloche.api.dialects.librechat.auth import token_in
from cloche.api.kit.routing import Tenant, TheEngine
from cloche.core.actors import Actor
from cloche.core.containers import Container
from cloche.core.errors import NotFound
from cloche.core.files import ContainerFile
from cloche.engine.engine import Engine

_ID_CHARS = 21
_ID = re.compile(rf"[A-Za-z0-9_-]{{{_ID_CHARS}}}")
_ALIAS = "librechat:"


class Use(StrEnum):
    """The first letter of a session's id. Code runs only in a `RUN` one, so it never changes an upload."""

    RUN = "r"
    UPLOAD = "u"
    SHARED = "s"
    """An agent's or a skill's files. They are the tenant's, and open to each user whom LibreChat gives their id."""


def id_of(file: ContainerFile) -> str:
    return file.id.removeprefix("cfile_")[:_ID_CHARS]


@dataclass(frozen=True)
class Session:
    """`owner` is the actor for whatever is done in its container."""

    engine: Engine
    owner: str
    id: str
    container_id: str
    made_by: str | None

    def file(self, file_id: str) -> ContainerFile:
        if file := self._versions.get(file_id):
            return file
        raise _gone()

    @cached_property
    def _versions(self) -> dict[str, ContainerFile]:
        return {id_of(file): file for file in self.engine.files.versions(self.owner, self.container_id)}


@dataclass(frozen=True)
class Sessions:
    """Only LibreChat or the tenant `may_share`. What a user's own key uploads is that user's, whatever its kind."""

    engine: Engine
    tenant: str
    may_share: bool

    def new(self, use: Use) -> Session:
        use = Use.UPLOAD if use is Use.SHARED and not self.may_share else use
        return self._open(use + secrets.token_urlsafe(_ID_CHARS)[: _ID_CHARS - 1])

    def hinted(self, hint: str) -> Session:
        """The same for each call of a user's with this hint."""
        return self._open(Use.RUN + hashlib.sha256(hint.encode()).hexdigest()[: _ID_CHARS - 1])

    def find(self, session_id: str) -> Session | None:
        owner = self._owner(session_id)
        container = self.engine.containers.find(owner, _ALIAS + session_id) if _ID.fullmatch(session_id) else None
        return self._session(session_id, container) if container else None

    def get(self, session_id: str) -> Session:
        if session := self.find(session_id):
            return session
        raise _gone()

    def to_change(self, session_id: str) -> Session:
        """Others may only read a shared one. They get a 404, as any other error stops LibreChat's own deletion."""
        session = self.get(session_id)
        if not Actor.of(self.tenant).may_change(session.made_by):
            raise NotFound("Only the user who uploaded a shared file can delete it.")
        return session

    def _open(self, session_id: str) -> Session:
        owner, metadata = self._owner(session_id), {"made_by": Actor.of(self.tenant).user or ""}
        container = self.engine.containers.by_alias(owner, _ALIAS + session_id, name="LibreChat", metadata=metadata)
        return self._session(session_id, container)

    def _session(self, session_id: str, container: Container) -> Session:
        made_by = container.metadata.get("made_by") or None
        return Session(self.engine, self._owner(session_id), session_id, container.id, made_by)

    def _owner(self, session_id: str) -> str:
        return Actor(self.tenant) if self.may_share and session_id.startswith(Use.SHARED) else self.tenant


def _gone() -> NotFound:
    return NotFound("There is no such file. It may have been deleted, or have passed its retention. Upload it again.")


async def _sessions(request: Request, engine: TheEngine, tenant: Tenant) -> Sessions:
    return Sessions(engine, tenant, may_share=bool(token_in(request)) or not Actor.of(tenant).is_confined)


TheSessions = Annotated[Sessions, Depends(_sessions)]
