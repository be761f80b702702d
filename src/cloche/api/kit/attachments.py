"""A request's files, and files by id where a protocol has one name for uploads and for what code made."""

import base64
import mimetypes
import re
from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import Response

from cloche.api.kit.downloads import download
from cloche.api.kit.fields import Path, param
from cloche.api.kit.uploads import FilePart
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.filenames import harmless_name
from cloche.core.files import ContainerFile, Upload
from cloche.core.retention import DAY_S
from cloche.engine.engine import Engine

AnyFile = Upload | ContainerFile
_MAX_PERIOD_S = 100 * 365 * DAY_S
_MADE = "cfile_"
_STANDARD_ALPHABET = str.maketrans("-_", "+/", " \t\r\n")


def decoded(text: str) -> bytes:
    """Base64 in either alphabet, padded or not. Raises ValueError."""
    text = text.translate(_STANDARD_ALPHABET)
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


def inline_file(engine: Engine, tenant: str, data: str, name: str | None, path: Path) -> str:
    """The id of an upload that holds `data`, which is base64 or a data URL."""
    header, _, encoded = data.rpartition(",") if data.startswith("data:") else ("", "", data)
    try:
        content = decoded(encoded)
    except ValueError:
        raise InvalidInput(f"{path[-1]} is not valid base64.", param=param(*path)) from None
    return engine.files.inline(tenant, name or named("file", header[5:]), content).id


def expiry_of(file: AnyFile) -> float | None:
    """What code made has no time of its own: it goes with its container."""
    return file.expires_at if isinstance(file, Upload) else None


def named(name: str, media_type: str) -> str:
    """Code tells a file's format by its extension, so a name that has none gets its type's."""
    extension = mimetypes.guess_extension(media_type[:200].partition(";")[0]) or ""
    has_one = name.rpartition(".")[2].isalnum() and "." in name
    return name if has_one or extension == ".bin" else name + extension


def period_s(fields: Mapping[str, str], name: str, unit_s: int = 1) -> int | None:
    """A form's field that says when its file expires."""
    if name not in fields:
        return None
    most = _MAX_PERIOD_S // unit_s
    if not (re.fullmatch("[0-9]{1,12}", fields[name]) and 1 <= int(fields[name]) <= most):
        raise InvalidInput(f"{name} must be a whole number from 1 to {most:,}.", code="invalid_value", param=name)
    return int(fields[name]) * unit_s


def basename(file: AnyFile) -> str:
    """Callers save a download under its name, so one that code chose holds no folder and hides nothing."""
    return file.name if isinstance(file, Upload) else harmless_name(file.name.rpartition("/")[2])


@dataclass(frozen=True)
class Files:
    engine: Engine
    tenant: str

    def add(self, part: FilePart, purpose: str = "user_data", keep_s: int | None = None) -> Upload:
        """Programs often give the path that they opened as the filename. Only its last part is kept."""
        name = part.filename.replace("\\", "/").rpartition("/")[2] or named("unnamed", part.media_type)
        return self.engine.containers.uploads.add(self.tenant, name, part.content, purpose, keep_s=keep_s)

    def within(self, container_id: str, file_id: str) -> ContainerFile:
        file = self.engine.containers.file(self.tenant, file_id)
        if file.container_id != container_id:
            raise NotFound(f"The file {file_id} is in the container {file.container_id}.", param="file_id")
        return file

    def get(self, file_id: str) -> AnyFile:
        containers = self.engine.containers
        return (containers.file if file_id.startswith(_MADE) else containers.uploads.get)(self.tenant, file_id)

    def download(self, file_id: str, media_type: str | None = None) -> Response:
        file, containers = self.get(file_id), self.engine.containers
        content = (containers.uploads.open if isinstance(file, Upload) else containers.open_file)(self.tenant, file.id)
        return download(content, name=file.name, size=file.bytes, media_type=media_type or file.media_type)

    def delete(self, file_id: str) -> None:
        file = self.get(file_id)
        if isinstance(file, Upload):
            self.engine.containers.uploads.delete(self.tenant, file.id)
        else:
            self.engine.containers.delete_file(self.tenant, file.container_id, file.id)

    def attachable(self, file_id: str) -> str:
        """An upload's id. What code made comes back in through the input gate, like any other file."""
        if not file_id.startswith(_MADE):
            return file_id
        return self.engine.files.copied(self.tenant, file_id).id
