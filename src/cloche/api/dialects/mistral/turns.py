"""Reads a request that starts, continues or restarts a conversation into the turn to take."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Literal

from cloche.api.dialects.mistral.agents import Agents, setup_of
from cloche.api.dialects.mistral.entries import id_of
from cloche.api.dialects.mistral.inputs import Inputs
from cloche.api.dialects.mistral.setups import NO_GUARDRAILS, Metadata, Setup
from cloche.api.kit.fields import Closed, Json, Label, refuse
from cloche.core.answers import Conversation, Question
from cloche.core.errors import ClocheError, InvalidInput, NotFound, Unsupported
from cloche.core.executions import Notice
from cloche.core.ids import new_id
from cloche.core.transcript import Item
from cloche.engine.engine import Engine

ECHO = "mistral"
"""The key in `Conversation.echo`. It holds `setup`, `labels`, and for an agent `agent_id` and `agent_version`."""
_LABELS = {"name", "description", "metadata"}
_THE_AGENTS_OWN = ("model", "instructions", "tools")


class Asking(Closed):
    inputs: str | list[Json] | None = None
    stream: bool | None = None
    store: bool | None = None
    handoff_execution: Literal["client", "server"] | None = None
    completion_args: Json | None = None


class Start(Asking, Setup):
    inputs: str | list[Json]
    agent_id: Label | None = None
    agent_version: int | Label | None = None


class Append(Asking):
    tool_confirmations: list[Json] | None = None


class Restart(Asking):
    from_entry_id: Label
    guardrails: list[Json] | None = None
    metadata: Metadata | None = None
    agent_version: int | Label | None = None


@dataclass(frozen=True)
class Turn:
    """`is_new` says that the conversation was made for this turn.

    A start with `store=False` makes no conversation, and its `conversation_id` names nothing.
    """

    question: Question
    conversation_id: str
    agent_id: str | None
    notices: list[Notice]
    is_new: bool = False


class Turns:
    def __init__(self, engine: Engine, tenant: str) -> None:
        self._engine, self._tenant, self._conversations = engine, tenant, engine.agent.conversations
        self._agents, self._inputs = Agents(engine, tenant), Inputs(engine, tenant)

    def conversation(self, conversation_id: str) -> Conversation:
        """Refuses a conversation of another dialect, which has no stored Mistral setup to continue with."""
        conversation = self._conversations.get(self._tenant, conversation_id)
        if ECHO not in conversation.echo:
            raise NotFound(f"The conversation {conversation_id!r} was started through another API. Use that one.")
        return conversation

    def start(self, body: Start) -> Turn:
        kept: Json = {"labels": body.model_dump(include=_LABELS, exclude_none=True)}
        if body.agent_id:
            if given := next((name for name in _THE_AGENTS_OWN if getattr(body, name)), None):
                raise InvalidInput(f"An agent has its own {given}. Send agent_id or {given}, not both.", param=given)
            refuse(body, NO_GUARDRAILS)
            kept |= self._of_agent(body.agent_id, body.agent_version, body.completion_args)
        elif body.model:
            kept |= {"setup": body.kept()}
        else:
            raise InvalidInput("Name an agent_id or a model.", code="missing_required_parameter", param="model")
        turn = self._turn(kept, body, self._inputs.read(body.inputs))
        if body.store is False:
            return turn
        return _within(turn, self._conversations.create(self._tenant, echo={ECHO: kept}), is_new=True)

    def append(self, conversation_id: str, body: Append) -> Turn:
        refuse(body, {"tool_confirmations": "Code runs without confirmation. Remove tool_confirmations."})
        conversation, items = self.conversation(conversation_id), self._inputs.read(body.inputs)
        if not items:
            raise InvalidInput("There is nothing to answer: send `inputs`.", param="inputs")
        turn = self._turn(conversation.echo[ECHO], body, items)
        if body.store is not False:
            return _within(turn, conversation)
        return replace(
            turn, question=replace(turn.question, aside_from=conversation.id), conversation_id=conversation.id
        )

    def restart(self, conversation_id: str, body: Restart) -> Turn:
        refuse(body, NO_GUARDRAILS)
        if body.store is False:
            raise Unsupported("A restart makes a new conversation, which is stored. Remove `store`.", param="store")
        kept = self.conversation(conversation_id).echo[ECHO]
        ids = [id_of(item) for item in self._conversations.items(self._tenant, conversation_id)]
        if body.from_entry_id not in ids:
            raise NotFound(f"This conversation has no entry {body.from_entry_id!r}.", param="from_entry_id")
        if body.metadata is not None:
            kept = kept | {"labels": kept["labels"] | {"metadata": body.metadata}}
        if body.agent_version is not None and "agent_id" in kept:
            kept = kept | self._of_agent(kept["agent_id"], body.agent_version, kept["completion_args"])
        turn, length = self._turn(kept, body, self._inputs.read(body.inputs)), ids.index(body.from_entry_id) + 1
        copy = self._conversations.fork(self._tenant, conversation_id, length=length, echo={ECHO: kept})
        return _within(turn, copy, is_new=True)

    @contextmanager
    def undone_if_refused(self, turn: Turn) -> Iterator[None]:
        """Deletes a new conversation if its first reply is an error, since the caller never learns its id."""
        try:
            yield
        except ClocheError:
            if turn.is_new:
                with suppress(ClocheError):
                    self._conversations.delete(self._tenant, turn.conversation_id)
            raise

    def _of_agent(self, agent_id: str, version: int | str | None, completion_args: Json | None) -> Json:
        agent = self._agents.get(agent_id, version)
        return {
            "agent_id": agent_id,
            "agent_version": version,
            "setup": setup_of(agent),
            "completion_args": completion_args,
        }

    def _turn(self, kept: Json, body: Asking, items: tuple[Item, ...]) -> Turn:
        fields, agent_id = kept["setup"], kept.get("agent_id")
        if agent_id:
            with suppress(NotFound):  # a conversation outlives its agent, with the setup that it began with
                fields = setup_of(self._agents.get(agent_id, kept["agent_version"]))
        setup = Setup.model_validate(fields).overridden(kept.get("completion_args")).overridden(body.completion_args)
        question = replace(setup.question(), items=items, store=False, transient=body.store is False)
        return Turn(question, new_id("conv_"), agent_id, setup.notices())


def _within(turn: Turn, conversation: Conversation, *, is_new: bool = False) -> Turn:
    question = replace(turn.question, conversation_id=conversation.id, store=True)
    return replace(turn, question=question, conversation_id=conversation.id, is_new=is_new)
