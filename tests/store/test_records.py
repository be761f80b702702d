from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cloche.core.containers import Container, State
from cloche.core.errors import Conflict, InvalidInput, NotFound
from cloche.core.ids import new_id
from cloche.core.paging import Window
from cloche.store.records.containers import Dispossessed, OwnedElsewhere


def add_container(store, tenant="acme", **fields):
    fields = {"name": "", "runtime_id": "rt", "memory_limit_bytes": 1, "created_at": 1, "last_active_at": 1} | fields
    container = Container(id=new_id("cntr_"), tenant=tenant, **fields)
    store.containers.add(container)
    return container


def test_key_works_until_revoked_and_is_not_stored(store, tmp_path):
    key, secret = store.keys.create("acme", operator=True)
    assert store.keys.authenticate(secret) == key
    assert store.keys.authenticate(secret + "\ud800") is None
    assert not any(secret.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    store.keys.revoke(key.id)
    assert (store.keys.authenticate(secret), store.keys.list()) == (None, [])
    with pytest.raises(NotFound):
        store.keys.revoke(key.id)


@pytest.mark.parametrize("tenant", ["", "..", "a/b", "a\n", "x" * 65])
def test_odd_tenant_name_is_refused(store, tenant):
    with pytest.raises(InvalidInput, match="cannot name a tenant"):
        store.keys.create(tenant)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(text=st.text(st.sampled_from("a\\\0\x01\ud800é😀'%\n") | st.characters(codec="utf-8"), max_size=8))
def test_any_text_comes_back_exactly(store, text):
    store.documents.put("acme", "note", text, {"text": text}, scope=text)
    assert store.documents.get("acme", "note", text) == {"text": text}
    container = add_container(store, name=text, metadata={"label": text})
    assert store.containers.get("acme", container.id) == container


def test_another_tenant_sees_nothing(store):
    container = add_container(store, alias="q3")
    store.documents.put("acme", "note", "a", {})
    assert store.documents.get("other", "note", "a") is None
    assert not store.documents.delete("other", "note", "a")
    assert store.containers.by_alias("other", "q3") is None
    for reach in (store.containers.get, store.containers.take):
        with pytest.raises(NotFound):
            reach("other", container.id)


def test_updates_from_two_stores_are_not_lost(open_store):
    def count(store):
        for _ in range(25):
            store.documents.update("acme", "counter", "n", lambda old: {"n": (old or {"n": 0})["n"] + 1})

    stores = [open_store(), open_store()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, stores * 2))
    assert stores[0].documents.get("acme", "counter", "n") == {"n": 100}


def test_failed_update_leaves_no_document(store):
    with pytest.raises(ZeroDivisionError):
        store.documents.update("acme", "note", "a", lambda old: {"n": 1 / 0})
    assert store.documents.get("acme", "note", "a") is None


def test_paging_carries_on_after_its_rows_were_deleted(store):
    for n in range(5):
        store.documents.put("acme", "note", str(n), {"n": n})
    first = store.documents.list("acme", "note", Window(limit=2))
    store.documents.delete("acme", "note", "3")
    rest = store.documents.list("acme", "note", Window(after="3", limit=3))
    assert [([note["n"] for note in page.items], page.has_more) for page in (first, rest)] == [
        ([4, 3], True),
        ([2, 1, 0], False),
    ]
    with pytest.raises(InvalidInput, match="not in this list"):
        store.documents.list("acme", "note", Window(after="nothing"))


def test_document_goes_with_its_container(store):
    container = add_container(store)
    store.documents.put("acme", "note", "a", {}, container_id=container.id)
    store.containers.delete(store.containers.take("acme", container.id))
    assert store.documents.get("acme", "note", "a") is None
    with pytest.raises(NotFound):
        store.documents.put("acme", "note", "a", {}, container_id=container.id)


def test_alias_is_unique_in_a_tenant(store):
    add_container(store, alias="q3")
    add_container(store, "other", alias="q3")
    with pytest.raises(Conflict):
        add_container(store, alias="q3")


def test_container_has_one_owner_until_that_one_ends(open_store):
    first, second = open_store(), open_store()
    container = add_container(first)
    first.containers.take("acme", container.id)
    assert second.containers.get("acme", container.id).state is State.IDLE
    with pytest.raises(OwnedElsewhere):
        second.containers.take("acme", container.id)
    first.close()
    assert second.containers.take("acme", container.id).container == container


def test_former_owner_cannot_write(open_store):
    first, second = open_store(), open_store()
    container = add_container(first)
    stale = first.containers.take("acme", container.id)
    first.containers.release(stale)
    second.containers.take("acme", container.id)
    with pytest.raises(Dispossessed):
        first.containers.delete(stale)
    assert second.containers.get("acme", container.id).id == container.id


def test_usage_adds_up_by_tenant(store):
    store.usage.add("acme", executions=1, cpu_s=0.25)
    store.usage.add("acme", executions=2, input_tokens=7)
    store.usage.add("other", sessions=True)
    total = store.usage.total("acme")
    assert (total["executions"], total["cpu_s"], total["input_tokens"], total["sessions"]) == (3, 0.25, 7, 0)
    assert {day.tenant for day in store.usage.by_day()} == {"acme", "other"}
