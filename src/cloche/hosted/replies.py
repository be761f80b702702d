"""Reads a reply of the Responses API into the neutral transcript."""

import re
from dataclasses import dataclass
from typing import Any

from cloche.core.executions import Execution, ExecutionError, Status
from cloche.core.parts import parts_of
from cloche.guard.outputs.quarantine import screen_displays

_INLINE_IMAGE = re.compile(r"data:(image/[a-z+]{1,20});base64,(.*)", re.DOTALL)
_TRACEBACK = re.compile(r"^.{0,120}Traceback \(most recent call last\)", re.MULTILINE)
_STATUSES = {"completed": Status.OK, "failed": Status.ERROR}


@dataclass(frozen=True)
class Mention:
    """A file that the vendor says exists. `size` is its word too."""

    container_id: str
    file_id: str
    path: str
    size: int = 0


@dataclass(frozen=True)
class Reply:
    """`remote_images` counts pictures that came as an address, which is never fetched."""

    id: str
    text: str
    executions: tuple[Execution, ...]
    cited: tuple[Mention, ...]
    remote_images: int


def read_reply(response: dict[str, Any]) -> Reply:
    items = response.get("output") or []
    calls = [item for item in items if item.get("type") == "code_interpreter_call"]
    messages = [[*(item.get("content") or [])] for item in items if item.get("type") == "message"]
    texts = ["".join(part.get("text") or part.get("refusal") or "" for part in parts) for parts in messages]
    notes = [note for parts in messages for part in parts for note in part.get("annotations") or []]
    cited = [
        Mention(note["container_id"], note["file_id"], note.get("filename") or note["file_id"])
        for note in notes
        if note.get("type") == "container_file_citation"
    ]
    remote = sum(not _INLINE_IMAGE.match(url) for call in calls for url in _outputs(call, "image", "url"))
    return Reply(response["id"], "\n\n".join(filter(None, texts)), tuple(map(_execution, calls)), tuple(cited), remote)


def _outputs(call: dict[str, Any], kind: str, field: str) -> list[str]:
    return [output.get(field) or "" for output in call.get("outputs") or [] if output.get("type") == kind]


def _execution(call: dict[str, Any]) -> Execution:
    logs, error = "\n".join(_outputs(call, "logs", "logs")), None
    status = _STATUSES.get(call.get("status", ""), Status.CANCELLED)
    # A cell that raised still counts as completed there, with its traceback among the logs.
    if failure := _TRACEBACK.search(logs):
        logs, traceback = logs[: failure.start()], logs[failure.start() :]
        name, _, message = traceback.strip().rpartition("\n")[2].partition(": ")
        status, error = Status.ERROR, ExecutionError(name, message, traceback)
    inline = filter(None, map(_INLINE_IMAGE.match, _outputs(call, "image", "url")))
    parts, notices = screen_displays(parts_of(stdout=logs, displays=({image[1]: image[2]} for image in inline)))
    return Execution(
        id=call["id"],
        container_id=call.get("container_id") or "",
        code=call.get("code") or "",
        status=status,
        parts=parts,
        error=error,
        notices=notices,
    )
