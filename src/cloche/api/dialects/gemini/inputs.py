"""Reads `contents` into the neutral transcript. Replayed output of code is dropped: the store has it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from pydantic import ConfigDict, Field

from cloche.api.dialects.gemini.files import id_in
from cloche.api.dialects.gemini.wire import Proto, Repeated
from cloche.api.kit.attachments import Files, decoded, inline_file, named
from cloche.api.kit.fields import Json, Label, Path, param
from cloche.api.kit.run_tokens import run_of, runs_in
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.ids import new_id
from cloche.core.transcript import FunctionCall, FunctionResult, Item, Message
from cloche.engine.engine import Engine


class _Blob(Proto):
    data: str
    mime_type: str = ""
    display_name: str | None = None


class _FileData(Proto):
    file_uri: str


class _Media(Proto):
    inline_data: _Blob | None = None
    file_data: _FileData | None = None


class _Code(Proto):
    code: str = ""
    language: str | None = None
    id: str | None = None


class _Call(Proto):
    name: Label
    args: Json | None = None
    id: Label | None = None


class _Returned(Proto):
    name: Label
    response: Json | None = None
    id: Label | None = None
    parts: list[_Media] | None = None


class _Part(_Media):
    model_config = ConfigDict(extra="allow")

    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    executable_code: _Code | None = None
    code_execution_result: Json | None = None
    function_call: _Call | None = None
    function_response: _Returned | None = None

    @property
    def token(self) -> str:
        """The run tokens that cloche put in the part's signature. Google's own signatures hold none."""
        with suppress(ValueError):
            return decoded(self.thought_signature or "").decode("latin-1")
        return ""


class Content(Proto):
    role: Literal["user", "model", "function", "tool", "system", ""] | None = None
    parts: Repeated[_Part] = Field(default_factory=list)


class Inputs:
    """`declared` names the caller's own functions."""

    def __init__(self, engine: Engine, tenant: str, declared: Collection[str]) -> None:
        self._engine, self._tenant, self._declared = engine, tenant, declared
        self._names_of_code_tool: set[str] = set()
        self._unnamed = 0
        self._waiting: dict[str, list[str]] = defaultdict(list)
        """Ids are optional, so a response belongs to the oldest unanswered call of its function."""

    def read(self, contents: Sequence[Content]) -> tuple[Item, ...]:
        items: list[Item] = []
        for index, content in enumerate(contents):
            read = self._of_model if content.role == "model" else self._of_user
            items += read(content, ("contents", index, "parts"))
        return tuple(items)

    def _of_model(self, content: Content, path: Path) -> Iterator[Item]:
        codes = [part.executable_code or self._code_in(part.function_call) for part in content.parts]
        is_signed = any(runs_in(part.token) for part, code in zip(content.parts, codes, strict=True) if not code)
        for index, (part, code) in enumerate(zip(content.parts, codes, strict=True)):
            if code:
                if (code.language or "PYTHON").upper() not in ("PYTHON", "LANGUAGE_UNSPECIFIED"):
                    raise Unsupported(f"cloche runs Python, not {code.language!s:.80}.", param=param(*path, index))
                # Vercel's provider drops a run's id. The signature of the text then stands for the run.
                if (run := run_of(f"{code.id} {part.token}", code.code)).container_id or not is_signed:
                    yield run
                continue
            # Some frameworks replay only text and calls. A run that is there twice counts once.
            yield from runs_in(part.token)
            if call := part.function_call:
                self._waiting[call.name].append(call_id := call.id or new_id("call_"))
                yield FunctionCall(id=new_id("fc_"), call_id=call_id, name=call.name, arguments=_json(call.args))
            elif part.text and not part.thought:
                yield Message(id=new_id("msg_"), role="assistant", text=part.text)

    def _code_in(self, call: _Call | None) -> _Code | None:
        """Vercel's provider replays code as a call of the name that its caller gave the code tool."""
        if call is None or call.name in self._declared or not isinstance(code := (call.args or {}).get("code"), str):
            return None
        if call.name != "code_execution" and (call.args or {}).get("language") != "PYTHON":
            return None
        self._names_of_code_tool.add(call.name)
        return _Code(code=code, id=str((call.args or {}).get("id")))

    def _of_user(self, content: Content, path: Path) -> Iterator[Item]:
        texts, file_ids = [], []
        for index, part in enumerate(content.parts):
            if part.function_response:
                if part.function_response.name not in self._names_of_code_tool:
                    yield self._result(part.function_response, (*path, index))
            elif part.inline_data or part.file_data:
                file_ids.append(self._file_id(part, (*path, index)))
            else:
                texts.append(_text(part, (*path, index)))
        if texts or file_ids:
            role: Literal["system", "user"] = "system" if content.role == "system" else "user"
            yield Message(id=new_id("msg_"), role=role, text="\n".join(texts), file_ids=tuple(file_ids))

    def _result(self, returned: _Returned, path: Path) -> FunctionResult:
        waiting = self._waiting[returned.name]
        if not waiting:
            raise InvalidInput(f"No call of {returned.name!r} is waiting for this response.", param=param(*path))
        call_id = waiting.pop(waiting.index(returned.id) if returned.id in waiting else 0)
        parts = enumerate(returned.parts or ())
        file_ids = tuple(self._file_id(part, (*path, "functionResponse", "parts", index)) for index, part in parts)
        return FunctionResult(id=new_id("fco_"), call_id=call_id, output=_json(returned.response), file_ids=file_ids)

    def _file_id(self, part: _Media, path: Path) -> str:
        if blob := part.inline_data:
            name = named(blob.display_name or f"input_file_{self._unnamed}", blob.mime_type)
            self._unnamed += not blob.display_name
            return inline_file(self._engine, self._tenant, blob.data, name, (*path, "inlineData", "data"))
        if part.file_data and (file_id := id_in(part.file_data.file_uri)):
            return Files(self._engine, self._tenant).attachable(file_id)
        raise Unsupported("cloche fetches no URLs. Upload the file, and send its uri.", param=param(*path, "fileData"))


def text_of(content: Content, path: Path) -> str:
    return "\n".join(_text(part, (*path, "parts", index)) for index, part in enumerate(content.parts))


def _text(part: _Part, path: Path) -> str:
    if part.text is None:
        kinds = ", ".join(part.model_dump(by_alias=True, exclude_none=True))[:80] or "nothing"
        raise Unsupported(f"A part that holds {kinds} is not supported here.", param=param(*path))
    return part.text


def _json(value: Json | None) -> str:
    return json.dumps(value or {}, ensure_ascii=False)
