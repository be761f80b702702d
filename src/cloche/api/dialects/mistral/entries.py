"""Shows transcript items as entries, and an answer as a response."""

import json

from cloche.api.kit.attachments import basename
from cloche.api.kit.fields import Json
from cloche.api.kit.outputs import logs_of, unfinished
from cloche.api.kit.replies import timestamp
from cloche.core.answers import Answer
from cloche.core.executions import Notice
from cloche.core.transcript import CodeRun, FunctionCall, Item, Message

TOOL = "code_interpreter"


def id_of(item: Item) -> str:
    """A response has no id in this protocol. Its message takes the answer's id, which also names the grounding."""
    return (item.answer_id if isinstance(item, Message) else None) or item.id


def show_entry(item: Item) -> Json:
    head = {"object": "entry", "id": id_of(item)}
    if isinstance(item, Message):
        kind = "message.output" if item.role == "assistant" else "message.input"
        return {**head, "type": kind, "role": item.role, "content": _content(item)}
    if isinstance(item, CodeRun):
        info = {"code": item.code, "code_output": logs_of(item.execution) if item.execution else ""}
        arguments = json.dumps({"code": item.code}, ensure_ascii=False)
        return {**head, "type": "tool.execution", "name": TOOL, "arguments": arguments, "info": info | _facts(item)}
    if isinstance(item, FunctionCall):
        call = {"tool_call_id": item.call_id, "name": item.name, "arguments": item.arguments}
        return {**head, "type": "function.call", **call}
    return {**head, "type": "function.result", "tool_call_id": item.call_id, "result": item.output}


def failure_of(answer: Answer) -> tuple[Message, ...]:
    """The protocol has no failed response, so a failure after code has run is told in words."""
    text = unfinished(answer)
    return (Message(id=answer.id, role="assistant", text=text),) if text else ()


def show_response(answer: Answer, conversation_id: str, agent_id: str | None, notices: list[Notice]) -> Json:
    times = {"created_at": timestamp(answer.created_at), "completed_at": timestamp(answer.finished_at or 0)}
    maker = {"model": answer.model, "agent_id": agent_id}
    return {
        "object": "conversation.response",
        "conversation_id": conversation_id,
        "outputs": [show_entry(item) | times | maker for item in answer.items + failure_of(answer)],
        **ending(answer, notices),
    }


def ending(answer: Answer, notices: list[Notice]) -> Json:
    tokens, runs = answer.usage, len(answer.executions)
    usage = {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "connectors": {TOOL: runs} if runs else None,
    }
    failure = {"error": answer.error} if answer.error else {}
    return {"usage": usage, "grounding": answer.grounding, "notices": [*notices, *answer.all_notices], **failure}


def _facts(run: CodeRun) -> Json:
    """`info` is the one place in which the SDK keeps fields that it does not know."""
    ran = run.execution
    return {"container_id": run.container_id} | ({"status": ran.status, "notices": ran.notices} if ran else {})


def _content(message: Message) -> str | list[Json]:
    cited = {citation.file.id: basename(citation.file) for citation in message.citations}
    files = [{"file_id": file_id} for file_id in message.file_ids] + [
        {"file_id": file_id, "file_name": name, "file_type": name.rpartition(".")[2]} for file_id, name in cited.items()
    ]
    chunks = [{"type": "tool_file", "tool": TOOL, **file} for file in files]
    return [{"type": "text", "text": message.text}, *chunks] if chunks else message.text
