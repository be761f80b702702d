"""Uploading, describing, downloading and deleting files."""

from fastapi import Response

from cloche.api.dialects.librechat.auth import by_token_or_key
from cloche.api.dialects.librechat.sessions import Session, Sessions, TheSessions, Use, id_of
from cloche.api.kit.downloads import download
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import new_router
from cloche.api.kit.uploads import FilePart, Form, Multipart
from cloche.core.errors import ClocheError, InvalidInput, TooLarge

_USES = {"user": Use.UPLOAD, "agent": Use.SHARED, "skill": Use.SHARED}
router = new_router(by_token_or_key)


@router.post("/upload")
def upload_file(form: Multipart, sessions: TheSessions) -> Response:
    part = form.file()
    session = _session_for(form, sessions)
    try:
        stored = _put(session, form, part)
    except ClocheError:
        session.engine.containers.delete_ended(session.owner, [session.container_id])  # nobody will learn its id
        raise
    return reply({"message": "success", **_named(session), "files": [stored]})


@router.post("/upload/batch")
def upload_files(form: Multipart, sessions: TheSessions) -> Response:
    if not form.files:
        raise InvalidInput("Send at least one file, with a filename, in the multipart field `file`.", param="file")
    session, results = _session_for(form, sessions), []
    for part in form.files:
        try:
            results.append({"status": "success", **_put(session, form, part)})
        except (InvalidInput, TooLarge) as refusal:
            results.append({"status": "error", "filename": part.filename, "error": refusal.message})
    failed = sum(result["status"] == "error" for result in results)
    message = "error" if failed == len(results) else "partial_success" if failed else "success"
    counts = {"succeeded": len(results) - failed, "failed": failed}
    return reply({"message": message, **_named(session), "files": results, **counts})


@router.get("/sessions/{session_id}/objects/{object_id}")
def describe_file(session_id: str, object_id: str, sessions: TheSessions) -> Response:
    file = sessions.get(session_id).file(object_id)
    return reply({"lastModified": timestamp(file.created_at), "originalFilename": file.name, "size": file.bytes})


@router.get("/download/{session_id}/{object_id}")
def download_file(session_id: str, object_id: str, sessions: TheSessions) -> Response:
    file = (session := sessions.get(session_id)).file(object_id)
    content = session.engine.containers.open_file(session.owner, file.id)
    return download(content, name=file.name, size=file.bytes, media_type=file.media_type)


@router.delete("/files/{session_id}/{object_id}")
def delete_file(session_id: str, object_id: str, sessions: TheSessions) -> Response:
    file = (session := sessions.to_change(session_id)).file(object_id)
    session.engine.containers.delete_file(session.owner, session.container_id, file.id)
    return reply({"message": "success"})


def _session_for(form: Form, sessions: Sessions) -> Session:
    if (use := _USES.get(form.fields.get("kind", "user"))) is None:
        raise InvalidInput("kind must be user, agent or skill.", code="invalid_value", param="kind")
    return sessions.new(use)


def _put(session: Session, form: Form, part: FilePart) -> Json:
    put, is_skill = session.engine.containers.put_file, form.fields.get("kind") == "skill"
    file = put(session.owner, session.container_id, part.filename, part.content, as_member=is_skill)
    return {"fileId": id_of(file), "filename": file.name}


def _named(session: Session) -> Json:
    """Releases of LibreChat differ in which of the two they read."""
    return {"storage_session_id": session.id, "session_id": session.id}
