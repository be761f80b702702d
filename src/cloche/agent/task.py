"""A question that has been checked, with all that is needed to answer it."""

from collections.abc import Callable
from dataclasses import dataclass

from cloche.agent.calling import Calling
from cloche.agent.container import AnswerContainer
from cloche.agent.context.excerpt import attached
from cloche.agent.context.history import History
from cloche.agent.context.memory import Recall
from cloche.agent.pictures import Sight
from cloche.agent.tools import Tools
from cloche.core.answers import Question
from cloche.core.policy import Policy
from cloche.models.port import Model


class Stopped(Exception):
    """The answer was cancelled."""


@dataclass(frozen=True, kw_only=True)
class Task:
    question: Question
    history: History
    tools: Tools
    container: AnswerContainer | None
    model: Model
    sight: Sight
    policy: Policy
    calling_in: Callable[[str], Calling]
    recall: Callable[[str, frozenset[str], str], Recall]

    @property
    def container_id(self) -> str | None:
        """A lost container is still named, so that the turn which replaces it can say so."""
        return (self.container and self.container.container_id) or self.history.container_id

    @property
    def file_ids(self) -> tuple[str, ...]:
        if self.container:
            return self.container.file_ids
        return tuple(dict.fromkeys(self.history.file_ids + attached(self.history.new)))
