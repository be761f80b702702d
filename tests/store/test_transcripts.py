"""Stored conversations and answers: expiry, and answers that another process is working on."""

from contextlib import closing
from dataclasses import replace
from time import time

from cloche.core.answers import Answer, AnswerStatus, Conversation, user_message
from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.paging import Window
from cloche.store.sql.database import BATCH
from cloche.store.store import Store

YEAR_S = 365 * 24 * 3600


def test_sweep_removes_what_is_past_retention_unless_its_conversation_lives(settings):
    old, message = time() - YEAR_S, user_message("nul \0 and half a pair \ud800")
    with closing(Store(settings)) as store:
        store.conversations.add("t", Conversation(id="stale", created_at=old, updated_at=old), [user_message("a")])
        store.conversations.add("t", Conversation(id="live", created_at=old, updated_at=time()), [message])
        for name in ("stale", "live"):
            store.answers.add("t", Answer(id=f"of-{name}", created_at=old, model="m", conversation_id=name), [])
        store.sweep()
        assert (store.conversations.get("t", "stale"), store.conversations.items("t", "stale")) == (None, ())
        assert store.answers.get("t", "of-stale") is None
        assert store.answers.get("t", "of-live").id == "of-live"
        assert store.conversations.items("t", "live") == (message,)


def test_cancellation_from_another_process_is_seen_and_not_overwritten_by_progress(settings):
    answer = Answer(id="a", created_at=time(), model="m")
    with closing(Store(settings)) as worker, closing(Store(settings)) as other:
        worker.answers.add("t", answer, [])
        assert worker.answers.is_wanted("t", "a")
        other.answers.cancel("t", "a")
        assert not worker.answers.is_wanted("t", "a")
        assert not worker.answers.save("t", replace(answer, container_id="c"))
        assert other.answers.get("t", "a").status is AnswerStatus.CANCELLED


def test_sweep_keeps_up_with_a_backlog_and_reaches_a_tenant_who_is_idle(store, monkeypatch):
    monkeypatch.setattr("cloche.store.store._EXPIRING_S", 100)
    with store.database.write():
        for number in range(BATCH + 1):
            store.answers.add("t", Answer(id=str(number), created_at=time(), model="m"), [user_message("a")])
            store.audit.record("t", AuditEntry(event=AuditEvent.UPLOAD, outcome="accepted"))
    later = time() + 2 * YEAR_S
    monkeypatch.setattr("time.time", lambda: later)
    store.sweep()
    assert store.answers.page("t", Window()).items == store.audit.list("t", Window()).items == []
    assert store.answers.inputs("t", str(BATCH)) == ()
