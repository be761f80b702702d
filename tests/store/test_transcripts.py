"""Stored conversations and answers: expiry, and answers that another process is working on."""

from contextlib import closing
from dataclasses import replace
from time import time

from sqlalchemy import select

from cloche.core.answers import Answer, AnswerStatus, Conversation, user_message
from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.containers import Container
from cloche.core.paging import Window
from cloche.core.retention import DAY_S, Keep, Term
from cloche.core.verdicts import Grounding, Mode
from cloche.store.records.audit import RECEIPT_KIND
from cloche.store.retention import Difference
from cloche.store.sql import schema
from cloche.store.sql.database import BATCH
from cloche.store.store import Store

YEAR_S = 365 * 24 * 3600


def test_sweep_goes_by_each_records_own_retention_and_answers_go_with_their_conversation(open_store):
    store, old, message = (
        open_store(retention_days=1e-9),
        time() - YEAR_S,
        user_message("nul \0 and half a pair \ud800"),
    )
    keeps = {"stale": Keep(seconds=YEAR_S / 2), "promised": Keep(seconds=2 * YEAR_S), "endless": Keep(Term.LASTING)}
    for name, keep in keeps.items():
        store.conversations.add("t", Conversation(id=name, created_at=old, updated_at=old), [message], keep)
        answer = Answer(id=f"of-{name}", created_at=old, model="m", conversation_id=name)
        store.answers.add("t", answer, [], expires_at=old)
    store.answers.add("t", Answer(id="alone", created_at=old, model="m"), [message], expires_at=old)
    store.sweep()
    assert [each.id for each in store.conversations.page("t", Window()).items] == ["endless", "promised"]
    assert [each.id for each in store.answers.page("t", Window()).items] == ["of-endless", "of-promised"]
    assert (store.conversations.items("t", "stale"), store.answers.inputs("t", "alone")) == ((), ())
    assert store.conversations.items("t", "promised") == (message,)


def test_receipt_with_no_container_waits_for_its_answer(store):
    grounding = Grounding(Mode.CONVERSATIONAL, False, receipt_id="held")
    store.answers.add("t", Answer(id="a", created_at=1, model="m", grounding=grounding), [], expires_at=None)
    for name in ("held", "loose"):
        store.documents.put("t", RECEIPT_KIND, name, {"name": name}, expires_at=1)
    store.sweep()
    assert store.documents.list("t", RECEIPT_KIND, Window()).items == [{"name": "held"}]
    store.deletion.answer("t", "a")
    assert store.documents.list("t", RECEIPT_KIND, Window()).items == []


def test_settings_reach_stored_records_only_when_raised_on_a_server_or_applied(open_store):
    def periods():
        with store.database.read() as connection:
            c = schema.conversations.c
            ends = [*connection.scalars(select(c.expires_at).order_by(c.seq))]
            ends += connection.scalars(select(schema.answers.c.expires_at))
            ends += connection.scalars(select(schema.containers.c.due_at).order_by(schema.containers.c.seq))
        return [end and round((end - now) / DAY_S) for end in ends]

    store, now = open_store(), time()
    for name, keep in {"plain": Keep(seconds=30 * DAY_S), "console": Keep(Term.LASTING)}.items():
        store.conversations.add("t", Conversation(id=name, created_at=now, updated_at=now), [], keep)
    store.answers.add("t", Answer(id="a", created_at=now, model="m"), [], expires_at=now + 30 * DAY_S)
    for keep in (Keep(seconds=30 * DAY_S), Keep(Term.CHOSEN, DAY_S)):
        fields = {"tenant": "t", "name": "", "runtime_id": "r", "memory_limit_bytes": 1, "keep": keep}
        store.containers.add(Container(id=keep.term, created_at=now, last_active_at=now, **fields))
    assert (open_store(retention_days=7).retention.serve(), periods()) == (3, [30, None, 30, 30, 1])
    assert (open_store(retention_days=90).retention.serve(), periods()) == (1, [90, None, 90, 90, 1])
    assert (open_store().retention.serve(), periods()) == (2, [90, None, 90, 90, 1])
    open_store(retention_days=7).retention.apply()
    assert periods() == [7, 7, 7, 7, 1]
    assert store.retention.differences()["conversations"] == Difference(longer=2)
    store.retention.apply()
    assert periods() == [30, None, 30, 30, 1]


def test_cancellation_from_another_process_is_seen_and_not_overwritten_by_progress(settings):
    answer = Answer(id="a", created_at=time(), model="m")
    with closing(Store(settings)) as worker, closing(Store(settings)) as other:
        worker.answers.add("t", answer, [], expires_at=None)
        assert worker.answers.is_wanted("t", "a")
        other.answers.cancel("t", "a")
        assert not worker.answers.is_wanted("t", "a")
        assert not worker.answers.save("t", replace(answer, container_id="c"))
        assert other.answers.get("t", "a").status is AnswerStatus.CANCELLED


def test_sweep_keeps_up_with_a_backlog_and_reaches_a_tenant_who_is_idle(store, monkeypatch):
    monkeypatch.setattr("cloche.store.deletion._EXPIRING_S", 100)
    with store.database.write():
        for number in range(BATCH + 1):
            answer = Answer(id=str(number), created_at=time(), model="m")
            store.answers.add("t", answer, [user_message("a")], expires_at=time() + YEAR_S)
            store.audit.record("t", AuditEntry(event=AuditEvent.UPLOAD, outcome="accepted"))
    later = time() + 2 * YEAR_S
    monkeypatch.setattr("time.time", lambda: later)
    store.sweep()
    assert store.answers.page("t", Window()).items == store.audit.list("t", Window()).items == []
    assert store.answers.inputs("t", str(BATCH)) == ()
