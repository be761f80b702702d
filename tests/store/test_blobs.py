import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cloche.core.errors import Damaged, NotFound, QuotaExceeded, TooLarge
from cloche.core.policy import Policy
from cloche.store.blobs.blobs import CHUNK_BYTES
from cloche.store.sql.database import BATCH
from tests.support.server import eventually


def keep(store, holder, content, tenant="acme"):
    with store.blobs.staging(tenant) as staging:
        blob = staging.add([content], len(content))
        with staging.commit() as connection:
            store.blobs.hold(connection, tenant, [(holder, blob.sha256)])
    return blob


def let_go(store, holder):
    with store.database.write() as connection:
        store.blobs.release(connection, [holder])
    store.blobs.collect()


def test_shared_blob_goes_with_its_last_holder(store, stored):
    blob = keep(store, "a", b"bytes")
    keep(store, "b", b"bytes")
    assert [key.partition(".")[0] for key in stored()] == ["acme/" + hashlib.sha256(b"bytes").hexdigest()]
    let_go(store, "a")
    assert (b"".join(store.blobs.verified("acme", blob)), store.usage.stored_bytes("acme")) == (b"bytes", 5)
    let_go(store, "b")
    assert (stored(), store.usage.stored_bytes("acme")) == ([], 0)


def test_blob_is_not_shared_between_tenants(store):
    with pytest.raises(NotFound):
        store.blobs.open("other", keep(store, "a", b"bytes").sha256)


def test_blob_of_a_tenant_whose_name_is_stored_escaped_is_collected(store):
    keep(store, "a", b"data", tenant="a\tb")
    assert store.usage.stored_bytes("a\tb") == 4
    let_go(store, "a")
    assert store.usage.stored_bytes("a\tb") == 0


def test_collection_spares_a_blob_that_is_being_stored(open_store):
    first, second = open_store(), open_store()
    keep(first, "a", b"bytes")
    with second.blobs.staging("acme") as staging:
        blob = staging.add([b"bytes"], 5)
        staging.publish()
        let_go(first, "a")
        first.sweep()
        assert b"".join(second.blobs.verified("acme", blob)) == b"bytes"


def test_endless_content_is_refused_and_leaves_nothing(store, stored):
    with store.blobs.staging("acme") as staging, pytest.raises(TooLarge):
        staging.add(iter(lambda: b"x" * 100, None), 1000)
    assert stored() == []


def test_quota_refuses_new_bytes_but_not_those_already_held(open_store, stored):
    store = open_store(policy=Policy(max_stored_bytes=8))
    keep(store, "a", b"12345")
    keep(store, "b", b"12345")
    with pytest.raises(QuotaExceeded, match="CLOCHE_MAX_STORED_BYTES"):
        keep(store, "c", b"67890")
    assert (len(stored()), store.usage.stored_bytes("acme")) == (1, 5)


@pytest.mark.parametrize("damage", [b"", b"byte", b"bytez", b"bytes and more"])
def test_damage_is_found_before_the_end_and_mended_by_storing_again(store, tmp_path, damage):
    blob = keep(store, "a", b"bytes")
    (tmp_path / "damage").write_bytes(damage)
    store.blobs.storage.put("acme", store.blobs.name("acme", blob.sha256), tmp_path / "damage")
    with pytest.raises(Damaged):
        next(store.blobs.verified("acme", blob))
    keep(store, "b", b"bytes")
    assert b"".join(store.blobs.verified("acme", blob)) == b"bytes"


def test_run_of_zeros_comes_back(store):
    with store.blobs.staging("acme") as staging:
        blob = staging.add([b"a", bytes(CHUNK_BYTES), bytes(CHUNK_BYTES)], 3 * CHUNK_BYTES)
        with staging.open(blob) as content:
            assert content.read() == b"a" + bytes(2 * CHUNK_BYTES)


def test_sweep_removes_what_a_killed_process_was_storing(store, stored, environment):
    code = """
import os
from cloche.core.settings import load_settings
from cloche.store.store import Store
staging = Store(load_settings(lease_s=1)).blobs.staging("acme")
staging.add([b"published"], 9); staging.publish(); staging.add([b"spooled"], 9)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert len(stored()) == 2
    eventually(lambda: store.sweep() or not stored())
    assert store.usage.stored_bytes("acme") == 0


def test_blob_can_be_read_from_any_place(store):
    content = bytes(range(256)) * 1024
    with store.blobs.open("acme", keep(store, "a", content).sha256) as file:
        assert (file.seek(0, 2), file.read()) == (len(content), b"")
        assert (file.seek(200_000), file.read(3), file.tell()) == (200_000, content[200_000:200_003], 200_003)
        assert (file.seek(1), file.read()) == (1, content[1:])
    assert list(store.blobs.verified("acme", keep(store, "b", b""))) == []


def test_writers_that_swap_the_same_blobs_all_commit(open_store):
    """Each takes the other's blobs and counters in the opposite order, which deadlocks unless they are sorted."""

    def swap(number):
        store, contents = stores[number % 2], [b"one", b"two"][:: 1 if number % 2 else -1]
        for turn in range(8):
            with store.blobs.staging("acme") as staging:
                blob = staging.add([contents[turn % 2]], 3)
                with staging.commit() as connection:
                    store.usage.add("acme", executions=1)
                    store.blobs.release(connection, [str(number)])
                    store.blobs.hold(connection, "acme", [(str(number), blob.sha256)])
                    store.usage.grow(connection, "acme", 10)
            store.blobs.collect()
            assert b"".join(store.blobs.verified("acme", blob)) == contents[turn % 2]

    stores = [open_store(), open_store()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(swap, range(4)))
    total = stores[0].usage.total("acme")
    assert (total["executions"], total["stored_bytes"]) == (32, 326)


def test_more_blobs_than_one_batch_are_collected(store, stored):
    with store.blobs.staging("acme") as staging:
        for number in range(BATCH + 1):
            staging.add([b"%d" % number], 9)
        staging.publish()
        assert len(stored()) == BATCH + 1
    assert (stored(), store.usage.stored_bytes("acme")) == ([], 0)


@pytest.mark.parametrize("start", [0, 1, 5 * CHUNK_BYTES - 4])
def test_no_read_of_a_large_damaged_blob_gets_its_end_or_a_part_out_of_order(store, tmp_path, start):
    blob = keep(store, "a", content := b"a" * 5 * CHUNK_BYTES)
    with store.blobs.open("acme", blob.sha256) as file:
        assert (file.seek(start), file.read()) == (start, content[start:])
    (tmp_path / "damage").write_bytes(b"b" + content[1:])
    store.blobs.storage.put("acme", store.blobs.name("acme", blob.sha256), tmp_path / "damage")
    with store.blobs.open("acme", blob.sha256) as file:
        file.seek(start)
        with pytest.raises(Damaged):
            file.read(4 if start else blob.size)
