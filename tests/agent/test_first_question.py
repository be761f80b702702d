"""What a process does once is not charged to its first question."""

import time
from dataclasses import replace

from cloche.core.answers import Question, user_message
from cloche.core.events import fold
from cloche.engine.engine import Engine
from cloche.guard.budget import Budget
from cloche.models.remote import RemoteModel


def test_the_budget_starts_after_the_models_client_has_been_imported(settings, model, monkeypatch):
    open_backend, remaining_s, times = RemoteModel._open_backend, Budget.remaining_s, {}

    def open_slowly(self):
        time.sleep(0.5)
        times["import"] = time.monotonic()
        open_backend(self)

    def noting_the_start(self, now_s):
        times["budget"] = self.started_s
        return remaining_s(self, now_s)

    monkeypatch.setattr(RemoteModel, "_open_backend", open_slowly)
    monkeypatch.setattr(Budget, "remaining_s", noting_the_start)
    with Engine(replace(settings, **model.settings), lasting=False) as engine:
        answer = fold(engine.agent.ask("default", Question(items=(user_message("Hi"),), interpreter=None)))
    assert answer.text == "Hello."
    assert times["budget"] > times["import"]
