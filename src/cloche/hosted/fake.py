"""An offline stand-in for a vendor's client, for your own tests. It plays a script and runs nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, BinaryIO, Self

from cloche.core.files import WORKSPACE
from cloche.core.ids import new_id
from cloche.hosted.interpreter import OUTPUTS

__all__ = ["FakeCall", "FakeClient", "FakeReply"]


@dataclass(frozen=True)
class FakeCall:
    """Code that the vendor claims to have run, and what it printed."""

    code: str
    logs: str = ""


@dataclass(frozen=True)
class FakeReply:
    """`files` are cited by name. One whose content is None cannot be downloaded, as after its container expired."""

    text: str
    calls: Sequence[FakeCall] = ()
    files: Mapping[str, bytes | None] = field(default_factory=dict)


class FakeClient:
    """Gives its replies in order, then repeats the last. `requests` and `uploads` hold what it was sent.

    A request fails with `AssertionError` unless it offers the interpreter, or names one of `agents`, which stand for
    Foundry agents that have it. Like a vendor, it leaves a call's output out unless the request asks for it.
    """

    def __init__(self, *replies: FakeReply, agents: Sequence[str] = ()) -> None:
        if not replies:
            raise ValueError("Give FakeClient at least one FakeReply.")
        self._replies, self._agents = list(replies), agents
        self._container_id = new_id("cntr_")
        self._contents: dict[str, bytes | None] = {}
        self._listed: list[SimpleNamespace] = []
        self.requests: list[dict[str, Any]] = []
        self.uploads: dict[str, bytes] = {}
        self.files = SimpleNamespace(create=self._upload)
        self.responses = SimpleNamespace(create=self._respond)
        content = SimpleNamespace(with_streaming_response=SimpleNamespace(retrieve=self._download))
        self.containers = SimpleNamespace(files=SimpleNamespace(list=lambda *_, **__: self._listed, content=content))

    def with_options(self, **_: object) -> Self:
        return self

    def _upload(self, *, file: tuple[str, BinaryIO | bytes], purpose: str) -> SimpleNamespace:
        name, content = file
        self.uploads[name] = content if isinstance(content, bytes) else content.read()
        return SimpleNamespace(id=new_id("file-"), filename=name, purpose=purpose)

    def _respond(self, **request: Any) -> SimpleNamespace:
        self.requests.append(request)
        agent = request.get("extra_body", {}).get("agent_reference", {}).get("name")
        if agent not in self._agents and all(tool["type"] != "code_interpreter" for tool in request.get("tools", ())):
            raise AssertionError(
                "The request offers no code_interpreter tool, so a real model would answer from memory."
            )
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        calls = [self._call(call, OUTPUTS in request.get("include", ())) for call in reply.calls]
        part = {"type": "output_text", "text": reply.text, "annotations": [self._cite(*f) for f in reply.files.items()]}
        message = {"type": "message", "id": new_id("msg_"), "role": "assistant", "status": "completed"}
        document = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": 0,
            "model": request.get("model", "fake"),
            "status": "completed",
            "output": [*calls, message | {"content": [part]}],
            "parallel_tool_calls": False,
            "tool_choice": "auto",
            "tools": request.get("tools", []),
        }
        return SimpleNamespace(id=document["id"], output_text=reply.text, to_dict=lambda **_: document)

    def _call(self, call: FakeCall, with_outputs: bool) -> dict[str, Any]:
        return {
            "type": "code_interpreter_call",
            "id": new_id("ci_"),
            "status": "completed",
            "container_id": self._container_id,
            "code": call.code,
            "outputs": [{"type": "logs", "logs": call.logs}] if with_outputs else None,
        }

    def _cite(self, name: str, content: bytes | None) -> dict[str, Any]:
        file_id = new_id("cfile_")
        self._contents[file_id] = content
        self._listed.append(SimpleNamespace(id=file_id, path=f"{WORKSPACE}/{name}", bytes=None, source="assistant"))
        place = {"container_id": self._container_id, "file_id": file_id, "filename": name}
        return {"type": "container_file_citation", "start_index": 0, "end_index": 0} | place

    @contextmanager
    def _download(self, file_id: str, *, container_id: str) -> Iterator[SimpleNamespace]:
        if (content := self._contents[file_id]) is None:
            raise LookupError(f"Container {container_id} has expired.")
        yield SimpleNamespace(iter_bytes=lambda: [content])
