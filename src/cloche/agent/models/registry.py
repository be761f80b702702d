"""Finds the model that a request names. Nothing is imported, connected or downloaded until one is asked for."""

import contextlib
import os
import threading
from typing import TYPE_CHECKING

from cloche.agent.models.port import Model
from cloche.core.errors import InvalidInput
from cloche.core.settings import Manner, ModelSettings, Settings

if TYPE_CHECKING:
    from cloche.agent.models.calls import Caller

_CONTEXT_CHARS = 200_000


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._opened: dict[str | None, Model] = {}
        self._caller: Caller | None = None
        self._closing = contextlib.ExitStack()

    def get(self, name: str | None = None) -> Model:
        """An unknown name gets the default model, so that a client written for a vendor's model works unchanged."""
        tables = self._settings.models
        if name not in tables:
            name = self._settings.model if self._settings.model in tables and not self._settings.model_url else None
        with self._lock:
            if name not in self._opened:
                self._opened[name] = self._open(name)
            return self._opened[name]

    def close(self) -> None:
        with self._lock:
            self._closing.close()
            self._opened, self._caller = {}, None

    def _open(self, name: str | None) -> Model:
        from cloche.agent.models.calls import Caller
        from cloche.agent.models.chat import ChatModel
        from cloche.agent.models.endpoint import Endpoint
        from cloche.agent.models.fences import Fenced

        if self._caller is None:
            self._caller = Caller()
            self._closing.callback(self._caller.close)
        s = self._settings
        table = s.models[name] if name else ModelSettings(url=s.model_url, model=s.model, manner=s.model_manner)
        if not table.url:
            raise InvalidInput("Set CLOCHE_MODEL_URL to an OpenAI-compatible server.")
        key = os.environ.get(table.key_env or "") if name else s.model_key
        endpoint = Endpoint(url=table.url, model=table.model or name or "default", key=key, table=name)
        model = ChatModel(endpoint, self._caller, context_chars=_CONTEXT_CHARS)
        return Fenced(model) if table.manner is Manner.FENCES else model
