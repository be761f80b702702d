"""cloche: a self-hosted Code Interpreter. `open()` runs it in this process; `connect()` reaches a server."""

# The command line and the sandbox both pass through this file, so it imports nothing until asked.
from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cloche.client.interpreter import Container, Interpreter
    from cloche.core.errors import ClocheError
    from cloche.core.executions import Notice, Output, Variable
    from cloche.core.files import ContainerFile
    from cloche.core.verdicts import Artifact, Caveat, Claim, Grounding
    from cloche.engine.views import Answer, Execution

__all__ = [
    "Answer", "Artifact", "Caveat", "Claim", "ClocheError", "Container", "ContainerFile", "Execution", "Grounding",
    "Interpreter", "Notice", "Output", "Variable", "connect", "open",
]  # fmt: skip

_HOMES = {
    **dict.fromkeys(["Answer", "Execution"], "engine.views"),
    "ClocheError": "core.errors",
    "ContainerFile": "core.files",
    **dict.fromkeys(["Container", "Interpreter"], "client.interpreter"),
    **dict.fromkeys(["Notice", "Output", "Variable"], "core.executions"),
    **dict.fromkeys(["Artifact", "Caveat", "Claim", "Grounding"], "core.verdicts"),
}


def open(config: str | os.PathLike[str] | None = None, **settings: object) -> Interpreter:
    """An interpreter in this process, on Linux. Keywords are settings: `open(home="data", guard="strict")`."""
    from pathlib import Path

    from cloche.core.errors import IsolationUnavailable

    if sys.platform != "linux":
        raise IsolationUnavailable(
            "cloche.open() needs Linux for its sandbox. Run `cloche serve` there, and use cloche.connect(url, key)."
        )
    from cloche.client.embedded import Embedded
    from cloche.client.interpreter import Interpreter
    from cloche.core.containers import STANDARD_RUNTIME
    from cloche.core.settings import load_settings
    from cloche.engine.engine import Engine

    loaded = load_settings(Path(config) if config else None, os.environ, **settings)
    return Interpreter(Embedded(Engine(loaded, lasting=False, warm=STANDARD_RUNTIME)))


def connect(url: str | None = None, key: str | None = None) -> Interpreter:
    """An interpreter on a server. The defaults are CLOCHE_URL, or else this machine, and CLOCHE_API_KEY."""
    from cloche.client.interpreter import Interpreter
    from cloche.client.remote import Remote
    from cloche.core.errors import Unauthorized

    key = (key or os.environ.get("CLOCHE_API_KEY", "")).strip()
    if not key:
        raise Unauthorized("cloche.connect() needs a key: pass one, or set CLOCHE_API_KEY.")
    return Interpreter(Remote(url or os.environ.get("CLOCHE_URL") or "http://127.0.0.1:8750", key))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("cloche")
    if name not in _HOMES:
        raise AttributeError(f"module 'cloche' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"cloche.{_HOMES[name]}"), name)
