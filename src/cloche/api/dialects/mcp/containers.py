"""Decides which container a tool call works in, and tells a caller who has no id how to keep its state."""

import threading
from dataclasses import replace
from functools import partial
from typing import Annotated

from mcp import types
from pydantic import Field

from cloche.core.answers import CodeTool
from cloche.core.errors import Conflict, InvalidInput, NotFound
from cloche.engine.engine import Engine
from cloche.guard.outputs.fence import fence

MAX_TEXT_CHARS = 20_000
ContainerId = Annotated[str, Field(description="From an earlier result.")]
RuntimeName = Annotated[
    str, Field(description="A custom runtime for a new notebook. Leave it out unless you were given one.")
]


class Chooser:
    """`interpreter` says where a call works when it names no container.

    A chooser that `keeps` serves one caller, so such calls share a container: one for each runtime. With a `name`,
    they work in the container of that name.
    """

    def __init__(
        self, engine: Engine, tenant: str, interpreter: CodeTool, *, keeps: bool = False, name: str | None = None
    ) -> None:
        self.containers, self.tenant, self.keeps = engine.containers, tenant, keeps or bool(name)
        self._named = partial(engine.headed_container, tenant, name) if name else None
        self._interpreter, self._open = interpreter, partial(engine.open_container, tenant)
        self._kept: dict[str, str] = {}
        self._news: dict[str, str] = {}
        self._lock = threading.Lock()

    def choose(self, container_id: str, runtime: str = "") -> str:
        """The id of the container for a call, which is made if need be. An empty argument counts as not given."""
        wanted = replace(self._interpreter, runtime=runtime or self._interpreter.runtime)
        if self._named and not container_id:
            container_id = self._named(wanted).id
        if container_id:
            if runtime and runtime != (actual := self.containers.get(self.tenant, container_id).runtime):
                raise Conflict(f"This container has the runtime {actual}. Leave out `runtime` or `container_id`.")
            return self._open(replace(wanted, container_id=container_id))
        if wanted.container_id and wanted.runtime == self._interpreter.runtime:
            return self._open(wanted)
        wanted = replace(wanted, container_id=None)
        if self.keeps:
            return self._kept_choice(wanted)
        made = self._open(wanted)
        return self._new(made, f'This is a new container. To keep its state, pass container_id="{made}" next time.')

    def existing(self, container_id: str) -> str:
        """For a call that only reads, to which a new container is of no use."""
        if not (container_id or self.keeps or self._interpreter.container_id):
            raise InvalidInput("Pass the container_id of an earlier result.", param="container_id")
        return self.choose(container_id)

    def take_news(self, container_id: str) -> list[types.TextContent]:
        """The notice that a container is new, given once. Take it only for a result that will carry it."""
        news = self._news.pop(container_id, None)
        return [types.TextContent(text=news)] if news else []

    def _kept_choice(self, wanted: CodeTool) -> str:
        with self._lock:
            said = "This is a new container."
            if kept := self._kept.get(wanted.runtime):
                try:
                    return self.containers.get(self.tenant, kept).id
                except NotFound:
                    said = "The earlier container was deleted, with its variables and files. This is a new one."
            made = self._kept[wanted.runtime] = self._open(wanted)
        return self._new(made, f'{said} Later calls keep its state. After a restart, pass container_id="{made}".')

    def _new(self, container_id: str, advice: str) -> str:
        if attached := [file.path for file in self.containers.current_files(self.tenant, container_id)]:
            advice += "\n" + fence("\n".join(attached), "files", max_chars=MAX_TEXT_CHARS)
        self._news[container_id] = advice
        return container_id
