import hashlib
import subprocess
import sys

import pytest

from cloche.core.errors import NotFound, QuotaExceeded, TooLarge
from cloche.core.policy import Policy
from cloche.store.blobs import CHUNK_BYTES, Damaged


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


def loose_files(tmp_path):
    return [path for path in (tmp_path / "home").glob("*/*/*") if path.is_file()]


def test_shared_blob_goes_with_its_last_holder(store, tmp_path):
    blob = keep(store, "a", b"bytes")
    keep(store, "b", b"bytes")
    assert loose_files(tmp_path) == [tmp_path / "home/blobs/acme" / hashlib.sha256(b"bytes").hexdigest()]
    let_go(store, "a")
    assert (b"".join(store.blobs.verified("acme", blob)), store.usage.stored_bytes("acme")) == (b"bytes", 5)
    let_go(store, "b")
    assert (loose_files(tmp_path), store.usage.stored_bytes("acme")) == ([], 0)


def test_blob_is_not_shared_between_tenants(store):
    with pytest.raises(NotFound):
        store.blobs.open("other", keep(store, "a", b"bytes").sha256)


def test_collection_spares_a_blob_that_is_being_stored(open_store):
    first, second = open_store(), open_store()
    keep(first, "a", b"bytes")
    with second.blobs.staging("acme") as staging:
        blob = staging.add([b"bytes"], 5)
        staging.publish()
        let_go(first, "a")
        first.sweep()
        assert b"".join(second.blobs.verified("acme", blob)) == b"bytes"


def test_endless_content_is_refused_and_leaves_nothing(store, tmp_path):
    with store.blobs.staging("acme") as staging, pytest.raises(TooLarge):
        staging.add(iter(lambda: b"x" * 100, None), 1000)
    assert loose_files(tmp_path) == []


def test_quota_refuses_new_bytes_but_not_those_already_held(open_store, tmp_path):
    store = open_store(policy=Policy(max_stored_bytes=8))
    keep(store, "a", b"12345")
    keep(store, "b", b"12345")
    with pytest.raises(QuotaExceeded, match="CLOCHE_MAX_STORED_BYTES"):
        keep(store, "c", b"67890")
    assert (len(loose_files(tmp_path)), store.usage.stored_bytes("acme")) == (1, 5)


@pytest.mark.parametrize("damage", [b"", b"byte", b"bytez", b"bytes and more"])
def test_damage_is_found_before_the_end_and_mended_by_storing_again(store, tmp_path, damage):
    blob = keep(store, "a", b"bytes")
    loose_files(tmp_path)[0].write_bytes(damage)
    with pytest.raises(Damaged):
        next(store.blobs.verified("acme", blob))
    keep(store, "b", b"bytes")
    assert b"".join(store.blobs.verified("acme", blob)) == b"bytes"


def test_run_of_zeros_comes_back(store):
    with store.blobs.staging("acme") as staging:
        blob = staging.add([b"a", bytes(CHUNK_BYTES), bytes(CHUNK_BYTES)], 3 * CHUNK_BYTES)
        with staging.open(blob) as content:
            assert content.read() == b"a" + bytes(2 * CHUNK_BYTES)


def test_sweep_removes_what_a_killed_process_was_storing(store, tmp_path):
    code = """
import os, pathlib, sys
from cloche.core.settings import Settings
from cloche.store.store import Store
staging = Store(Settings(home=pathlib.Path(sys.argv[1]))).blobs.staging("acme")
staging.add([b"published"], 9); staging.publish(); staging.add([b"spooled"], 9)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "home"], check=True)
    assert len(loose_files(tmp_path)) == 2
    store.sweep()
    assert (loose_files(tmp_path), store.usage.stored_bytes("acme")) == ([], 0)
