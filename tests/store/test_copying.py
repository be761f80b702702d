import threading
from contextlib import closing

import pytest

from cloche.core.cancellation import Cancellation
from cloche.core.containers import State
from cloche.core.errors import Conflict, NotFound
from cloche.core.paging import Window
from cloche.core.settings import Settings
from cloche.store.copying import copy
from cloche.store.store import Store
from tests.store.test_blobs import keep, let_go
from tests.store.test_records import add_container


@pytest.fixture
def other(tmp_path):
    with closing(Store(Settings(home=tmp_path / "other"))) as opened:
        yield opened


@pytest.fixture(params=["out", "in"])
def sides(request, store, other):
    return (store, other) if request.param == "out" else (other, store)


def test_copy_has_the_rows_in_order_and_the_held_bytes_and_no_owners(sides):
    source, target = sides
    containers = [add_container(source, name=f"nul\0 \ud800 {number}") for number in range(60)]
    source.containers.take("acme", containers[0].id)
    key, secret = source.keys.create("acme")
    source.usage.add("acme", executions=3)
    source.documents.put("", "ring", "one", {"from": "source"})
    target.documents.put("", "ring", "one", {"from": "a server that had only started"})
    blob = keep(source, "a", b"bytes")
    with source.blobs.staging("acme") as staging:
        unfinished = staging.add([b"on its way in"], 99)
        staging.publish()
        copied = copy(source, target)
    assert (copied.containers, copied.blobs, copied.blob_bytes, copied.damaged) == (60, 1, 5, ())
    assert target.containers.list("acme", Window(limit=99, order="asc")).items == containers
    assert target.containers.holder("acme", containers[0].id)[0] is None
    assert (target.keys.authenticate(secret), target.documents.get("", "ring", "one")) == (key, {"from": "source"})
    assert b"".join(target.blobs.verified("acme", blob)) == b"bytes"
    assert (target.usage.total("acme")["executions"], target.usage.stored_bytes("acme")) == (3, 5)
    with pytest.raises(NotFound):
        target.blobs.open("acme", unfinished.sha256)
    assert target.containers.get("acme", add_container(target).id).state is State.STORED
    with pytest.raises(Conflict, match="already has containers"):
        copy(source, target)


def test_what_changes_during_a_copy_does_not_reach_it(store, open_store, other, stored, monkeypatch):
    server, storage_open = open_store(), store.blobs.storage.open
    early, blob = add_container(server), keep(server, "a", b"bytes")

    def open_after_changes(*place):
        server.containers.delete(server.containers.take("acme", early.id))
        add_container(server)
        let_go(server, "a")
        return storage_open(*place)

    monkeypatch.setattr(store.blobs.storage, "open", open_after_changes)
    assert copy(store, other).damaged == ()
    assert other.containers.list("acme", Window()).items == [early]
    assert b"".join(other.blobs.verified("acme", blob)) == b"bytes"
    server.blobs.collect()
    assert stored() == []


def test_damaged_blob_is_named_and_the_rest_is_copied(store, other):
    lost, whole = keep(store, "a", b"lost"), keep(store, "b", b"whole")
    store.blobs.storage.remove("acme", store.blobs.name("acme", lost.sha256))
    assert copy(store, other).damaged == (f"acme/{lost.sha256}",)
    assert b"".join(other.blobs.verified("acme", whole)) == b"whole"


def test_a_turn_is_held_by_one_process_at_a_time(open_store):
    first, second, entered = open_store(), open_store(), threading.Event()

    def wait_in_line():
        with second.locks.taking("it", Cancellation()):
            entered.set()

    waiting = threading.Thread(target=wait_in_line)
    with first.locks.taking("it", Cancellation()):
        waiting.start()
        assert not entered.wait(0.3)
    waiting.join()
    assert entered.is_set()
