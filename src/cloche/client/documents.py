"""Executions and answers as JSON documents, the same on the command line and over HTTP."""

from typing import Any

import msgspec

from cloche.core.executions import Execution


def execution_document(execution: Execution) -> dict[str, Any]:
    return {"id": execution.id, "object": "container.execution", **msgspec.to_builtins(execution)}
