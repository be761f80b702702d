"""Reads `messages` into the neutral transcript.

A chat program replays only what it was sent. A reply's trace link, and the id of each of its calls, name the stored
answer, whose items then take the message's place. So later turns get its container, its code and its evidence.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from cloche.api.dialects.chat.links import ID_PREFIX, TRACE_PATH, without_addresses
from cloche.api.dialects.chat.markdown import is_unedited
from cloche.api.kit.attachments import Files, inline_file
from cloche.api.kit.fields import Json, Label, Path, checked, param
from cloche.core.answers import Answer
from cloche.core.errors import InvalidInput, NotFound, Unsupported
from cloche.core.ids import new_id
from cloche.core.transcript import CodeRun, FunctionCall, FunctionResult, Item, Message
from cloche.engine.engine import Engine

MAX_LOOKED_UP = 200
"""Each replayed reply costs a query, and no model's context holds more. Earlier ones count as text."""
_CALL_ID = re.compile(r"call_([0-9a-f]{32})[0-9]+")


class _Called(BaseModel):
    name: Label
    arguments: str = "{}"


class _Call(BaseModel):
    id: Label
    function: _Called


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: Label | None = None


class _Text(BaseModel):
    text: str


class _Picture(BaseModel):
    url: str


class _File(BaseModel):
    file_id: Label | None = None
    filename: str | None = None
    file_data: str | None = None


class _Audio(BaseModel):
    data: str
    format: Label


def id_of_call(answer_id: str, index: int) -> str:
    """It fits the 40 characters that OpenAI allows, in case the chat goes on there."""
    return f"call_{answer_id.removeprefix(ID_PREFIX)}{index}"


class Inputs:
    def __init__(self, engine: Engine, tenant: str, messages: Sequence[Json]) -> None:
        self._engine, self._tenant = engine, tenant
        self._messages = [checked(_Message, message, ("messages", index)) for index, message in enumerate(messages)]
        self._call_ids: dict[str, str] = {}
        self._last: Answer | None = None

    def items(self) -> tuple[Item, ...]:
        items: list[Item] = []
        replies_left = sum(message.role == "assistant" for message in self._messages)
        for index, message in enumerate(self._messages):
            text, file_ids = self._content(message, ("messages", index, "content"))
            if message.role == "assistant":
                items += self._reply(message, text, file_ids, looks_up=replies_left <= MAX_LOOKED_UP)
                replies_left -= 1
            elif message.role == "tool":
                call_id = self._call_ids.get(given := message.tool_call_id or "", given)
                items.append(FunctionResult(id=new_id("fco_"), call_id=call_id, output=text, file_ids=file_ids))
            else:
                role: Literal["user", "system"] = "user" if message.role == "user" else "system"
                items.append(Message(id=new_id("msg_"), role=role, text=text, file_ids=file_ids))
        return tuple(items)

    def container_of_unstored(self) -> str | None:
        """After `items`. A reply that was not to be stored left no items to lead the engine to its container."""
        if self._last and self._last.container_id and not self._last.items:
            with suppress(NotFound):
                return self._engine.containers.get(self._tenant, self._last.container_id).id
        return None

    def _reply(self, message: _Message, text: str, file_ids: tuple[str, ...], *, looks_up: bool) -> list[Item]:
        calls = message.tool_calls or []
        answer = self._answer_named(text, calls) if looks_up else None
        stored = answer.items if answer else ()
        items: list[Item] = [item for item in stored if isinstance(item, CodeRun)]
        said = next((item for item in stored if isinstance(item, Message)), None)
        if answer and said:
            edited = replace(said, text=without_addresses(text), citations=())
            items.append(said if is_unedited(answer, text) else edited)
        elif (text or file_ids) and not (answer and answer.calls):  # the only text beside our calls is notices
            items.append(Message(id=new_id("msg_"), role="assistant", text=without_addresses(text), file_ids=file_ids))
        made = {id_of_call(answer.id, index): call for index, call in enumerate(answer.calls)} if answer else {}
        for call in calls:
            new = FunctionCall(id=new_id("fc_"), call_id=call.id, **vars(call.function))
            items.append(known := made.get(call.id, new))
            self._call_ids[call.id] = known.call_id
        return items

    def _answer_named(self, text: str, calls: Sequence[_Call]) -> Answer | None:
        """Another user's is not found, so a chat that was shared or copied leads to nobody else's container."""
        of_calls = [ID_PREFIX + found[1] for call in calls if (found := _CALL_ID.fullmatch(call.id))]
        if not (ids := [*TRACE_PATH.findall(text), *of_calls]):
            return None
        answer = self._engine.questions.on_record(self._tenant, ids[-1])
        self._last = answer or self._last
        return answer

    def _content(self, message: _Message, path: Path) -> tuple[str, tuple[str, ...]]:
        """The text, and the ids of the attachments."""
        if not isinstance(message.content, list):
            return message.content or message.refusal or "", ()
        texts, file_ids = [], []
        for index, part in enumerate(message.content):
            if (kind := part.get("type")) == "text":
                texts.append(checked(_Text, part, (*path, index)).text)
            elif kind == "refusal":
                texts.append(str(part.get("refusal") or ""))
            else:
                file_ids.append(self._attachment(part, (*path, index)))
        return "\n".join(texts), tuple(file_ids)

    def _attachment(self, part: Json, path: Path) -> str:
        kind = str(part.get("type"))
        given, here = part.get(kind), (*path, kind)
        if kind == "image_url":
            url = given if isinstance(given, str) else checked(_Picture, given, here).url
            if not url.startswith("data:"):
                raise Unsupported("cloche fetches no URLs. Send the picture as a data URL.", param=param(*here))
            return inline_file(self._engine, self._tenant, url, None, (*here, "url"))
        if kind == "input_audio":
            audio = checked(_Audio, given, here)
            return inline_file(self._engine, self._tenant, audio.data, f"audio.{audio.format}", (*here, "data"))
        if kind != "file":
            raise Unsupported(f"Content of type {kind[:80]!r} is not supported.", param=param(*path, "type"))
        file = checked(_File, given, here)
        if file.file_id:
            return Files(self._engine, self._tenant).attachable(file.file_id)
        if not file.file_data:
            raise InvalidInput("A file needs file_id, or file_data and filename.", param=param(*here))
        return inline_file(self._engine, self._tenant, file.file_data, file.filename, (*here, "file_data"))
