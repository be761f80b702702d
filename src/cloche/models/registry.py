"""Finds the model that a request names. Nothing is imported, connected or downloaded until one is asked for."""

import contextlib
import functools
import importlib.util
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from cloche.core.cancellation import Cancellation
from cloche.core.errors import InvalidInput, Unavailable
from cloche.core.extras import install_command
from cloche.core.settings import Manner, ModelSettings, Provider, Settings
from cloche.models.port import Model

if TYPE_CHECKING:
    from cloche.models.calls import Caller
    from cloche.models.endpoint import Endpoint
    from cloche.models.remote import RemoteModel

_PACKAGES = {Provider.ANTHROPIC: "anthropic", Provider.GEMINI: "google.genai", Provider.MISTRAL: "mistralai"}
_URLS = {
    Provider.ANTHROPIC: "https://api.anthropic.com",
    Provider.GEMINI: "https://generativelanguage.googleapis.com",
    Provider.MISTRAL: "https://api.mistral.ai",
}
# A Chat Completions server has no usual variable: OpenAI's key must not go to whichever URL is set.
_KEY_VARIABLES = {
    Provider.ANTHROPIC: "ANTHROPIC_API_KEY",
    Provider.GEMINI: "GEMINI_API_KEY",
    Provider.MISTRAL: "MISTRAL_API_KEY",
    Provider.AZURE: "AZURE_OPENAI_API_KEY",
}


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._embedded_folder = settings.cache / "models"
        # One lock for each model, so that a download holds up only those who wait for it.
        self._opening = {name: threading.Lock() for name in (None, *settings.models)}
        self._opened: dict[str | None, Model] = {}
        self._remote: list[RemoteModel] = []
        self._lock = threading.Lock()
        self._caller: Caller | None = None
        self._closing = contextlib.ExitStack()

    def get(self, name: str | None = None) -> Model:
        """An unknown name gets the default model, so that a client written for a vendor's model works unchanged."""
        name = self._known(name)
        with self._opening[name]:
            if name not in self._opened:
                self._opened[name] = self._open(name)
            return self._opened[name]

    def wait_until_loaded(self, cancellation: Cancellation) -> None:
        """A remote model's client takes seconds to import, in the background. No answer's budget should pay for it."""
        for model in self._remote:
            model.wait_until_loaded(cancellation)

    def close(self) -> None:
        with self._lock:
            self._closing.close()
            self._opened, self._remote, self._caller = {}, [], None

    def download_for(self, name: str | None) -> Callable[[], object] | None:
        """The download that `get` would wait for, if there is one, so that it can be started early."""
        table = self._table(self._known(name))
        if table.provider is not Provider.EMBEDDED:
            return None
        from cloche.models.embedded import weights

        if weights.is_supported() and weights.needs_fetching(self._embedded_folder, table.model):
            return functools.partial(weights.find_weights, self._embedded_folder, table.model)
        return None

    def _known(self, name: str | None) -> str | None:
        settings = self._settings
        if name in settings.models:
            return name
        return settings.model if settings.model in settings.models and not settings.model_url else None

    def _table(self, name: str | None) -> ModelSettings:
        return self._default_table() if name is None else self._settings.models[name]

    def _open(self, name: str | None) -> Model:
        table = self._table(name)
        if table.provider is Provider.EMBEDDED:
            return self._embedded(table)
        from cloche.models.fences import Fenced
        from cloche.models.remote import RemoteModel

        endpoint = self._endpoint(name, table)
        if table.provider in _PACKAGES and not _is_installed(_PACKAGES[table.provider]):
            raise Unavailable(
                f"[models.{name}] needs the extra `{table.provider}`. Run: {install_command(table.provider)}"
            )
        model = RemoteModel(endpoint, table, self._shared_caller())
        self._remote.append(model)
        return Fenced(model) if table.manner is Manner.FENCES else model

    def _default_table(self) -> ModelSettings:
        settings = self._settings
        return ModelSettings(
            provider=Provider.OPENAI if settings.model_url else Provider.EMBEDDED,
            url=settings.model_url,
            model=settings.model,
            manner=settings.model_manner,
            context_tokens=settings.model_context_tokens,
            vision=settings.model_vision,
        )

    def _endpoint(self, name: str | None, table: ModelSettings) -> "Endpoint":
        from cloche.models.endpoint import Endpoint

        url = table.url or _URLS.get(table.provider)
        if not url:
            raise InvalidInput(f"[models.{name}] needs a url: the address of its server.", param="url")
        variable = table.key_env or _KEY_VARIABLES.get(table.provider)
        key = ((os.environ.get(variable or "") if name else self._settings.model_key) or "").strip()
        if variable and not key:
            # Only a plain name is repeated: people paste the key itself into key_env.
            shown = variable if variable.isidentifier() and variable.isupper() else "the variable that key_env names"
            raise InvalidInput(f"[models.{name}] has no key. Set {shown}.", param="key_env")
        return Endpoint(url=url.strip(), model=table.model or name or "default", key=key, table=name, key_env=variable)

    def _embedded(self, table: ModelSettings) -> Model:
        from cloche.models.embedded.model import EmbeddedModel

        caller = self._shared_caller()
        model = EmbeddedModel(self._embedded_folder, table.model, self._settings.model_threads, caller)
        with self._lock:
            self._closing.callback(model.close)
        return model

    def _shared_caller(self) -> "Caller":
        from cloche.models.calls import Caller

        with self._lock:
            if self._caller is None:
                self._caller = Caller()
                self._closing.callback(self._caller.close)
            return self._caller


def _is_installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except ModuleNotFoundError:  # its parent
        return False
