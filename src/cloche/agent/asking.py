"""Asks the model for one answer's replies, with a prompt that fits its context, and counts the tokens."""

import sys
from collections.abc import Callable, Sequence

from cloche.agent.context.prompt import Omitted, Prompt
from cloche.agent.task import Task
from cloche.core.answers import Tokens
from cloche.core.cancellation import Cancellation
from cloche.core.executions import Notice
from cloche.core.transcript import Bookmark, CodeRun, Item, Message, is_for_code
from cloche.models.instructions import instructions
from cloche.models.port import Briefed, ContextTooLong, Entry, ModelReply, ModelRequest, Said

MAX_OUTPUT_CHARS = 20_000
"""The most that the model reads of one cell's output."""
_MIN_ROOM_CHARS = 2_000
_SHORTENED = Notice("history_shortened", "The work is longer than the model's context, so it saw only a part.")


class Asker:
    """For one answer. `begin` comes first."""

    def __init__(self, task: Task, notice: Callable[[Notice], None]) -> None:
        self._task, self._question, self._notice = task, task.question, notice
        self.usage = Tokens()
        self.max_output_chars = min(MAX_OUTPUT_CHARS, task.model.context_chars // 5)
        own = "\n\n".join(filter(None, (task.tools.told_of_code(), self._question.instructions)))
        self._instructions = instructions(own, task.container.equipment()) if task.container else own
        self._fixed = Said("system", self._instructions + repr(task.tools.functions))
        self._most_chars = sys.maxsize

    def begin(self, briefing: Briefed | None) -> None:
        task = self._task
        files = task.container.files() if task.container and briefing else []
        views = task.sight.of_items(task.history.items, files)
        uploads = frozenset(f"{file.sha256} {file.path}" for file in files if file.source == "user")
        history, bookmark = task.history, task.history.excerpt.bookmark
        setting, sources = f"{task.model.name}\n{self._fixed.text}", uploads | self._own_container()
        recall = task.recall(setting, sources, bookmark.digest if bookmark else "")
        system = [item for item in history.older if isinstance(item, Message) and item.role == "system"]
        omitted = Omitted(system, bookmark.described_until) if bookmark else None
        self._prompt = Prompt(
            history.items, briefing, self.max_output_chars, task.model.read_chars, views, recall, omitted
        )

    def add(self, *entries: Entry) -> None:
        self._prompt.add(*entries)

    def reply(self, tool_choice: str, timeout_s: float, cancellation: Cancellation) -> ModelReply | None:
        """None when the model refused the prompt as too long. It has then been shortened, so ask again."""
        try:
            reply = self._task.model.reply(self._request(tool_choice), timeout_s=timeout_s, cancellation=cancellation)
        except ContextTooLong:  # the model's context was an estimate
            if not self._shrink():
                raise
            return None
        self.usage += Tokens(reply.input_tokens, reply.output_tokens, reply.cached_tokens, reply.cache_write_tokens)
        for notice in reply.notices:
            self._notice(notice)
        return reply

    def remember(self, made: Sequence[Item]) -> None:
        """Takes the items that the answer adds, so that the next turn's prompt extends this one."""
        ended = [item for item in made if not (isinstance(item, CodeRun) and item.span == "start")]
        self._prompt.remember([item for item in ended if not is_for_code(item)], self._own_container())

    def bookmark(self) -> Bookmark | None:
        """Where the last prompt began, so that the next turn reads no more than that."""
        excerpt, cut = self._task.history.excerpt, self._prompt.cut()
        return (excerpt.from_question(*cut) if cut else excerpt).bookmark

    @property
    def tokens_left(self) -> int | None:
        limit = self._question.max_output_tokens
        return None if limit is None else max(limit - self.usage.output, 0)

    def _own_container(self) -> frozenset[str]:
        container = self._task.container
        return frozenset([container.container_id] if container and container.container_id else [])

    @property
    def _room_chars(self) -> int:
        model = self._task.model
        return min(model.context_chars - model.read_chars(self._fixed), self._most_chars)

    def _shrink(self) -> bool:
        """To the model's context, if the refusal has taught that, and otherwise to half. False if nothing can go."""
        if not self._prompt.can_shrink(self._room_chars):
            self._most_chars = max(min(self._room_chars, self._prompt.chars) // 2, _MIN_ROOM_CHARS)
        return self._prompt.can_shrink(self._room_chars)

    def _request(self, tool_choice: str) -> ModelRequest:
        entries = self._task.sight.limited(self._prompt.entries(self._room_chars))
        if self._prompt.shortened:
            self._notice(_SHORTENED)
        return ModelRequest(
            instructions=self._instructions,
            entries=entries,
            functions=self._task.tools.functions,
            tool_choice=tool_choice,
            output_schema=self._question.output_schema,
            temperature=self._question.temperature,
            top_p=self._question.top_p,
            max_output_tokens=self.tokens_left,
            effort=self._question.effort,
        )
