"""A notebook that can be moved to a fresh real sandbox through a snapshot."""

import hashlib
import io
import textwrap

import pytest

from cloche.core.executions import Cell
from cloche.sandbox.interface import Kind


class Notebook:
    def __init__(self, start):
        self._start = start
        self.sandbox = start()
        self.blobs = {}
        self.saved = None
        self.stored_bytes = 0

    def attempt(self, code):
        return self.sandbox.run(Cell(textwrap.dedent(code), timeout_s=120))

    def run(self, code):
        """What the cell prints, and then its value."""
        outcome = self.attempt(code)
        assert outcome.status == "ok", outcome.error.traceback if outcome.error else outcome
        return outcome.stdout + (outcome.result or "")

    def save(self, max_bytes=2**31, cancellation=None):
        self.stored_bytes = 0
        known = self.saved.parts if self.saved else ()
        self.saved = self.sandbox.save(self._store, known, max_bytes, cancellation)
        self.blobs = {digest: self.blobs[digest] for digest in self.saved.parts}
        return self.saved

    def _store(self, chunks):
        digest, kept = hashlib.sha256(), []
        for chunk in chunks:
            digest.update(chunk)
            kept.append(bytes(chunk))
            self.stored_bytes += len(chunk)
        self.blobs[digest.hexdigest()] = kept
        return digest.hexdigest()

    def wake(self, skip=()):
        old, self.sandbox = self.sandbox, self._start()
        try:
            for entry in old.workspace.scan().entries:
                content = None
                if entry.kind is Kind.FILE:
                    with old.workspace.open(entry.path) as file:
                        content = io.BytesIO(file.read())
                self.sandbox.workspace.put(entry, content)
        finally:
            old.close()
        parts = [self.blobs[digest] for digest in self.saved.parts]
        return self.sandbox.restore([(sum(map(len, part)), part) for part in parts], skip)

    def hibernate(self, **options):
        """Returns the names lost, with reasons."""
        self.save(**options)
        return self.wake()


@pytest.fixture
def new_notebook(tier, runtime, tier_settings):
    opened = []

    def new(limits=tier_settings.limits):
        opened.append(Notebook(lambda: tier.start(runtime, limits)))
        return opened[-1]

    yield new
    for each in opened:
        each.sandbox.close()


@pytest.fixture
def notebook(new_notebook):
    return new_notebook()
