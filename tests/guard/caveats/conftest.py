import hashlib
import io
import time
from dataclasses import fields

import pytest

from cloche.core.executions import Cell, CellResult, Execution
from cloche.core.files import ContainerFile
from cloche.sandbox.interface import Entry, Kind

FAILURE = "_ = __import__('cloche.guest.observing.hooks', fromlist=['log']).log; print(end=vars(_).pop('failure', ''))"
"""Prints why the observer last failed. Its failures are silent, so tests have to ask."""


class Bench:
    """A sandbox whose uploads and results are given as the guard gets them."""

    def __init__(self, sandbox):
        self._sandbox, self._runs = sandbox, 0

    def upload(self, name, text):
        content = text.encode()
        self._sandbox.workspace.put(
            Entry(name.encode(), Kind.FILE, 0o644, len(content), time.time_ns()), io.BytesIO(content)
        )
        return ContainerFile(
            id=name,
            container_id="",
            path=f"/mnt/data/{name}",
            bytes=len(content),
            media_type="text/csv",
            sha256=hashlib.sha256(content).hexdigest(),
            source="user",
        )

    def run(self, code):
        outcome = self._sandbox.run(Cell(code))
        self._runs += 1
        result = {field.name: getattr(outcome, field.name) for field in fields(CellResult)}
        return Execution(id=f"exec_{self._runs}", container_id="", number=self._runs, code=code, **result)


@pytest.fixture
def bench(sandbox):
    return Bench(sandbox)
