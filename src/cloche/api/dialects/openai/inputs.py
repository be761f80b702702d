"""Reads input items into the neutral transcript. Output that is replayed with them is dropped: the store has it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from cloche.api.dialects.openai.outputs import OUTPUT_SUFFIX, PROGRAM_SUFFIX
from cloche.api.kit.attachments import Files, inline_file
from cloche.api.kit.fields import Json, Label, Path, checked, param
from cloche.api.kit.run_tokens import run_of
from cloche.core.errors import InvalidInput, NotFound, Unsupported
from cloche.core.ids import new_id
from cloche.core.transcript import Citation, CodeRun, FunctionCall, FunctionResult, Item, Message
from cloche.engine.engine import Engine

MAX_CITATIONS_LOOKED_UP = 64
"""Replayed citations lead back to their container. Each costs a query, so those before the latest are dropped."""
_NOTHING_TO_READ = ("reasoning", "shell_call_output", "program_output")


class _Item(BaseModel):
    id: Label | None = None
    type: str | None = None


class _Message(_Item):
    role: Literal["user", "assistant", "system", "developer"]
    content: str | list[Json]


class _Text(BaseModel):
    text: str


class _Annotation(BaseModel):
    type: str | None = None
    file_id: Label | None = None
    start_index: int | None = Field(None, ge=0, lt=2**31)
    end_index: int | None = Field(None, ge=0, lt=2**31)


class _Annotated(BaseModel):
    annotations: list[_Annotation] | None = None


class _Refusal(BaseModel):
    refusal: str


class _File(BaseModel):
    file_id: Label | None = None
    filename: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    image_url: str | None = None


class _CodeCall(_Item):
    code: str | None = None
    container_id: Label | None = None


class _Program(_Item):
    code: str
    fingerprint: Label


class _Action(BaseModel):
    commands: list[str]


class _Environment(BaseModel):
    container_id: Label | None = None


class _ShellCall(_Item):
    call_id: Label
    action: _Action
    environment: _Environment | None = None


class _FunctionCall(_Item):
    call_id: Label
    name: Label
    arguments: str


class _FunctionOutput(_Item):
    call_id: Label
    output: str | list[Json]


class Inputs:
    def __init__(self, engine: Engine, tenant: str) -> None:
        self._engine, self._tenant = engine, tenant
        self._lookups_left = MAX_CITATIONS_LOOKED_UP

    def read(self, items: Sequence[Json], field: str) -> tuple[Item, ...]:
        # From the end, so that the citations which are looked up are the latest.
        read = [self._item(items[index], (field, index)) for index in reversed(range(len(items)))]
        return tuple(item for item in reversed(read) if item is not None)

    def _item(self, item: Json, path: Path) -> Item | None:
        head = checked(_Item, item, path)
        match head.type or ("item_reference" if item.keys() <= {"id", "type"} and head.id else "message"):
            case "message":
                return self._message(checked(_Message, item, path), path)
            case "code_interpreter_call":
                run = checked(_CodeCall, item, path)
                return CodeRun(id=run.id or new_id("exec_"), code=run.code or "", container_id=run.container_id)
            case "program":
                program = checked(_Program, item, path)
                return run_of(program.fingerprint, program.code)
            case "shell_call":
                shell = checked(_ShellCall, item, path)
                container_id = shell.environment.container_id if shell.environment else None
                code = "\n".join(shell.action.commands)
                return CodeRun(id=shell.id or shell.call_id, code=code, language="shell", container_id=container_id)
            case "function_call":
                call = checked(_FunctionCall, item, path)
                return FunctionCall(
                    id=call.id or new_id("fc_"), call_id=call.call_id, name=call.name, arguments=call.arguments
                )
            case "function_call_output":
                result = checked(_FunctionOutput, item, path)
                output, file_ids = self._content(_parts(result.output), (*path, "output"))
                return FunctionResult(
                    id=result.id or new_id("fco_"), call_id=result.call_id, output=output, file_ids=file_ids
                )
            case "item_reference":
                item_id = head.id or ""
                is_second = item_id.endswith((OUTPUT_SUFFIX, PROGRAM_SUFFIX))
                return None if is_second else self._engine.agent.item(self._tenant, item_id)
            case kind if kind in _NOTHING_TO_READ:
                return None
            case kind:
                raise Unsupported(f"Items of type {kind[:80]!r} are not supported.", param=param(*path, "type"))

    def _message(self, message: _Message, path: Path) -> Message:
        parts = _parts(message.content)
        text, file_ids = self._content(parts, (*path, "content"))
        role = "system" if message.role == "developer" else message.role
        return Message(
            id=message.id or new_id("msg_"),
            role=role,
            text=text,
            file_ids=file_ids,
            citations=tuple(self._citations(parts, path)),
        )

    def _content(self, parts: Sequence[Json], path: Path) -> tuple[str, tuple[str, ...]]:
        """The text, and the ids of the files and images."""
        texts, file_ids = [], []
        for index, part in enumerate(parts):
            here = (*path, index)
            if part.get("type") in ("input_file", "input_image"):
                file_ids.append(self._file_id(checked(_File, part, here), here))
            else:
                texts.append(_text(part, here))
        return "\n".join(texts), tuple(file_ids)

    def _citations(self, parts: Sequence[Json], path: Path) -> Iterator[Citation]:
        for index, part in enumerate(parts):
            for note in checked(_Annotated, part, (*path, "content", index)).annotations or ():
                if note.type == "container_file_citation" and note.file_id and self._lookups_left:
                    self._lookups_left -= 1
                    with suppress(NotFound):
                        file = self._engine.containers.file(self._tenant, note.file_id)
                        yield Citation(file, note.start_index or 0, note.end_index or 0)

    def _file_id(self, file: _File, path: Path) -> str:
        if file.file_id:
            return Files(self._engine, self._tenant).attachable(file.file_id)
        field = "file_url" if file.file_url else "image_url" if file.image_url else "file_data"
        data = file.file_url or file.image_url or file.file_data
        if not data:
            raise InvalidInput("A file needs file_id, or file_data and filename.", param=param(*path))
        if field != "file_data" and not data.startswith("data:"):
            raise Unsupported(
                "cloche fetches no URLs. Upload the file, and send its file_id.", param=param(*path, field)
            )
        return inline_file(self._engine, self._tenant, data, file.filename, (*path, field))


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


def _text(part: Json, path: Path) -> str:
    kind = part.get("type")
    if kind in ("input_text", "output_text", "text"):
        return checked(_Text, part, path).text
    if kind == "refusal":
        return checked(_Refusal, part, path).refusal
    raise Unsupported(f"Content of type {str(kind)[:80]!r} is not supported here.", param=param(*path, "type"))
