"""Asks a vendor's hosted interpreter through the caller's own client, and judges what comes back."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from cloche.core.audit import AuditEntry, answer_entry
from cloche.core.errors import InvalidInput, ModelError, Unsupported
from cloche.core.executions import Notice
from cloche.core.files import ContainerFile
from cloche.core.parts import parts_of
from cloche.core.policy import GuardLevel, Policy
from cloche.core.settings import load_settings
from cloche.core.sizes import MIB
from cloche.core.verdicts import ArtifactVerdict, Grounding
from cloche.engine.views import Execution, execution_of
from cloche.guard.budget import Budget, held_to
from cloche.guard.judgement import Draft, Judgement, judge
from cloche.hosted.files import FILES_UNLISTED, GivenFile, HostedFile, download, mentions, unbound, upload_all
from cloche.hosted.replies import Mention, Reply, read_reply

OUTPUTS = "code_interpreter_call.outputs"
_EVIDENCE_CHARS = MIB  # of each execution; the vendor's model saw all of it
_OURS = ("input", "model", "tools", "stream", "background", "max_tool_calls", "previous_response_id", "timeout")


@dataclass(frozen=True, kw_only=True)
class HostedAnswer:
    """`responses` are the vendor's own objects, unguarded: for usage and ids, not for showing."""

    text: str
    grounding: Grounding
    files: tuple[HostedFile, ...]
    executions: tuple[Execution, ...]
    responses: tuple[Any, ...] = field(repr=False)
    _draft: Draft = field(repr=False)
    _response_id: str | None = field(repr=False)

    def __str__(self) -> str:
        return self.text


class GuardedInterpreter:
    """`client` is a synchronous `openai.OpenAI` or `AzureOpenAI`, or a Foundry project's `get_openai_client()`.

    Name a `model`, or a Foundry `agent` that has the Code Interpreter tool. `audit` is given each verdict.
    The other keywords are the settings of the same names, with the same defaults.
    """

    def __init__(
        self,
        client: Any,
        *,
        model: str | None = None,
        agent: str | None = None,
        audit: Callable[[AuditEntry], object] | None = None,
        guard: Literal["standard", "strict", "report"] | None = None,
        max_file_bytes: int | str | None = None,
        max_input_bytes: int | str | None = None,
        max_rounds: int | None = None,
        budget_s: float | None = None,
        budget_bytes: int | str | None = None,
    ) -> None:
        if (model is None) == (agent is None):
            raise InvalidInput("Give either a model or a Foundry agent's name.", param="model")
        if type(client).__name__.startswith("Async"):
            raise Unsupported("Give a synchronous client, and call `ask` with asyncio.to_thread.", param="client")
        self._client = client.get_openai_client() if hasattr(client, "get_openai_client") else client
        self._model, self._agent = model, agent
        self._audit = audit or (lambda entry: None)
        # Checked as settings are, but no variable or file of a cloche on this machine has a say.
        self._policy = load_settings(
            Path(os.devnull),
            {},
            guard=guard,
            max_file_bytes=max_file_bytes,
            max_input_bytes=max_input_bytes,
            max_rounds=max_rounds,
            budget_s=budget_s,
            budget_bytes=budget_bytes,
        ).policy

    def ask(
        self,
        question: str,
        files: Iterable[GivenFile] = (),
        *,
        previous: HostedAnswer | None = None,
        download: bool = True,
        **request: Any,
    ) -> HostedAnswer:
        """`files` are paths, or pairs of name and bytes. `request` goes on to `responses.create`.

        Without `download`, the files that code made stay `hash_unbound`, and so cannot be cited.
        """
        if taken := [name for name in _OURS if name in request]:
            raise Unsupported(f"The guard sets {taken[0]} itself. Leave it out.", param=taken[0])
        if isinstance(files, str | bytes) or hasattr(files, "__fspath__"):
            raise InvalidInput("files must be a list, even of one file.", param="files")
        request = {name: value for name, value in request.items() if value is not None}
        before = previous._draft if previous else Draft(answer="")
        held_bytes = sum(file.bytes for file in before.files if file.source == "user")
        uploads = upload_all(self._client, files, self._policy, held_bytes, self._audit)
        draft = Draft(
            answer="",
            earlier=(*before.earlier, *before.executions),
            given=(*before.given, question, request.get("instructions") or ""),
            files=(*before.files, *uploads),
            structured=(request.get("text", {}).get("format") or {}).get("type", "text") != "text",
            max_chars=_EVIDENCE_CHARS,
        )
        exchange = _Exchange(self._client, self._policy, draft, previous._response_id if previous else None, download)
        fixed = self._fixed(request, draft)
        judgement = exchange.send(fixed | {"input": self._input(question, uploads)})
        may_repair = request.get("store") is not False and self._policy.guard is not GuardLevel.REPORT
        if judgement.repair and may_repair and not exchange.budget.exhausted(time.monotonic()):
            judgement = exchange.send(fixed | {"input": judgement.repair})
        answer = exchange.answer(judgement)
        container_id = answer.executions[-1].container_id if answer.executions else None
        self._audit(answer_entry(answer.grounding, container_id, len(answer.executions)))
        return answer

    def _fixed(self, request: dict[str, Any], draft: Draft) -> dict[str, Any]:
        # Without this the vendor leaves the outputs out, and no figure could be traced.
        request = request | {"include": [*dict.fromkeys([*request.get("include", ()), OUTPUTS])]}
        if self._agent:
            reference = {"agent_reference": {"type": "agent_reference", "name": self._agent}}
            return request | {"extra_body": request.get("extra_body", {}) | reference}
        container = {"type": "auto", "file_ids": [file.id for file in draft.files if file.source == "user"]}
        return request | {"model": self._model, "tools": [{"type": "code_interpreter", "container": container}]}

    def _input(self, question: str, uploads: list[ContainerFile]) -> object:
        if not (self._agent and uploads):
            return question
        attached = [{"type": "input_file", "file_id": file.id} for file in uploads]  # an agent's tool is fixed
        return [{"role": "user", "content": [*attached, {"type": "input_text", "text": question}]}]


class _Exchange:
    """The requests of one answer, and what they have spent and made."""

    def __init__(self, client: Any, policy: Policy, draft: Draft, response_id: str | None, downloads: bool) -> None:
        self._client, self._policy, self._draft = client, policy, draft
        self._response_id, self._downloads = response_id, downloads
        self._responses: list[Any] = []
        self._contents: dict[str, HostedFile] = {}
        self.budget = Budget(policy, time.monotonic())

    def send(self, request: dict[str, Any]) -> Judgement:
        request = request | {"max_tool_calls": self._policy.max_rounds - self.budget.rounds}
        if self._response_id and "conversation" not in request:
            request["previous_response_id"] = self._response_id
        try:
            response = self._timed_client().responses.create(**request)
        except Exception:
            if not (reason := self.budget.overdrawn(time.monotonic())):
                raise
            self._draft = replace(self._draft, budget_reason=reason)
        else:
            self._responses.append(response)
            document = response.to_dict(warnings=False)
            if error := document.get("error"):
                raise ModelError(f"The vendor's response failed: {error.get('message')}")
            self._take(read_reply(document))
        return judge(self._draft, self._policy.guard)

    def answer(self, judgement: Judgement) -> HostedAnswer:
        cited = dict.fromkeys(citation.file.id for citation in judgement.citations)
        return HostedAnswer(
            text=judgement.text,
            grounding=judgement.grounding,
            files=tuple(self._contents[file_id] for file_id in cited if file_id in self._contents),
            executions=tuple(map(execution_of, self._draft.executions)),
            responses=tuple(self._responses),
            _draft=self._draft,
            _response_id=self._response_id,
        )

    def _timed_client(self) -> Any:
        """A retry would run the code again, and start the clock again."""
        return self._client.with_options(timeout=self.budget.remaining_s(time.monotonic()), max_retries=0)

    def _take(self, reply: Reply) -> None:
        self._response_id = reply.id
        made, told = self._fetch(reply)
        executions = list(self._draft.executions)
        for execution in reply.executions:
            # A vendor does not say which call wrote a file.
            files, notices = (made, told) if execution is reply.executions[-1] else ((), ())
            whole = replace(execution, number=len(executions) + 1, parts=execution.parts + parts_of(files=files))
            whole = replace(whole, notices=whole.notices + notices)
            executions.append(held_to(self.budget.remaining_bytes, whole))
            self.budget = self.budget.charge(executions[-1])
        made = executions[-1].files if reply.executions else made
        now_s = time.monotonic()
        wanted_more = self.budget.rounds > self._policy.max_rounds or not reply.text
        self._draft = replace(
            self._draft,
            answer=reply.text,
            executions=tuple(executions),
            files=tuple({file.path: file for file in (*self._draft.files, *made)}.values()),
            budget_reason=self.budget.exhausted(now_s) if wanted_more else self.budget.overdrawn(now_s),
        )

    def _fetch(self, reply: Reply) -> tuple[tuple[ContainerFile, ...], tuple[Notice, ...]]:
        known = {file.id for file in self._draft.files}
        known |= {file.id for execution in (*self._draft.earlier, *self._draft.executions) for file in execution.files}
        containers = {execution.container_id for execution in reply.executions} - {""}
        room_bytes = self.budget.remaining_bytes
        deadline_s = self.budget.started_s + self._policy.budget_s
        files = []
        found, are_all = mentions(self._timed_client(), containers, reply.cited)
        for mention in found:
            if mention.file_id in known:
                continue
            file, content = unbound(mention), None
            if self._downloads:
                file, content = download(self._timed_client(), mention, self._policy, room_bytes, deadline_s)
            if content:
                self._contents[file.id] = content
                room_bytes -= file.bytes
            files.append(file)
        accepted = [file for file in files if file.verdict is ArtifactVerdict.ACCEPTED]
        if reply.remote_images and not any(file.media_type.startswith("image/") for file in accepted):
            files.append(unbound(Mention("", f"{reply.id}-image", "image")))
        return tuple(files), () if are_all else (FILES_UNLISTED,)
