"""The container of a chat in a front end that may upload files before the chat has an id."""

from contextlib import suppress

from cloche.core.answers import CodeTool
from cloche.core.containers import HEADED, Container
from cloche.core.errors import Conflict
from cloche.engine.engine import Engine

_UNSAVED = "unsaved-chat"


class ChatContainer:
    """It is the one that `X-Cloche-Container` names with the chat's id.

    With no id it is the user's container for unsaved chats, which the next chat that they start takes over.
    """

    def __init__(self, engine: Engine, tenant: str, chat_id: str | None) -> None:
        self.engine, self.tenant, self._chat_id = engine, tenant, chat_id

    def find(self) -> Container | None:
        return self.engine.containers.find(self.tenant, HEADED + self._chat_id if self._chat_id else _UNSAVED)

    def open(self) -> Container:
        containers = self.engine.containers
        if not self._chat_id:
            return containers.by_alias(self.tenant, _UNSAVED, name=_UNSAVED)
        if found := self.find():
            return found
        alias = HEADED + self._chat_id
        # A chat whose container expired is not a new one, so the waiting files are not its own.
        if (waiting := containers.find(self.tenant, _UNSAVED)) and not containers.notice_of_expiry(self.tenant, alias):
            with suppress(Conflict):  # another request has just made the chat's container
                self.engine._store.containers.rename(waiting, alias=alias, name=self._chat_id)
        return self.engine.headed_container(self.tenant, self._chat_id, CodeTool())
